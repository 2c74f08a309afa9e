//go:build linux

package shm

import "unsafe"

// prefetchForWrite starts taking the cache lines of n bytes, at least one, from their last reader.
//
//go:noescape
func prefetchForWrite(p unsafe.Pointer, n int)
