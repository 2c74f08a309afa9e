//go:build !amd64 && !arm64

package tally

import "runtime"

func readCounter() uint64 { panic("counterIsSteady has denied that there is a counter") }

func returnAddress(depth int) uintptr {
	var pc [1]uintptr
	runtime.Callers(depth+3, pc[:])
	return pc[0]
}
