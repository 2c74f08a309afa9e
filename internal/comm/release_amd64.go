//go:build !race

package comm

import "sync/atomic"

// release is word.Store(0), except that later loads need not wait for it.
//
//go:noescape
func release(word *atomic.Uint32)
