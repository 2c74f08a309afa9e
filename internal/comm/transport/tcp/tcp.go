package tcp

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// joinLimit is the longest payload for which a copy is cheaper than a vectored write.
const joinLimit = 1024

// Transport is one rank's end of the TCP transport.
type Transport struct {
	config   Config
	receiver transport.Receiver
	board    switchboard
	poller   *poller
	links    map[int]*link // by rank
	open     []*link       // those with a socket, by their number in the poller
	err      error
	checkDue atomic.Bool
	out      [headerSize + joinLimit]byte
}

// link is the connection to one peer.
type link struct {
	t       *Transport
	address Address
	in      decoder

	fd, number int
	remote     string
	writable   bool // it has a socket, which has not refused bytes since it last had room
	sent       int  // of a frame that was refused halfway
	suspect    bool // the last check found the other host silent
}

// Open starts listening.
func Open(c Config, r transport.Receiver) (*Transport, error) {
	p, err := newPoller(r.Wake)
	if err != nil {
		return nil, fmt.Errorf("%w: watching sockets: %w", transport.ErrResource, err)
	}
	t := &Transport{config: c, receiver: r, poller: p, links: map[int]*link{}}
	if err := t.board.open(c, r.Wake); err != nil {
		t.Close()
		return nil, fmt.Errorf("TCP on %s: %w", t.board.address.host, err)
	}
	if c.Spread {
		t.board.workers.Go(func() {
			for pause(t.board.ctx, probeEvery) {
				t.checkDue.Store(true)
				r.Wake()
			}
		})
	}
	return t, nil
}

// Address returns what peers need to reach this rank.
func (t *Transport) Address() Address { return t.board.address }

func (t *Transport) link(rank int) (*link, error) {
	if l := t.links[rank]; l != nil {
		return l, nil
	}
	a, err := t.config.Lookup(rank)
	if err != nil {
		return nil, err
	}
	l := &link{t: t, address: a}
	l.in.from, t.links[rank] = rank, l
	return l, nil
}

// Connect returns a link at once, which refuses packets until it is connected.
func (t *Transport) Connect(rank int) (transport.Link, error) {
	l, err := t.link(rank)
	if err != nil {
		return nil, err
	}
	if l.remote == "" {
		t.board.workers.Go(func() { t.board.dial(rank, l.address) })
	}
	return l, nil
}

// Poll reads once from each socket that has bytes.
func (t *Transport) Poll() (bool, error) {
	found := false
	if t.board.hasNews.Load() {
		found = true
		for _, n := range t.board.take() {
			t.fail(t.adopt(n))
		}
	}
	if t.checkDue.Load() {
		t.checkDue.Store(false)
		t.check()
	}
	switch {
	case len(t.open) == 0 || t.err != nil:
		return found, t.err
	case len(t.open) == 1 && t.open[0].writable:
		found = t.open[0].receive() || found // asking first would double the calls
	default:
		for _, e := range t.poller.ready() {
			l := t.open[e.number]
			if e.writable && !l.writable {
				l.setWritable(true)
				found = true
			}
			found = e.readable && l.receive() || found
		}
	}
	if found {
		t.poller.ring()
	}
	return found, t.err
}

func (t *Transport) adopt(n news) error {
	if n.err != nil {
		return n.err
	}
	l, err := t.link(n.rank)
	if err != nil {
		unix.Close(n.fd)
		return err
	}
	if err := t.poller.add(n.fd, len(t.open)); err != nil {
		unix.Close(n.fd)
		return fmt.Errorf("%w: watching a socket: %w", transport.ErrResource, err)
	}
	limitStream(n.fd)
	l.fd, l.number, l.remote, l.writable = n.fd, len(t.open), n.remote, true
	t.open = append(t.open, l)
	return nil
}

// check finds hosts that have gone silent with bytes under way, when the kernel
// sends no keep-alives. It takes two looks, as an acknowledgment may be on its way.
func (t *Transport) check() {
	for _, l := range t.open {
		was := l.suspect
		if l.suspect = silent(l.fd); was && l.suspect {
			l.lose(fmt.Errorf("the host has been silent for %v", silenceTime))
		}
	}
}

// fail keeps the first error for Poll.
func (t *Transport) fail(err error) {
	if t.err == nil && err != nil {
		t.err = err
		t.receiver.Wake()
	}
}

// Arm asks for a Wake when a socket has bytes, or has room again.
func (t *Transport) Arm() { t.poller.arm() }

// Close releases everything. No link may be used after it.
func (t *Transport) Close() {
	t.board.close()
	t.poller.close()
	for _, l := range t.open {
		unix.Close(l.fd)
	}
}

func (l *link) lose(cause error) {
	l.t.fail(fmt.Errorf("%w: the connection to rank %d on %s (%s) broke: %w",
		transport.ErrPeerLost, l.in.from, l.address.host, l.remote, cause))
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
		err = l.in.advance(n, l.t.receiver)
	case notNow(err):
		return false
	}
	if err != nil {
		l.lose(err)
	}
	return true
}

func (l *link) MaxPayload() int { return maxPayload }

func (l *link) Send(h *transport.Header, payload []byte) bool {
	if !l.writable {
		return false
	}
	head := l.t.out[:headerSize]
	putHeader(head, h, len(payload))
	if len(payload) <= joinLimit {
		head, payload = append(head, payload...), nil
	}
	total := len(head) + len(payload)
	if l.sent < len(head) {
		head = head[l.sent:]
	} else {
		head, payload = payload[l.sent-len(head):], nil
	}
	n, err := write(l.fd, head, payload)
	if err != nil && !notNow(err) {
		l.lose(err)
		return false
	}
	if l.sent += n; l.sent < total {
		l.setWritable(false)
		return false
	}
	l.sent = 0
	return true
}

// event is what a poller says of a socket. A failed one counts as readable.
type event struct {
	number             int
	readable, writable bool
}
