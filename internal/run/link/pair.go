package link

import (
	"net"
	"sync"
)

// Pair returns both ends of a link within one process. Messages pass as they are, so neither end may change what it
// has sent or received, and a stream holds nothing that has not been read.
func Pair() (*ToAgent, *ToLauncher) {
	orders, reports := make(chan Order), make(chan Report)
	p := &pipes{accepted: make(chan net.Conn), closed: make(chan struct{}), open: map[*pipe]bool{}}
	return newLink[Order, Report](p, handOver[Order, Report]{orders, reports, p.closed}),
		newLink[Report, Order](p, handOver[Report, Order]{reports, orders, p.closed})
}

// handOver is the messages of a Pair.
type handOver[Out, In any] struct {
	out    chan<- Out
	in     <-chan In
	closed <-chan struct{}
}

func (h handOver[Out, In]) WriteBatch(batch []Out) error {
	for _, message := range batch {
		select {
		case h.out <- message:
		case <-h.closed:
			return net.ErrClosed
		}
	}
	return nil
}

func (h handOver[Out, In]) Next() (message In, err error) {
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
	open map[*pipe]bool // nil once all are closed
}

// pipe is what both ends of a stream share.
type pipe struct {
	of     *pipes
	near   net.Conn
	closed chan struct{} // by either end

	receiving chan struct{} // closed once take is set
	mu        sync.Mutex    // held while a frame is taken
	take      func(Frame)
}

type pipeEnd struct {
	net.Conn
	*pipe
}

func (e *pipeEnd) Close() error {
	e.of.mu.Lock()
	defer e.of.mu.Unlock()
	if e.of.open[e.pipe] {
		delete(e.of.open, e.pipe)
		close(e.closed)
	}
	return e.Conn.Close()
}

// directFrames has the goroutine that has read a rank's output write it too, so that it is never copied.
type directFrames struct{ end *pipeEnd }

func (d directFrames) Send(f Frame) {
	select {
	case <-d.end.receiving:
		d.end.mu.Lock()
		defer d.end.mu.Unlock()
		d.end.take(f)
	case <-d.end.closed:
	}
}

func (d directFrames) Close() { d.end.Close() }

func (d directFrames) receive(take func(Frame)) {
	d.end.take = take
	close(d.end.receiving)
	<-d.end.closed
	d.end.mu.Lock()
	defer d.end.mu.Unlock()
	d.end.take = func(Frame) {}
}

func (p *pipes) Open() (net.Conn, error) {
	near, far := net.Pipe()
	stream := &pipe{of: p, near: near, closed: make(chan struct{}), receiving: make(chan struct{})}
	p.mu.Lock()
	open := p.open != nil
	if open {
		p.open[stream] = true
	}
	p.mu.Unlock()
	if open {
		select {
		case p.accepted <- &pipeEnd{far, stream}:
			return &pipeEnd{near, stream}, nil
		case <-p.closed:
		}
	}
	return nil, net.ErrClosed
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
	for stream := range p.open {
		close(stream.closed)
		stream.near.Close()
	}
	p.open = nil
	return nil
}
