//go:build !amd64 || race

package datatype

func inHardware(*[numOps]Kernel) {}
