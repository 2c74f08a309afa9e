package tcp

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const maxEvents = 64 // for one poll; epoll takes the sockets in turn

// poller says which sockets are ready. They are in one epoll set, and that is in a
// second, the bell, which Go's poller watches. The bell is deaf until armed, so that
// packets wake no thread while a caller is polling for them.
type poller struct {
	sockets, bell int
	file          *os.File // owns bell
	wake          func()
	armed         atomic.Bool
	stopped       chan struct{}
	raw           [maxEvents]unix.EpollEvent
	events        [maxEvents]event
}

func newPoller(wake func()) (_ *poller, err error) {
	p := &poller{wake: wake, stopped: make(chan struct{})}
	if p.sockets, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if p.bell, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		unix.Close(p.sockets)
		return nil, err
	}
	if err = unix.SetNonblock(p.bell, true); err == nil {
		err = unix.EpollCtl(p.bell, unix.EPOLL_CTL_ADD, p.sockets, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	}
	p.file = os.NewFile(uintptr(p.bell), "bell")
	go p.listen()
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func epollNow(fd int, events []unix.EpollEvent) int {
	// It fails only for a descriptor that is no epoll set, and then has no events.
	n, _ := result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0))
	return n
}

func (p *poller) listen() {
	defer close(p.stopped)
	raw, err := p.file.SyscallConn()
	if err != nil {
		return // it has been closed already
	}
	var one [1]unix.EpollEvent
	_ = raw.Read(func(fd uintptr) bool { // until the file is closed
		// This call must not be a raw one. Go's monitor thread sleeps while the process is idle, and
		// only an ordinary system call wakes it; without it, nothing preempts a goroutine that computes.
		if n, _ := unix.EpollWait(int(fd), one[:], 0); n > 0 { // it does not wait, so nothing interrupts it
			p.armed.Store(false)
			p.wake()
		}
		return false
	})
}

func (p *poller) add(fd, number int) error {
	return unix.EpollCtl(p.sockets, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(number)})
}

func (p *poller) remove(fd, _ int) error {
	return unix.EpollCtl(p.sockets, unix.EPOLL_CTL_DEL, fd, nil)
}

func (p *poller) wantRoom(fd, number int, want bool) error {
	e := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(number)}
	if want {
		e.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.sockets, unix.EPOLL_CTL_MOD, fd, &e)
}

func (p *poller) ready() []event {
	n := epollNow(p.sockets, p.raw[:])
	for i, e := range p.raw[:n] {
		p.events[i] = event{int(e.Fd), e.Events&^unix.EPOLLOUT != 0, e.Events&unix.EPOLLOUT != 0}
	}
	return p.events[:n]
}

func (p *poller) setBell(events uint32) {
	// This allocates nothing in the kernel, so it cannot fail.
	_ = unix.EpollCtl(p.bell, unix.EPOLL_CTL_MOD, p.sockets, &unix.EpollEvent{Events: events | unix.EPOLLONESHOT})
}

func (p *poller) arm() {
	if !p.armed.Swap(true) {
		p.setBell(unix.EPOLLIN)
	}
}

// ring uses up the arming. A caller that always got to the packets before the
// listener would otherwise leave the bell to wake a thread for each.
func (p *poller) ring() {
	if p.armed.Load() && p.armed.Swap(false) {
		p.setBell(0)
		p.wake()
	}
}

func (p *poller) close() {
	p.file.Close()
	<-p.stopped
	unix.Close(p.sockets)
}
