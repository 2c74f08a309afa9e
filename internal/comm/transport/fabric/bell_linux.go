package fabric

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// No provider's descriptor tells of everything, and some have none. So a timer asks for a poll soon after anything has
// happened, and then ever more seldom.
const (
	shortestNap = time.Millisecond
	longestNap  = time.Second

	shortestBlindNap = 50 * time.Microsecond
	longestBlindNap  = time.Millisecond
)

// bell wakes the engine. It is an epoll set that Go's poller watches, with the provider's descriptor and a timer. The
// timer is the kernel's: one of Go's would look like the program's own, and keep a deadlock from being reported.
type bell struct {
	set, timer, provider int // the last is -1 if there is none
	file                 *os.File
	wake                 func()
	stopped              chan struct{}

	armed  atomic.Bool
	ticked atomic.Bool

	shortest, longest time.Duration
	nap               time.Duration // the next
	due               time.Duration // the nap that the timer is set to; longestNap unless it has been hastened
}

func newBell(provider int, wake func()) (_ *bell, err error) {
	b := &bell{provider: provider, wake: wake, stopped: make(chan struct{}), shortest: shortestNap, longest: longestNap}
	if b.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	if b.set, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		unix.Close(b.timer)
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err = unix.SetNonblock(b.set, true); err == nil {
		err = unix.EpollCtl(b.set, unix.EPOLL_CTL_ADD, b.timer, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(b.timer)})
	}
	b.file = os.NewFile(uintptr(b.set), "bell")
	// This fails too if the provider's sets are nested deeper than the kernel allows.
	if unix.EpollCtl(b.set, unix.EPOLL_CTL_ADD, provider, &unix.EpollEvent{Events: unix.EPOLLONESHOT, Fd: int32(provider)}) != nil {
		b.provider, b.shortest, b.longest = -1, shortestBlindNap, longestBlindNap
	}
	b.nap = b.shortest
	b.setTimer(longestNap)
	go b.listen()
	if err != nil {
		b.close()
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	return b, nil
}

func (b *bell) listen() {
	defer close(b.stopped)
	raw, err := b.file.SyscallConn()
	if err != nil {
		return // it has been closed already
	}
	var events [2]unix.EpollEvent
	var ticks [8]byte
	_ = raw.Read(func(uintptr) bool { // until the file is closed
		n, _ := unix.EpollWait(b.set, events[:], 0) // it does not wait, so nothing interrupts it
		for _, e := range events[:max(n, 0)] {
			if int(e.Fd) == b.timer {
				_, _ = unix.Read(b.timer, ticks[:]) // which starts its next interval, unless it has just been set
				b.ticked.Store(true)
			} else {
				b.armed.Store(false)
			}
			b.wake()
		}
		return false
	})
}

func (b *bell) setTimer(nap time.Duration) {
	b.due = nap
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(nap)), Interval: unix.NsecToTimespec(int64(longestNap))}
	_ = unix.TimerfdSettime(b.timer, 0, &spec, nil) // it fails only for wrong arguments
}

// hasTicked reports whether the timer has gone off since the last call.
func (b *bell) hasTicked() bool {
	if !b.ticked.Load() {
		return false
	}
	b.ticked.Store(false)
	b.nap, b.due = min(2*b.nap, b.longest), longestNap
	return true
}

// stir notes that something has happened.
func (b *bell) stir() {
	if b.nap = b.shortest; b.due > b.nap && b.armed.Load() {
		b.setTimer(b.nap)
	}
}

func (b *bell) watch(events uint32) {
	if b.provider >= 0 { // this allocates nothing in the kernel, so it cannot fail
		_ = unix.EpollCtl(b.set, unix.EPOLL_CTL_MOD, b.provider, &unix.EpollEvent{Events: events | unix.EPOLLONESHOT, Fd: int32(b.provider)})
	}
}

func (b *bell) arm() {
	if !b.armed.Swap(true) {
		b.watch(unix.EPOLLIN)
	}
	if b.due > b.nap {
		b.setTimer(b.nap)
	}
}

// disarm reports whether the bell was armed.
func (b *bell) disarm() bool {
	was := b.armed.Load() && b.armed.Swap(false)
	if was {
		b.watch(0)
	}
	return was
}

// ring uses up the arming, for a caller that has got to the news before the listener.
func (b *bell) ring() {
	if b.disarm() {
		b.wake()
	}
}

func (b *bell) close() {
	b.file.Close()
	<-b.stopped
	unix.Close(b.timer)
}
