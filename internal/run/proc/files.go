package proc

import (
	"golang.org/x/sys/unix"
)

// KeepInheritedFiles stops the descriptors that this process inherited, beyond
// the standard three, from passing on to its children. It returns them.
func KeepInheritedFiles() (inherited []int) {
	for _, fd := range numbered("/proc/self/fd") {
		// Go opens all of its own with the flag set.
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.CloseOnExec(fd)
			inherited = append(inherited, fd)
		}
	}
	return inherited
}
