//go:build !linux

package tcp

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

func read(fd int, b []byte) (int, error) { return unix.Read(fd, b) }

// write sends what fits of head, which is not empty, and then of tail.
func write(fd int, head, tail []byte) (int, error) {
	n, err := unix.Write(fd, head)
	if n < len(head) || len(tail) == 0 {
		return max(n, 0), err
	}
	m, err := unix.Write(fd, tail)
	return n + max(m, 0), err
}

// Without a way to hurry an acknowledgment, no frame is held back.
func setNagle(int, bool) {}
func acknowledge(int)    {}

func limitHandshake(fd int) { limitStream(fd) }

// limitStream bounds how long macOS retransmits, which leaves silent nothing to do. If that fails, the system's own limit holds.
func limitStream(fd int) {
	const retransmitDropTime = 0x80 // TCP_RXT_CONNDROPTIME
	if runtime.GOOS == "darwin" {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, retransmitDropTime, int(silenceTime/time.Second))
	}
}

func silent(int) bool { return false }

// every has nothing to do, for the same reason.
func every(context.Context, *sync.WaitGroup, time.Duration, func()) error { return nil }
