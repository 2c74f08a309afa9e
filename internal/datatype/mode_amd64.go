package datatype

const modeBits = 0xe040 // of MXCSR: flush to zero, the rounding, and denormals are zero

func floatControl() (control uint32)
func setFloatControl(control uint32)
