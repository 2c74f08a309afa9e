package tcp

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

// joinLimit is the longest payload for which a copy is cheaper than a vectored write.
const joinLimit = 1024

// Transport is one rank's end of the TCP transport.
type Transport struct {
	config    Config
	engine    transport.Engine
	connector connector
	poller    *poller
	links     map[transport.Name]*link
	open      []*link // those that have had a socket, by their number in the poller; see Reset
	failures  []error // for Poll to report
	bursting  []*link // those that have sent since the last Poll
	checkDue  atomic.Bool
	out       [headerSize + joinLimit]byte
}

// link is the connection to one peer.
type link struct {
	t    *Transport
	peer transport.Name
	to   transport.Peer

	address *address // nil unless Connect has given one
	next    *news    // a connection that came before the last one was over
	stream
}

// stream is what a link knows of its present connection.
type stream struct {
	in         decoder
	dialed     bool
	fd, number int
	remote     string // empty until there is a socket
	writable   bool   // it has a socket, and no frame waits for room or for its next turn
	sent       int    // of a frame that was refused halfway
	burst      int    // frames since the last Poll
	held       bool   // the kernel may hold frames back
	lost       bool
	suspect    bool // the last check found the other host silent

	ending bool // this end starts no further frame
	marked int  // bytes of its end mark that have gone
	heard  bool // the other end's mark has come
}

// Open starts listening.
func Open(c Config, e transport.Engine) (*Transport, error) {
	p, err := newPoller(e.Wake)
	if err != nil {
		return nil, errclass.NoMem.Errorf("watching sockets: %w", err)
	}
	t := &Transport{config: c, engine: e, poller: p, links: map[transport.Name]*link{}}
	if err = t.connector.open(c, e.Wake); err == nil && c.Spread {
		err = every(t.connector.ctx, &t.connector.workers, probeEvery, func() {
			t.checkDue.Store(true)
			e.Wake()
		})
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Address implements transport.Transport.
func (t *Transport) Address() []byte { return t.connector.address.encode() }

func (t *Transport) link(peer transport.Name) *link {
	if t.links[peer] == nil {
		t.links[peer] = &link{t: t, peer: peer, to: t.engine.Peer(peer)}
	}
	return t.links[peer]
}

// Connect returns a link at once, which refuses packets until it is connected. A peer that has called first needs
// no address.
func (t *Transport) Connect(peer transport.Name, encoded []byte) (transport.Link, error) {
	if encoded != nil {
		if err := t.SetAddress(peer, encoded); err != nil {
			return nil, err
		}
	}
	l := t.link(peer)
	l.dial()
	return l, nil
}

// SetAddress says where a peer is to be dialed from now on.
func (t *Transport) SetAddress(peer transport.Name, encoded []byte) error {
	a, err := decodeAddress(encoded)
	if err == nil {
		t.link(peer).address = &a
	}
	return err
}

// dial starts the search for a connection, unless the link has one or is looking.
func (l *link) dial() {
	if l.remote != "" || l.dialed {
		return
	}
	l.dialed = true
	if l.address == nil {
		err := errclass.ProcAborted.Errorf("it has left, and gave no address")
		l.t.fail(&transport.PeerError{Peer: l.peer, Err: err})
		return
	}
	s, a := &l.t.connector, *l.address
	p := s.pair(l.peer)
	s.workers.Go(func() { s.dial(p, a) })
}

// Poll reads once from each socket that has bytes.
func (t *Transport) Poll() (bool, error) {
	found := false
	if len(t.bursting) > 0 {
		t.endBursts()
	}
	if t.connector.hasNews.Load() {
		found = true
		for _, n := range t.connector.take() {
			t.fail(t.adopt(n))
		}
	}
	if t.checkDue.Load() {
		t.checkDue.Store(false)
		t.check()
	}
	switch {
	case len(t.open) == 0:
	case len(t.open) == 1 && t.open[0].writable:
		found = t.open[0].receive() || found // asking first would double the calls
	default:
		for _, e := range t.poller.ready() {
			l := t.open[e.number]
			if l.lost { // within this loop, by a send that a delivery made
				continue
			}
			if e.writable && !l.writable {
				l.setWritable(true)
				l.finish()
				found = true
			}
			found = e.readable && !l.lost && l.receive() || found
		}
	}
	if found {
		t.poller.ring()
	}
	if len(t.failures) == 0 {
		return found, nil
	}
	err := t.failures[0]
	t.failures = t.failures[1:]
	return true, err
}

func (t *Transport) adopt(n news) error {
	if n.err != nil {
		return n.err
	}
	l := t.link(n.peer)
	if l.remote != "" {
		l.next = &n
		return nil
	}
	number := slices.IndexFunc(t.open, (*link).vacant)
	if number < 0 {
		number = len(t.open)
	}
	if err := t.poller.add(n.fd, number); err != nil {
		unix.Close(n.fd)
		return errclass.NoMem.Errorf("watching a socket: %w", err)
	}
	limitStream(n.fd)
	l.stream = stream{in: newDecoder(l.to), fd: n.fd, number: number, remote: n.remote, writable: true}
	if number == len(t.open) {
		t.open = append(t.open, nil)
	}
	t.open[number] = l
	return nil
}

// check finds hosts that have gone silent with bytes under way, when the kernel
// sends no keep-alives. It takes two looks, as an acknowledgment may be on its way.
func (t *Transport) check() {
	for _, l := range t.open {
		was := l.suspect
		if l.suspect = !l.lost && silent(l.fd); was && l.suspect {
			l.lose(fmt.Errorf("the host has been silent for %v", silenceTime))
		}
	}
}

// fail keeps an error for Poll.
func (t *Transport) fail(err error) {
	if err != nil {
		t.failures = append(t.failures, err)
		t.engine.Wake()
	}
}

// Arm asks for a Wake when a socket has bytes, or has room again.
func (t *Transport) Arm() { t.poller.arm() }

// Close implements transport.Transport.
func (t *Transport) Close() error {
	t.connector.close()
	t.poller.close()
	for _, l := range t.open {
		if !l.lost {
			unix.Close(l.fd)
		}
		if l.next != nil {
			unix.Close(l.next.fd)
		}
	}
	return nil
}

// lose closes the socket. The link refuses packets from then on.
func (l *link) lose(cause error) {
	if l.lost {
		return
	}
	l.lost, l.writable = true, false
	cause = errors.Join(cause, l.t.poller.remove(l.fd, l.number))
	unix.Close(l.fd)
	err := errclass.ProcAborted.Errorf("the connection to %s broke: %w", l.remote, cause)
	l.t.fail(&transport.PeerError{Peer: l.peer, Err: err})
}

func (l *link) setWritable(writable bool) {
	l.writable = writable
	if err := l.t.poller.wantRoom(l.fd, l.number, !writable); err != nil {
		l.lose(err)
	}
}

func notNow(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

func (l *link) receive() bool {
	n, err := read(l.fd, l.in.room())
	switch {
	case err == nil && n == 0:
		err = io.EOF
	case err == nil:
		if err = l.in.advance(n); l.in.hurry && !l.lost {
			l.in.hurry = false
			acknowledge(l.fd)
		}
	case notNow(err):
		return false
	case errors.Is(err, unix.EFAULT): // as in Send
		clear(l.in.room())
	}
	if errors.Is(err, errEndMark) {
		l.heard = true
		l.hangUp()
	} else if err != nil {
		l.lose(err)
	}
	return true
}

func (l *link) Copier() transport.Copier { return nil }

func (l *link) Limits() transport.Limits {
	return transport.Limits{Eager: maxLoose, Piece: maxLoose, Payload: maxPayload}
}

func (l *link) Send(h *transport.Header, payload []byte) bool {
	if !l.writable || l.ending && l.sent == 0 {
		l.dial()
		return false
	}
	head := l.t.out[:headerSize]
	size := uint32(len(payload))
	if l.sent == 0 {
		l.countBurst(len(payload))
	}
	if l.burst >= burstLength {
		size |= inBurst
	}
	putHeader(head, h, size)
	if len(payload) <= joinLimit {
		head, payload = append(head, payload...), nil
	}
	total := len(head) + len(payload)
	payload = payload[:min(len(payload), l.endOfTurn(len(payload)))]
	if l.sent < len(head) {
		head = head[l.sent:]
	} else {
		head, payload = payload[l.sent-len(head):], nil
	}
	n, err := write(l.fd, head, payload)
	if err != nil && !notNow(err) {
		if errors.Is(err, unix.EFAULT) { // a C program's bad buffer is to be its own crash, and not the loss of a peer
			runtime.KeepAlive(slices.Concat(head, payload))
		}
		l.lose(err)
		return false
	}
	if l.sent += n; l.sent < total {
		l.setWritable(false)
		return false
	}
	l.sent = 0
	l.finish()
	return true
}

// event is what a poller says of a socket. A failed one counts as readable.
type event struct {
	number             int
	readable, writable bool
}
