package face

import (
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Address is a pointer of the program's. Go must not take it for one of its own: it may be a small number, such as
// MPI_IN_PLACE.
type Address uintptr

func (a Address) pointer() unsafe.Pointer { return unsafe.Add(nil, a) }

// real reports whether a could point to anything.
func (a Address) real() bool { return a >= api.LeastAddress && a <= math.MaxInt }

func load[T any](a Address) T     { return *(*T)(a.pointer()) }
func store[T any](a Address, v T) { *(*T)(a.pointer()) = v }

// slice returns the n elements at a, which may be anything if there are none.
func slice[T any](a Address, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(a.pointer()), n)
}

func loadInt(a Address, width int) int {
	if width == 4 {
		return int(load[int32](a))
	}
	return load[int](a)
}

func storeInt(a Address, width, v int) {
	if width == 4 {
		store(a, int32(v))
	} else {
		store(a, v)
	}
}

func truth(b bool) int {
	if b {
		return 1
	}
	return 0
}

// text returns a copy of the C string at a.
func (a Address) text() string {
	n := 0
	for load[byte](a+Address(n)) != 0 {
		n++
	}
	return string(slice[byte](a, n))
}

// storeText stores as much of s as fits in room bytes with its NUL, and returns the length of that.
func (a Address) storeText(s string, room int) int {
	dst := slice[byte](a, room)
	n := copy(dst[:room-1], s)
	dst[n] = 0
	return n
}

// errNull is the error for a parameter that points nowhere.
func errNull(name string) error { return errclass.Arg.Errorf("%s is a null pointer", name) }

var errNullPointer = errNull("it")

// Ints is an array of integers, whose length only the method knows.
type Ints struct {
	at    Address
	width int
}

// read returns a copy of the first n.
func (a Ints) read(n int) ([]int, error) {
	if n > 0 && !a.at.real() {
		return nil, errNull("an array that the call needs")
	}
	values := make([]int, max(n, 0))
	for i := range values {
		values[i] = a.nth(i)
	}
	return values, nil
}

func (a Ints) nth(i int) int { return loadInt(a.at+Address(i*a.width), a.width) }

// write stores values at the start.
func (a Ints) write(values []int) error {
	if len(values) > 0 && !a.at.real() {
		return errNull("an array for the results")
	}
	for i, v := range values {
		storeInt(a.at+Address(i*a.width), a.width, v)
	}
	return nil
}
