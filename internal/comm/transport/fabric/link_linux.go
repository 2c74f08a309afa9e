package fabric

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
	"github.com/muster-mpi/muster/internal/errclass"
)

type secret [12]byte

// head starts each message. The hosts of a job have one byte order, as libfabric demands too.
type head struct {
	secret   secret // the receiver's
	link     uint32 // the receiver's number for it, perhaps with isProbe; or else isGreeting
	sequence uint32
	transport.Header
}

// greeting follows a head, and the sender's address follows that.
type greeting struct {
	name transport.Name
	link uint32 // the sender's number for it
	kind greetingKind
}

type greetingKind uint32

const (
	noGreeting greetingKind = iota
	question
	answer
)

const (
	headSize     = int(unsafe.Sizeof(head{}))
	greetingSize = int(unsafe.Sizeof(greeting{}))

	isProbe    = 1 << 31
	isGreeting = ^uint32(0)

	// longestInjected bounds a second copy: beyond what an adapter takes inline, providers buffer what is injected.
	longestInjected = 256
)

// link is the way to and from one peer. It implements transport.Link and transport.RDMA.
type link struct {
	t      *Transport
	name   transport.Name
	to     transport.Peer // nil for the rank itself
	number uint32

	dialed, open, lost bool
	peer               ofi.Peer // once it is dialed
	secret             secret
	theirNumber        uint32 // once it is open
	owes               greetingKind
	waits              bool          // it is in Transport.waiting
	silence            time.Duration // for which an answer or a packet has been missing

	sent, received uint32
	early          map[uint32][]byte // whole messages, by their sequence
	unconfirmed    int               // 0 unless the last packet was injected; then it counts the reviews

	packetSlots, transferSlots int
	first, last                *transfer // those with parts that have yet to start
}

func (t *Transport) link(name transport.Name, e transport.Engine) *link {
	if t.named[name] == nil {
		l := &link{t: t, name: name, number: uint32(len(t.links))}
		if e != nil {
			l.to = e.Peer(name)
		}
		t.named[name], t.links = l, append(t.links, l)
	}
	return t.named[name]
}

// dial greets the peer, unless that has been done or it has greeted first.
func (l *link) dial(address []byte) error {
	if l.dialed {
		return nil
	}
	err := l.learn(address)
	if err == nil {
		l.owe(question)
	}
	return err
}

func (l *link) learn(address []byte) (err error) {
	if len(address) <= len(l.secret) {
		return errclass.ProcAborted.Errorf("malformed fabric address")
	}
	if l.peer, err = l.t.endpoint.Insert(address[len(l.secret):]); err != nil {
		return errclass.ProcAborted.Errorf("over %s: %w", l.t.Provider, err)
	}
	l.secret, l.dialed = secret(address), true
	return nil
}

func (l *link) owe(kind greetingKind) {
	if l.owes = kind; !l.greet() {
		l.wait()
	}
}

// wait has Poll try the link again.
func (l *link) wait() {
	if l.t.bell.stir(); !l.waits {
		l.waits, l.t.waiting = true, append(l.t.waiting, l)
	}
}

// greet sends the greeting that is owed, and reports whether one went.
func (l *link) greet() bool {
	s := l.t.slots.next()
	if l.owes == noGreeting || s == nil || l.lost {
		return false
	}
	*headOf(s.bytes) = head{secret: l.secret, link: isGreeting}
	*greetingOf(s.bytes) = greeting{l.t.config.Name, l.number, l.owes}
	if !l.sendSlot(s, headSize+greetingSize+copy(s.bytes[headSize+greetingSize:], l.t.Address())) {
		return false
	}
	l.owes = noGreeting
	return true
}

func headOf(message []byte) *head         { return (*head)(unsafe.Pointer(&message[0])) }
func greetingOf(message []byte) *greeting { return (*greeting)(unsafe.Pointer(&message[headSize])) }

// sendSlot sends the start of the next slot.
func (l *link) sendSlot(s *slot, size int) bool {
	t := l.t
	started, err := t.endpoint.Send(s.bytes[:size], t.slots.region, l.peer, s.context)
	if t.fail(l, err); started {
		t.slots.take(l, nil, nil)
	}
	return started
}

// Send implements transport.Link.
func (l *link) Send(h *transport.Header, payload []byte) bool {
	return l.send(l.theirNumber, h, payload, headSize+len(payload) <= l.t.injectSize)
}

func (l *link) send(number uint32, h *transport.Header, payload []byte, inject bool) (taken bool) {
	t := l.t
	if !l.open || l.lost {
		return false
	}
	t.bell.stir() // what the provider keeps of the packet, or the lack of room, may need a poll
	fill := func(message []byte) int {
		*headOf(message) = head{l.secret, number, l.sent, *h}
		return headSize + copy(message[headSize:], payload)
	}
	if inject {
		var err error
		message := (*[longestInjected]byte)(unsafe.Pointer(&t.assembly))[:]
		if taken, err = t.endpoint.Inject(message[:fill(message)], l.peer); taken {
			l.sent, l.unconfirmed = l.sent+1, 1
		}
		t.fail(l, err)
	} else if s := t.slots.next(); s != nil && l.packetSlots < packetsPerLink {
		if taken = l.sendSlot(s, fill(s.bytes)); taken {
			l.sent, l.unconfirmed = l.sent+1, 0
		}
	}
	return taken
}

// Limits implements transport.Link.
func (*link) Limits() transport.Limits {
	const most = (slotSize - headSize) &^ 63
	return transport.Limits{Eager: most, Piece: most, Payload: most}
}

// Copier implements transport.Link. A Copier would have to wait for the peer.
func (*link) Copier() transport.Copier { return nil }

// receive takes a message from anyone.
func (t *Transport) receive(message []byte) {
	if len(message) < headSize || subtle.ConstantTimeCompare(headOf(message).secret[:], t.secret[:]) == 0 {
		return
	}
	if number := headOf(message).link; number == isGreeting {
		t.greeted(*greetingOf(message), message[headSize+greetingSize:])
	} else {
		t.links[number&^isProbe].receive(message)
	}
}

func (t *Transport) greeted(g greeting, address []byte) {
	l := t.link(g.name, t.engine)
	if !l.dialed {
		if err := l.learn(address); err != nil {
			return // the peer will find that it gets no answer
		}
	}
	if !l.open {
		l.open, l.theirNumber, l.silence = true, g.link, 0
	}
	if g.kind == question {
		l.owe(answer)
	}
}

func (l *link) receive(message []byte) {
	if sequence := headOf(message).sequence; sequence != l.received {
		if l.early == nil {
			l.early = map[uint32][]byte{}
		}
		l.early[sequence] = bytes.Clone(message)
		return
	}
	for l.deliver(message); len(l.early) > 0 && l.early[l.received] != nil; l.deliver(message) {
		message = l.early[l.received]
		delete(l.early, l.received)
	}
}

func (l *link) deliver(message []byte) {
	l.received, l.silence = l.received+1, 0
	if h := headOf(message); h.link&isProbe == 0 {
		l.to.Deliver(&h.Header, message[headSize:])
	}
}

var errGap = errors.New("a packet was lost, as when a connection breaks")

// review notes that a second has passed.
func (l *link) review() {
	if l.unconfirmed > 1 {
		l.send(l.theirNumber|isProbe, new(transport.Header), nil, false)
	} else if l.unconfirmed > 0 {
		l.unconfirmed++
	}
	if l.open && len(l.early) == 0 || !l.dialed {
		return
	}
	switch l.silence += longestNap; {
	case l.silence <= l.t.config.Patience:
	case l.open:
		l.t.fail(l, errGap)
	default:
		l.t.fail(l, fmt.Errorf("none came in %v", l.t.config.Patience))
	}
}
