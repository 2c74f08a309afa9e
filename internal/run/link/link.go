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
)

// Header starts a stream.
type Header struct {
	Kind Stream
	Run  uint32 // 0 if it belongs to none
}

// Link sends messages of one type and receives those of another.
type Link[Out, In any] struct {
	session *yamux.Session
	control net.Conn
	reader  *bufio.Reader
	wire    *wire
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

// wire notes any sign of life.
type wire struct {
	io.ReadWriteCloser
	heard atomic.Pointer[time.Time]
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.ReadWriteCloser.Read(p)
	if n > 0 {
		w.heard.Store(new(time.Now()))
	}
	return n, err
}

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
	l := &ToAgent{wire: &wire{ReadWriteCloser: conn}}
	var err error
	if l.session, err = yamux.Client(l.wire, config()); err != nil {
		return nil, err
	}
	l.control, err = l.Open(control, 0)
	l.reader, l.idle = bufio.NewReader(l.control), sync.NewCond(&l.mu)
	return l, err
}

// Answer makes the agent's end.
func Answer(conn io.ReadWriteCloser) (*ToLauncher, error) {
	l := &ToLauncher{wire: &wire{ReadWriteCloser: conn}}
	var err error
	if l.session, err = yamux.Server(l.wire, config()); err != nil {
		return nil, err
	}
	_, l.control, err = l.Accept()
	l.reader, l.idle = bufio.NewReader(l.control), sync.NewCond(&l.mu)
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
	out := bufio.NewWriter(l.control)
	l.mu.Lock()
	for len(l.queue) > 0 {
		batch := l.queue
		l.queue = nil
		l.mu.Unlock()
		var err error
		for _, message := range batch {
			err = errors.Join(err, WriteMessage(out, message))
		}
		if errors.Join(err, out.Flush()) != nil {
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
	defer l.mu.Unlock()
	for l.writing {
		l.idle.Wait()
	}
}

// Receive returns the next message.
func (l *Link[Out, In]) Receive() (In, error) {
	message, err := ReadMessage[In](l.reader)
	if err != nil && l.silent.Load() {
		err = ErrSilent
	}
	return message, err
}

// Closed is closed when the link is.
func (l *Link[Out, In]) Closed() <-chan struct{} { return l.session.CloseChan() }

// Close drops the link and all its streams.
func (l *Link[Out, In]) Close() { l.session.Close() }
