// Package link is the connection between the launcher and one agent: typed
// messages on a control stream, and streams of their own for bulk data, so that
// an order to kill never waits behind output.
package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// Stream is what a stream carries. The launcher opens all of them.
type Stream byte

// The kinds of stream.
const (
	control   Stream = iota
	Output           // frames from a run's ranks
	Stdin            // for a run's ranks
	File             // an Image, then its bytes
	Relay            // a starter's request, and perhaps then the link to a further agent
	Ps               // the agent writes a description of its ranks
	Libraries        // a Bundle
	Profiles         // what a run's ranks have done
)

// Header starts a stream.
type Header struct {
	Kind Stream
	Run  uint32 // 0 if it belongs to none
}

// Link sends messages of one type and receives those of another.
type Link[Out, In any] struct {
	session session
	control messages[Out, In]
	wire    *wire // nil in a Pair
	silent  atomic.Bool
	paused  atomic.Bool

	mu      sync.Mutex
	queue   []Out
	writing bool
	idle    *sync.Cond
}

// ToAgent is the launcher's end, and ToLauncher the agent's.
type (
	ToAgent    = Link[Order, Report]
	ToLauncher = Link[Report, Order]
)

// session is the streams of a link.
type session interface {
	io.Closer
	Accept() (net.Conn, error)
	Open() (net.Conn, error)
	CloseChan() <-chan struct{}
}

// messages is the control stream.
type messages[Out, In any] interface {
	WriteBatch(batch []Out) error
	Next() (In, error)
}

func newLink[Out, In any](s session, control messages[Out, In]) *Link[Out, In] {
	l := &Link[Out, In]{session: s, control: control}
	l.idle = sync.NewCond(&l.mu)
	return l
}

// encoded is messages as bytes.
type encoded[Out, In any] struct{ *bufio.ReadWriter }

func encode[Out, In any](stream net.Conn) encoded[Out, In] {
	return encoded[Out, In]{bufio.NewReadWriter(bufio.NewReader(stream), bufio.NewWriter(stream))}
}

func (e encoded[Out, In]) WriteBatch(batch []Out) (err error) {
	for _, message := range batch {
		err = errors.Join(err, WriteMessage(e, message))
	}
	return errors.Join(err, e.Flush())
}

func (e encoded[Out, In]) Next() (In, error) { return ReadMessage[In](e) }

// wire is the connection under a session. It notes any sign of life. It gathers writes, since yamux makes two for
// each message, and each would be a packet of ssh's.
type wire struct {
	from    io.Reader
	batches *batcher
	close   func() error
	heard   atomic.Pointer[time.Time]
}

func newWire(conn io.ReadWriteCloser) *wire {
	return &wire{from: conn, batches: newBatcher(conn), close: sync.OnceValue(conn.Close)}
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.from.Read(p)
	if n > 0 {
		w.heard.Store(new(time.Now()))
	}
	if err != nil {
		w.Close()
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	if err := w.batches.add(func(batch []byte) []byte { return append(batch, p...) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close is best called before yamux does, whose readers spin for as long as it waits for that.
func (w *wire) Close() error { return w.close() }

func config() *yamux.Config {
	c := yamux.DefaultConfig()
	// A suspended job may be silent for days; Watch tells that from a lost host.
	c.EnableKeepAlive, c.ConnectionWriteTimeout = false, math.MaxInt64/2
	c.StreamOpenTimeout, c.StreamCloseTimeout = 0, 0
	c.LogOutput, c.MaxStreamWindowSize = io.Discard, 4*Batch
	return c
}

// Dial makes the launcher's end.
func Dial(conn io.ReadWriteCloser) (*ToAgent, error) {
	w := newWire(conn)
	session, err := yamux.Client(w, config())
	if err != nil {
		return nil, err
	}
	l := newLink[Order, Report](session, nil)
	stream, err := l.Open(control, 0)
	l.wire, l.control = w, encode[Order, Report](stream)
	return l, err
}

// Answer makes the agent's end.
func Answer(conn io.ReadWriteCloser) (*ToLauncher, error) {
	w := newWire(conn)
	session, err := yamux.Server(w, config())
	if err != nil {
		return nil, err
	}
	l := newLink[Report, Order](session, nil)
	_, stream, err := l.Accept()
	l.wire, l.control = w, encode[Report, Order](stream)
	return l, err
}

// Open starts a stream, for a run or for none.
func (l *Link[Out, In]) Open(kind Stream, run int) (net.Conn, error) {
	stream, err := l.session.Open()
	if err == nil {
		err = binary.Write(stream, binary.BigEndian, Header{kind, uint32(run)})
	}
	return stream, err
}

// Accept returns the next stream that the other end opened.
func (l *Link[Out, In]) Accept() (h Header, stream net.Conn, err error) {
	if stream, err = l.session.Accept(); err == nil {
		err = binary.Read(stream, binary.BigEndian, &h)
	}
	return h, stream, err
}

// Send queues a message and never blocks. Receive reports a broken link.
func (l *Link[Out, In]) Send(message Out) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue = append(l.queue, message); !l.writing {
		l.writing = true
		go l.drain()
	}
}

func (l *Link[Out, In]) drain() {
	l.mu.Lock()
	for len(l.queue) > 0 {
		batch := l.queue
		l.queue = nil
		l.mu.Unlock()
		if l.control.WriteBatch(batch) != nil {
			l.Close()
		}
		l.mu.Lock()
	}
	l.writing = false
	l.idle.Broadcast()
	l.mu.Unlock()
}

// Flush waits until all queued messages are written, or the link is broken.
func (l *Link[Out, In]) Flush() {
	l.mu.Lock()
	for l.writing {
		l.idle.Wait()
	}
	l.mu.Unlock()
	if l.wire != nil {
		l.wire.batches.flush()
	}
}

// Receive returns the next message.
func (l *Link[Out, In]) Receive() (In, error) {
	message, err := l.control.Next()
	if err != nil && l.silent.Load() {
		err = ErrSilent
	}
	return message, err
}

// Closed is closed when the link is.
func (l *Link[Out, In]) Closed() <-chan struct{} { return l.session.CloseChan() }

// Close drops the link and all its streams.
func (l *Link[Out, In]) Close() {
	if l.wire != nil {
		l.wire.Close()
	}
	l.session.Close()
}
