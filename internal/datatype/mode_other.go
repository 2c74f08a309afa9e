//go:build !amd64 && !arm64

package datatype

// Only Go runs here, and that has one mode.
const modeBits = 0

func floatControl() uint32   { return 0 }
func setFloatControl(uint32) {}
