package shm

import (
	"io"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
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

func (c copier) Gather(dst []byte, pieces []transport.Piece) error {
	return c.copyPieces(unix.SYS_PROCESS_VM_READV, dst, pieces)
}

func (c copier) Scatter(pieces []transport.Piece, src []byte) error {
	return c.copyPieces(unix.SYS_PROCESS_VM_WRITEV, src, pieces)
}

func (c copier) copyPieces(call uintptr, buf []byte, pieces []transport.Piece) error {
	const maxPieces = 1024 // the kernel's UIO_MAXIOV
	for len(pieces) > 0 {
		count, size := 1, pieces[0].Length
		for ; count < min(len(pieces), maxPieces) && size+pieces[count].Length <= copyStep; count++ {
			size += pieces[count].Length
		}
		if count == 1 {
			if err := c.copy(call, buf[:size], uint64(pieces[0].Addr)); err != nil {
				return err
			}
		} else {
			local := unix.Iovec{Base: &buf[0]}
			local.SetLen(size)
			n, _, errno := unix.RawSyscall6(call, uintptr(c),
				uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&pieces[0])), uintptr(count), 0)
			if errno != 0 {
				return errno
			} else if int(n) < size {
				return unix.EFAULT // the call stops at the first piece that it cannot reach
			}
		}
		buf, pieces = buf[size:], pieces[count:]
	}
	return nil
}
