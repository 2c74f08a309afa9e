package datatype

const modeBits = 7 << 22 // of FPCR: flush to zero, and the rounding

func floatControl() (control uint32)
func setFloatControl(control uint32)
