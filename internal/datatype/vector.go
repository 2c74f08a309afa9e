package datatype

// vectorBlock is the number of bytes that a vector loop takes in one turn.
const vectorBlock = 128

// loop names a vector loop. The kernels' plain Go loops give the same results.
type loop uint8

const (
	noLoop loop = iota
	addFloat32
	addFloat64
	add8
	add16
	add32
	add64
	mulFloat32
	mulFloat64
	andBits
	orBits
	xorBits
)
