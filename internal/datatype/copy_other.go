//go:build !amd64 || race

package datatype

func copyLong(dst, src []byte) int { return copy(dst, src) }
