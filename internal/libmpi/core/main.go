//go:build libmpi

// Command core is libmuster.so, the library that a front loads. It needs the glue that package build generates.
package main

/*
#cgo LDFLAGS: -Wl,--wrap=pthread_create -Wl,--wrap=free
#include <stdint.h>

// Every callback takes at most six integers or pointers, which travel in registers whatever their types.
static uintptr_t call(uintptr_t out, uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                      uintptr_t e, uintptr_t f) {
    const uintptr_t args[] = {a, b, c, d, e, f};
    return ((uintptr_t(*)(uintptr_t, const uintptr_t *))out)(function, args);
}
*/
import "C"

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/libmpi/face"
)

// library is the state of the process. C's interface has no place to pass it.
var library *face.Library

func main() {}

// muster_await returns, as any call does, only when Go has started.
//
//export muster_await
func muster_await() {} //nolint:staticcheck // it is C's name

//export muster_start
func muster_start(setup unsafe.Pointer) { //nolint:staticcheck // it is C's name
	out := C.uintptr_t((*api.Setup)(setup).CallOut)
	library = face.New((*api.Setup)(setup), func(function face.Address, a [6]uintptr) uintptr {
		return uintptr(C.call(out, C.uintptr_t(function), C.uintptr_t(a[0]), C.uintptr_t(a[1]), C.uintptr_t(a[2]),
			C.uintptr_t(a[3]), C.uintptr_t(a[4]), C.uintptr_t(a[5])))
	})
}

//export muster_attach_thread
func muster_attach_thread(threads C.int) { library.Attach(int(threads)) } //nolint:staticcheck // it is C's name

//export muster_enter
func muster_enter(call unsafe.Pointer) { //nolint:staticcheck // it is C's name
	c := (*api.Call)(call)
	switch c.Function {
	case api.Exit:
		if library.Exit() {
			c.Code = 1
		}
		return
	case api.Learn:
		library.Learn(c)
		return
	}
	f := library.Frame(c)
	defer f.Recover()
	if c.Function == api.Resume {
		f.Resume()
	} else {
		dispatch(library, &f, c.Function)
	}
}
