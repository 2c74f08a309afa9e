package ofi

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// words are the arguments of a C function. All of libfabric's are integers or pointers, and those that a function
// does not take do no harm. A pointer among them must be to memory that stays where it is: C's, or Go's heap.
type words [9]uintptr

// invoke is call for the calls that are rare. A pointer that is converted in its arguments is moved to the heap.
//
//go:uintptrescapes
func invoke(function uintptr, args ...uintptr) uintptr {
	var a words
	copy(a[:], args)
	return call(function, a)
}

// at returns C's memory at an address.
//
//go:nocheckptr
func at[T any](address uintptr) *T { return (*T)(unsafe.Add(nil, address)) }

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

//go:nocheckptr
func goString(address uintptr) string {
	var text []byte
	for ; address != 0 && *at[byte](address) != 0; address++ {
		text = append(text, *at[byte](address))
	}
	return string(text)
}

// Error is the failure of one of libfabric's calls.
type Error struct {
	Call string
	Code int    // an errno, or from 256 on one of libfabric's own
	Text string // libfabric's words for it
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Call, e.Text) }

// Unwrap returns the code as an errno.
func (e *Error) Unwrap() error { return unix.Errno(e.Code) }

// check turns a result into an error. Whether that is an int or an ssize_t, an error fits in its lower half.
func (l *Library) check(name string, result uintptr) error {
	if code := int32(result); code < 0 {
		return l.failure(name, int(-code))
	}
	return nil
}

func (l *Library) failure(name string, code int) *Error {
	return &Error{name, code, goString(invoke(l.strerror, uintptr(code)))}
}

// started is check for a call that starts an operation, and may have no room for it now.
func (l *Library) started(name string, result uintptr) (bool, error) {
	if result == 0 || int32(result) == -errAgain {
		return result == 0, nil
	}
	return false, l.check(name, result)
}
