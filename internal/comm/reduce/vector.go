package reduce

import "reflect"

// block is the number of bytes that a vector loop takes in one turn.
const block = 128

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

func sumOf(t reflect.Type) loop {
	switch t.Kind() {
	case reflect.Float32, reflect.Complex64:
		return addFloat32
	case reflect.Float64, reflect.Complex128:
		return addFloat64
	}
	return [...]loop{1: add8, 2: add16, 4: add32, 8: add64}[t.Size()]
}

func prodOf(t reflect.Type) loop {
	switch t.Kind() {
	case reflect.Float32:
		return mulFloat32
	case reflect.Float64:
		return mulFloat64
	}
	return noLoop
}
