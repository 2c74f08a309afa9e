//go:build linux && !fabric && !(cgo && libmpi)

package ofi

import "errors"

// Linked says that this build can call C.
const Linked = false

func dlopen(string, int) (uintptr, error) {
	return 0, errors.New("the program was built without -tags fabric")
}

// Without a library, nothing gets as far as these.
func dlsym(uintptr, string) uintptr { return 0 }
func call(uintptr, words) uintptr   { return 0 }
