//go:build !linux

package tcp

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// poller says which sockets are ready, by poll(2). While it is armed, a goroutine
// sleeps in that call, and a pipe interrupts it to tell of a change.
type poller struct {
	wake        func()
	look, nudge *os.File
	stopped     chan struct{}
	events      []event

	mu    sync.Mutex
	fds   []unix.PollFd // by number
	armed bool
}

func newPoller(wake func()) (*poller, error) {
	look, nudge, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &poller{wake: wake, look: look, nudge: nudge, stopped: make(chan struct{})}
	go p.listen()
	return p, nil
}

func (p *poller) listen() {
	defer close(p.stopped)
	fds := []unix.PollFd{{Fd: int32(p.look.Fd()), Events: unix.POLLIN}}
	nudges := make([]byte, 256)
	for {
		p.mu.Lock()
		if fds = fds[:1]; p.armed {
			fds = append(fds, p.fds...)
		}
		p.mu.Unlock()
		if _, err := unix.Poll(fds, -1); err != nil {
			continue
		}
		if fds[0].Revents == 0 {
			p.ring()
		} else if _, err := p.look.Read(nudges); err != nil {
			return
		}
	}
}

// change runs f, and makes the listener look again if it should be watching.
func (p *poller) change(f func()) {
	p.mu.Lock()
	f()
	armed := p.armed
	p.mu.Unlock()
	if armed {
		_, _ = p.nudge.WriteString("!") // the listener keeps the pipe open and empty
	}
}

func (p *poller) add(fd, number int) error {
	p.change(func() {
		if number == len(p.fds) {
			p.fds = append(p.fds, unix.PollFd{})
		}
		p.fds[number] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	})
	return nil
}

func (p *poller) remove(_, number int) error {
	p.change(func() { p.fds[number].Fd = -1 })
	return nil
}

func (p *poller) wantRoom(_, number int, want bool) error {
	p.change(func() {
		if p.fds[number].Events = unix.POLLIN; want {
			p.fds[number].Events |= unix.POLLOUT
		}
	})
	return nil
}

func (p *poller) ready() []event {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events = p.events[:0]
	if n, _ := unix.Poll(p.fds, 0); n > 0 { // after an interruption the next poll tries again
		for i, f := range p.fds {
			if f.Revents != 0 {
				p.events = append(p.events, event{i, f.Revents&^unix.POLLOUT != 0, f.Revents&unix.POLLOUT != 0})
			}
		}
	}
	return p.events
}

func (p *poller) arm() { p.change(func() { p.armed = true }) }

// ring uses up the arming.
func (p *poller) ring() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.armed {
		p.armed = false
		p.wake()
	}
}

func (p *poller) close() {
	p.nudge.Close()
	<-p.stopped
	p.look.Close()
}
