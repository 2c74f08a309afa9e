//go:build linux && cgo && (fabric || libmpi)

package ofi

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>

typedef uintptr_t word;

// A C program's errno must outlast its calls of MPI.
static word call(word function, word a, word b, word c, word d, word e, word f, word g, word h, word i) {
    int saved = errno;
    word result = ((word(*)(word, word, word, word, word, word, word, word, word))function)(a, b, c, d, e, f, g, h, i);
    errno = saved;
    return result;
}

static word load(const char *path, int flags) { return (word)dlopen(path, flags); }
static word find(word library, const char *name) { return (word)dlsym((void *)library, name); }
*/
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

// Linked says that this build can call C.
const Linked = true

func call(function uintptr, a words) uintptr {
	return uintptr(C.call(C.word(function), C.word(a[0]), C.word(a[1]), C.word(a[2]), C.word(a[3]), C.word(a[4]),
		C.word(a[5]), C.word(a[6]), C.word(a[7]), C.word(a[8])))
}

func dlopen(path string, flags int) (uintptr, error) {
	runtime.LockOSThread() // dlerror tells of this thread's last call
	defer runtime.UnlockOSThread()
	if library := C.load((*C.char)(unsafe.Pointer(cString(path))), C.int(flags)); library != 0 {
		return uintptr(library), nil
	}
	return 0, errors.New(C.GoString(C.dlerror()))
}

func dlsym(library uintptr, name string) uintptr {
	return uintptr(C.find(C.word(library), (*C.char)(unsafe.Pointer(cString(name)))))
}
