package coll

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// checkedCalls is how many of a communicator's collectives of each sort wait for a neighbour even if they
// only send, so that the call itself reports a mismatch. Most show the first time through a program.
const checkedCalls = 64

// Runner runs the collectives of a communicator, in the order of the calls.
type Runner struct {
	context   *comm.Context
	hierarchy *Hierarchy
	areas     *Areas
	misused   atomic.Bool // two calls have overlapped
	closed    atomic.Bool
	recovered atomic.Uint32 // the number of the latest call that works when the context is revoked

	kept bool // mu is held, but no call is in progress; the engine's lock guards this

	mu       sync.Mutex    // held for a call, and guards the rest
	number   uint32        // of the latest blocking call
	started  uint64        // how many others there have been
	bcast    uint32        // of the latest QuickBcast
	others   uint16        // for a blocking call's signature
	blocking uint64        // how many calls were blocking ones
	area     *area         // only blocking calls use it, since its steps have one order
	first    bool          // it is the world's, and has yet to try for a shared area
	allInC   bool          // this host's ranks have fronts, which can repeat messages but not most steps in an area
	crowded  bool          // they outnumber the CPUs
	running  bool          // it stays set if an op panics
	value    [2]complex128 // room for a short value, aligned for any
}

// NewRunner returns the runner for c, which must have only one.
func NewRunner(c *comm.Context, h *Hierarchy, b *Areas) *Runner {
	r := &Runner{context: c, hierarchy: h, areas: b, first: c == c.Engine().World()}
	r.others = r.asOthers(0)
	return r
}

// tryLock takes mu unless a call is in progress.
func (r *Runner) tryLock() bool { return r.mu.TryLock() || r.takeKept() }

// lock takes mu, and waits for any call in progress. The runner must be closed or the context revoked, or else
// that call might keep mu for the next.
func (r *Runner) lock() {
	if !r.takeKept() {
		r.mu.Lock()
	}
}

func (r *Runner) takeKept() (kept bool) {
	r.context.Engine().Exclusively(func() { kept, r.kept = r.kept, false })
	return kept
}

// asOthers turns a count of calls into a Signature's Others.
func (r *Runner) asOthers(count uint32) uint16 {
	if r.context.Engine().LooseOrder() {
		return 0
	}
	return uint16(count%math.MaxUint16 + 1)
}

// Close makes later calls fail, and gives back the shared memory. It does not wait for a call
// that another goroutine is in, which keeps that memory and the context until it returns.
func (r *Runner) Close() error {
	r.closed.Store(true)
	if r.areas.retry(r) {
		defer r.mu.Unlock()
		return r.dropArea()
	}
	r.context.Hold()
	go func() { // rather than a test at the end of every call
		defer r.context.Release()
		_ = r.Stop() // Close has returned, so there is nobody to tell
	}()
	return nil
}

// Stop is Close that waits for a call in progress.
func (r *Runner) Stop() error {
	r.closed.Store(true)
	r.lock()
	defer r.mu.Unlock()
	return r.dropArea()
}

// Revoked follows the revoking of the context. It retires the area once any call has returned, which
// ends the waits of the host's other ranks at a point where none is copying to another's buffers.
func (r *Runner) Revoked() {
	r.lock()
	defer r.mu.Unlock()
	_ = r.dropArea() // no call is there to be told that the memory would not unmap
}

var (
	errClosed     = errclass.CommFreed.Errorf("the communicator has been closed")
	errConcurrent = errclass.NotSame.Errorf("two goroutines or threads have been in this communicator's " +
		"collectives at once, so the ranks may have paired their calls wrongly; " +
		"call collectives one at a time, or give each of them a duplicate of the communicator")
)

// begin takes the communicator's turn, and gives a call its place in the order. If it returns nil, end must follow.
func (r *Runner) begin(s *comm.Signature) error {
	if !r.mu.TryLock() && !r.areas.retry(r) {
		if r.closed.Load() {
			return errClosed
		} else if r.context.Revoked() {
			return comm.ErrRevoked
		}
		r.misused.Store(true)
		return errConcurrent
	}
	err := r.context.Engine().Err()
	if r.closed.Load() && err == nil {
		err = errClosed
	} else if err == nil && r.context.Revoked() {
		err = comm.ErrRevoked
	}
	if err != nil || r.misused.Load() {
		return r.end(err)
	}
	if r.number == 0 {
		r.hierarchy.find(r.context)
	}
	if s.Kind&comm.Nonblocking == 0 {
		r.number++
		s.Number, s.Others = r.number, r.others
	} else {
		r.started++
		s.Number, s.Others, r.others = uint32(r.started), r.asOthers(r.number), r.asOthers(uint32(r.started))
	}
	return nil
}

func (r *Runner) end(err error) error {
	if r.running { // the peers are left in the middle of the call, and may be copying to this rank's buffers
		r.running = false
		r.context.Engine().Fail(comm.ErrOpPanicked)
	}
	r.mu.Unlock()
	if err == nil && r.misused.Load() {
		return errConcurrent
	}
	return err
}

func (r *Runner) execution(c *Call) *execution {
	c.Hierarchy, c.runner, c.rank, c.size = r.hierarchy, r, r.context.Rank(), r.context.Size()
	return (*execution)(c)
}

// Run runs a blocking collective.
func (r *Runner) Run(c *Call) (err error) {
	if err := r.begin(&c.Signature); err != nil {
		return err
	}
	defer func() { err = r.end(err) }()
	return r.run(c)
}

// RunOn is Run, in place on a copy of a value, which it then updates. The value can so stay on its caller's stack.
func (r *Runner) RunOn(c *Call, value []byte) (err error) {
	if err := r.begin(&c.Signature); err != nil {
		return err
	}
	defer func() { err = r.end(err) }()
	room := datatype.BytesOf(r.value[:])
	if len(value) > len(room) {
		s := r.context.NewSchedule(&c.Signature, &c.Reduction)
		defer s.Free()
		room = s.Scratch(len(value))
	}
	c.Dst = datatype.Raw(room[:copy(room, value)])
	c.Src = c.Dst
	if err = r.run(c); err == nil {
		copy(value, room)
	}
	return err
}

func (r *Runner) run(c *Call) (err error) {
	r.blocking++
	r.running = true
	if r.hierarchy.shared && r.wantsArea(c) {
		err = r.provideArea(c)
	}
	if err == nil {
		err = r.execute(c)
	}
	r.running = false
	if c.Kind == comm.Finalize {
		return err // which must end alike on all ranks, and has its own way to find strays
	}
	return r.conclude(c.Number, err)
}

// conclude returns the result of a blocking call, which may be an earlier one's mismatch.
func (r *Runner) conclude(number uint32, err error) error {
	switch {
	case err != nil:
		r.context.Excuse(number)
		return err
	case r.misused.Load():
		return errConcurrent
	}
	return r.context.Strays(number)
}

func (r *Runner) execute(c *Call) error {
	x := r.execution(c)
	x.area, x.settled = r.area, r.blocking > checkedCalls
	if x.streams() {
		x.area = nil
	} else if x.area != nil {
		x.area.signature.Set(&c.Signature)
	}
	x.record()
	if x.steps != nil {
		if x.err == nil {
			x.err = x.steps.Run()
		}
		x.steps.Free()
	}
	return x.err
}

// Prepare takes a nonblocking or persistent collective's place in the order, and returns its schedule for the
// caller to start. It goes by messages, which carry its number, so it waits for no other.
func (r *Runner) Prepare(c *Call, persistent bool) (*comm.Schedule, error) {
	x := r.execution(c)
	if c.Kind |= comm.Nonblocking; c.Kind.Recovers() {
		r.hierarchy.find(r.context)
		c.Number = r.recovered.Add(1)
		x.record()
		return x.schedule(), nil
	}
	if err := r.begin(&c.Signature); err != nil {
		return nil, err
	}
	switch s := x.schedule(); {
	case !x.mayRunAhead():
	case persistent: // every run is the same call, so one check does for all
		all := x.all()
		agree(&all)
		s.EndPrelude()
		x.settled = true
	case r.started > checkedCalls:
		s.Stream()
		x.settled = true
	}
	x.record()
	if err := r.end(nil); err != nil {
		x.steps.Free()
		return nil, err
	}
	return x.steps, nil
}

// AllgatherAmong is an allgather of equal parts, in place, among some of c's ranks, of which own is this one.
// It is outside the order of c's collectives: the signature's Number keeps it apart from others.
func AllgatherAmong(c *comm.Context, s *comm.Signature, ranks []int32, own int, buf []byte) error {
	t := team{c.NewSchedule(s, new(datatype.Reduction)), &ranks, own, len(ranks)}
	defer t.Free()
	parts := equalParts(len(buf)/t.size, t.size)
	allgather(&t, buf, &parts)
	return cmp.Or(c.Engine().Err(), t.Run())
}
