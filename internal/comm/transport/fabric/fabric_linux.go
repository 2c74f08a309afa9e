package fabric

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Transport is a rank's endpoint. It implements transport.Fabric.
type Transport struct {
	Provider string // with its layers, as in "verbs;ofi_rxm"
	Domain   string // the adapter, or the network interface
	Protocol string // equal for the transports that can talk to each other

	config      Config
	engine      transport.Engine
	endpoint    *ofi.Endpoint
	injectSize  int
	maxTransfer int
	needsLocal  bool
	secret      secret

	links    []*link // by their numbers
	named    map[transport.Name]*link
	waiting  []*link // those with a greeting or a transfer for which there was no room
	failures []error

	slots     slots
	registry  registry
	transfers int
	spare     *transfer
	assembly  [longestInjected / 8]uint64 // a packet to inject, aligned as its head needs

	bell     *bell
	arming   bool // Arm has been called, and no poll has yet come back empty
	inVain   int  // the polls since then
	reviewed time.Time

	polls    uint
	sliceEnd time.Time
}

// Address implements transport.Transport.
func (t *Transport) Address() []byte { return slices.Concat(t.secret[:], t.endpoint.Name) }

// Connect returns a link at once, which refuses packets until the peer has answered.
func (t *Transport) Connect(peer transport.Name, address []byte) (transport.Link, error) {
	l := t.link(peer, t.engine)
	return l, l.dial(address)
}

// Poll implements transport.Transport.
func (t *Transport) Poll() (bool, error) {
	t.endSlice()
	// Slots are posted again only now, when the program has had its message.
	if len(t.slots.unposted) > 0 {
		t.fail(nil, t.slots.post(t.endpoint))
	}
	completions, failure := t.endpoint.Poll()
	for _, c := range completions {
		if s := t.slots.of(c.Context); s.link == nil {
			t.receive(s.bytes[:c.Length])
			t.slots.unposted = append(t.slots.unposted, s)
		} else {
			t.finish(s)
		}
	}
	if failure != nil {
		t.takeFailure(failure)
	}
	found := len(completions) > 0 || failure != nil
	if len(t.waiting) > 0 {
		found = t.retry() || found
	}
	if t.bell.hasTicked() {
		t.review()
	}
	t.mindBell(found)
	if len(t.failures) == 0 {
		return found, nil
	}
	err := t.failures[0]
	t.failures = t.failures[1:]
	return true, err
}

// endSlice yields before Go's time slice of 10 ms is over. If that ends during a call into C, as it nearly always would,
// the runtime's monitor takes the processor away, and then wakes fifty times on this rank's core.
func (t *Transport) endSlice() {
	if t.polls++; t.polls%16 == 0 && time.Now().After(t.sliceEnd) {
		runtime.Gosched()
		t.sliceEnd = time.Now().Add(6 * time.Millisecond)
	}
}

// finish takes the completion of an operation that was not a receive.
func (t *Transport) finish(s *slot) {
	x := s.transfer
	copy(s.copyTo, s.bytes)
	if t.slots.give(s); x != nil {
		x.parts--
		t.settle(x)
	}
}

func (t *Transport) takeFailure(f *ofi.Failure) {
	switch s := t.slots.of(f.Context); {
	case s == nil:
		t.fail(nil, f.Err)
	case s.link == nil: // a stranger's message may be too long, and a peer's leaves a gap
		t.slots.unposted = append(t.slots.unposted, s)
	default:
		t.fail(s.link, f.Err)
		t.slots.give(s)
	}
}

// fail has Poll return an error, if there is one: that of a link, which is then lost, or else of the whole endpoint.
func (t *Transport) fail(l *link, err error) {
	switch {
	case err == nil, l != nil && l.lost:
		return
	case l == nil:
		err = errclass.ProcAborted.Errorf("over %s: %w", t.Provider, err)
	case l.open:
		l.lost, err = true, &transport.PeerError{Peer: l.name, Err: errclass.ProcAborted.Errorf("over %s: %w", t.Provider, err)}
	default:
		l.lost = true
		err = &transport.PeerError{Peer: l.name, Err: errclass.ProcAborted.Errorf("%w over %s: %w", transport.ErrUnreached, t.Provider, err)}
	}
	t.failures = append(t.failures, err)
	t.engine.Wake()
}

// retry starts what has found no room before, and reports whether anything went.
func (t *Transport) retry() (moved bool) {
	t.waiting = slices.DeleteFunc(t.waiting, func(l *link) bool {
		moved = l.greet() || moved
		moved = l.startTransfers() || moved
		l.waits = !l.lost && (l.owes != noGreeting || l.first != nil)
		return !l.waits
	})
	return moved
}

// review looks after the links about once a second. They count reviews, so that a stop of this process costs only one.
func (t *Transport) review() {
	if time.Since(t.reviewed) < longestNap*9/10 {
		return
	}
	t.reviewed = time.Now()
	for _, l := range t.links {
		l.review()
	}
}

// Arm implements transport.Transport. The provider must be readied for sleep after its last poll, so Poll does the work.
func (t *Transport) Arm() { t.arming, t.inVain = true, 0 }

// mindBell follows each poll. It rings the bell of a caller that evidently does not sleep, to whom being armed is a cost.
func (t *Transport) mindBell(found bool) {
	const fewPolls = 8
	switch b := t.bell; {
	case found:
		b.stir()
		b.ring()
	case !t.arming && !b.armed.Load():
	case t.inVain == fewPolls:
		b.ring()
	case t.endpoint.TryWait():
		t.arming, t.inVain = false, t.inVain+1
		b.arm()
	default:
		t.arming = false
		b.disarm()
		t.engine.Wake()
	}
}

// Close implements transport.Transport.
func (t *Transport) Close() error {
	if t.bell != nil {
		t.bell.close()
	}
	return errors.Join(t.endpoint.Stop(), t.registry.close(), t.slots.close(t.endpoint))
}
