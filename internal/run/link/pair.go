package link

import (
	"net"
	"sync"
)

// Pair returns both ends of a link within one process. Messages pass as they are, so neither end may change what it
// has sent or received, and a stream holds nothing that has not been read.
func Pair() (*ToAgent, *ToLauncher) {
	orders, reports := make(chan Order), make(chan Report)
	p := &pipes{accepted: make(chan net.Conn), closed: make(chan struct{}), open: map[*pipeEnd]bool{}}
	return newLink[Order, Report](p, handOver[Order, Report]{orders, reports, p.closed}),
		newLink[Report, Order](p, handOver[Report, Order]{reports, orders, p.closed})
}

// handOver is the messages of a Pair.
type handOver[Out, In any] struct {
	out    chan<- Out
	in     <-chan In
	closed <-chan struct{}
}

func (h handOver[Out, In]) write(batch []Out) error {
	for _, message := range batch {
		select {
		case h.out <- message:
		case <-h.closed:
			return net.ErrClosed
		}
	}
	return nil
}

func (h handOver[Out, In]) read() (message In, err error) {
	select {
	case message = <-h.in:
		return message, nil
	case <-h.closed:
		return message, net.ErrClosed
	}
}

// pipes is the streams of a Pair.
type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}

	mu   sync.Mutex
	open map[*pipeEnd]bool // the launcher's ends; nil once all are closed
}

type pipeEnd struct {
	net.Conn
	of *pipes
}

func (e *pipeEnd) Close() error {
	e.of.mu.Lock()
	defer e.of.mu.Unlock()
	delete(e.of.open, e)
	return e.Conn.Close()
}

func (p *pipes) Open() (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case p.accepted <- theirs:
	case <-p.closed:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		ours.Close()
		return nil, net.ErrClosed
	}
	end := &pipeEnd{ours, p}
	p.open[end] = true
	return end, nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case stream := <-p.accepted:
		return stream, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) CloseChan() <-chan struct{} { return p.closed }

func (p *pipes) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open != nil {
		close(p.closed)
	}
	for end := range p.open {
		end.Conn.Close()
	}
	p.open = nil
	return nil
}
