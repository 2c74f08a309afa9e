//go:build !linux

package heap

func discard([]byte) {}
