package shm

import (
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

// copyStep bounds one system call. The calls are raw, since the scheduler would
// give a bound rank's only P to another thread during each, so they must be short.
const copyStep = 1 << 20

// copier copies to and from the process with this id.
type copier int32

func (c copier) Read(dst []byte, addr uint64) error {
	return c.copy(unix.SYS_PROCESS_VM_READV, dst, addr)
}

func (c copier) Write(addr uint64, src []byte) error {
	return c.copy(unix.SYS_PROCESS_VM_WRITEV, src, addr)
}

func (c copier) copy(call uintptr, buf []byte, addr uint64) error {
	for len(buf) > 0 {
		remote := unix.RemoteIovec{Base: uintptr(addr), Len: min(len(buf), copyStep)}
		local := unix.Iovec{Base: &buf[0]}
		local.SetLen(remote.Len)
		n, _, errno := unix.RawSyscall6(call, uintptr(c),
			uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
		if errno != 0 {
			return errno
		}
		if n == 0 {
			return io.ErrNoProgress
		}
		buf, addr = buf[n:], addr+uint64(n)
	}
	return nil
}
