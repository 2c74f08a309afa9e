package tcp

import (
	"context"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so the scheduler need not hear of them.

func result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func read(fd int, b []byte) (int, error) {
	return result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 0, 0, 0))
}

// write sends what fits of head, which is not empty, and then of tail.
func write(fd int, head, tail []byte) (int, error) {
	if len(tail) == 0 {
		return result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&head[0])), uintptr(len(head)), unix.MSG_NOSIGNAL, 0, 0))
	}
	parts := [2]unix.Iovec{{Base: &head[0]}, {Base: &tail[0]}}
	parts[0].SetLen(len(head))
	parts[1].SetLen(len(tail))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	return result(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL))
}

// setOption fails only on a socket that is broken, which the next read reports.
func setOption(fd, option int, on bool) {
	var value int32
	if on {
		value = 1
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(fd), unix.IPPROTO_TCP, uintptr(option),
		uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
}

func setNagle(fd int, on bool) { setOption(fd, unix.TCP_NODELAY, !on) }
func acknowledge(fd int)       { setOption(fd, unix.TCP_QUICKACK, true) }

// limitHandshake bounds the wait for an acknowledgment, where the kernel can.
func limitHandshake(fd int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceTime/time.Millisecond))
}

// limitStream lifts that bound, for it would also cut off a stopped peer whose
// buffers are full. From here on silent does its job. It fails only where the bound could not be set.
func limitStream(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 0) }

// silent reports whether the other host owes an acknowledgment, and has long sent none.
func silent(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return false
	}
	owes := info.Unacked > 0 && info.Last_data_sent <= info.Last_ack_recv || info.Probes > 1
	return owes && time.Duration(info.Last_ack_recv)*time.Millisecond > silenceTime
}

// every calls f at an interval, until ctx ends. It uses the kernel's timer: one of Go's
// would look like the program's own, and keep a deadlock from being reported.
func every(ctx context.Context, workers *sync.WaitGroup, interval time.Duration, f func()) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	timer, period := os.NewFile(uintptr(fd), "timer"), unix.NsecToTimespec(int64(interval))
	workers.Go(func() {
		<-ctx.Done()
		timer.Close()
	})
	workers.Go(func() {
		for ticks := make([]byte, 8); ; f() {
			if _, err := timer.Read(ticks); err != nil {
				return // it has been closed
			}
		}
	})
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil))
}
