//go:build linux

package shm

// prefetchForWrite starts taking a cell's cache line from its last reader.
//
//go:noescape
func prefetchForWrite(c *cell)
