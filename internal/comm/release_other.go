//go:build !amd64 || race

package comm

import "sync/atomic"

func release(word *atomic.Uint32) { word.Store(0) }
