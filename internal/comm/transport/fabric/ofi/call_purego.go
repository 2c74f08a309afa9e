//go:build linux && !cgo && fabric

package ofi

import (
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
)

// Linked says that this build can call C.
const Linked = true

// spareWords holds arguments, which purego would otherwise have allocated for each call.
var spareWords sync.Pool

func call(function uintptr, a words) uintptr {
	held, _ := spareWords.Get().(*words)
	if held == nil {
		held = new(words)
	}
	*held = a
	result, _, _ := purego.SyscallN(function, held[:]...)
	spareWords.Put(held)
	return result
}

func dlopen(path string, flags int) (uintptr, error) {
	runtime.LockOSThread() // dlerror tells of this thread's last call
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, flags)
}

func dlsym(library uintptr, name string) uintptr {
	address, _ := purego.Dlsym(library, name) // which is then 0
	return address
}
