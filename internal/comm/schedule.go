package comm

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// StepKind is what a step does.
type StepKind uint8

// The kinds of step.
const (
	StepSend    StepKind = iota // starts to send Src to Peer
	StepRecv                    // starts to fill Dst from Peer, exactly
	StepCopy                    // from Src to Dst
	StepCombine                 // Dst = Dst op Src
	stepCall                    // the function with the index Peer
)

// Step is one thing that a collective does. It is small, since a program may have thousands pending.
type Step struct {
	dst, src unsafe.Pointer
	size     int
	Peer     int32
	Kind     StepKind
	Waits    bool // it starts only when all earlier sends and receives are complete
}

// Dst returns the memory that the step writes.
func (s *Step) Dst() []byte { return unsafe.Slice((*byte)(s.dst), s.size) }

// Src returns the memory that the step only reads.
func (s *Step) Src() []byte { return unsafe.Slice((*byte)(s.src), s.size) }

func (s *Step) skip(n int) {
	s.dst, s.src, s.size = unsafe.Add(s.dst, n), unsafe.Add(s.src, n), s.size-n
}

// Schedule is one rank's part in a collective, as a list of steps. An algorithm records it,
// and the engine's progress carries it out: to the end for a blocking call, whenever it can for a
// nonblocking one, and again and again for a persistent one. Messages between two ranks meet
// their receives in order. The zero value can record.
type Schedule struct {
	Steps  []Step
	calls  *[]func() error // nil for most
	kernel datatype.Kernel

	scratch []byte
	used    int
	blocks  *blocks // nil unless it needs more than largeScratch

	context *Context
	envelope
	waits    bool // for the next step to be recorded
	userOp   bool
	inCaller bool // see datatype.Reduction
	streams  bool
	prelude  uint8   // steps that only the first run has
	script   *Script // which keeps it from run to run

	// While it runs, Engine.mu guards these.
	blocking bool
	parked   bool // it goes on when inFlight falls to 0
	finished bool
	next     int32
	inFlight int32
	mode     datatype.FloatMode // of the thread that has started it
	err      error
	request  *op
	queued   *Schedule // the next in a queue
}

// NewSchedule returns an empty schedule for a collective of c.
func (c *Context) NewSchedule(signature *Signature, reduction *datatype.Reduction) *Schedule {
	return c.setUp(c.engine.spare.get(), signature, reduction)
}

// NewLastingSchedule is NewSchedule for one that will not be freed, and so must take no spare one's memory.
func (c *Context) NewLastingSchedule(signature *Signature, reduction *datatype.Reduction) *Schedule {
	return c.setUp(new(Schedule), signature, reduction)
}

func (c *Context) setUp(s *Schedule, signature *Signature, reduction *datatype.Reduction) *Schedule {
	s.context, s.kernel, s.userOp, s.inCaller = c, reduction.Kernel, !reduction.Op.Predefined(), reduction.InCaller
	s.seal(signature)
	return s
}

// MakePersistent lets the schedule start any number of times, in any order among the
// context's other collectives. It keeps the context open until Free.
func (s *Schedule) MakePersistent() {
	s.plane = uint8(persistent)
	s.context.Hold()
}

// EndPrelude leaves the steps so far out of a persistent schedule, once it has run without an error.
func (s *Schedule) EndPrelude() { s.prelude = uint8(len(s.Steps)) }

// Stream says that some rank only sends, and does not hear whether the others have made the same call. See Strays.
func (s *Schedule) Stream() { s.streams = true }

func (s *Schedule) isPersistent() bool { return uint32(s.plane) == persistent }

func (s *Schedule) add(kind StepKind, dst, src []byte, size, peer int) {
	s.Steps = append(s.Steps, Step{})
	step := &s.Steps[len(s.Steps)-1] // filled in place, which saves a copy that would stall
	step.dst, step.src = unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src))
	step.size, step.Peer, step.Kind, step.Waits, s.waits = size, int32(peer), kind, s.waits, false
}

// Send starts to send src, which must stay as it is until the next Wait.
func (s *Schedule) Send(src []byte, to int) { s.add(StepSend, nil, src, len(src), to) }

// Recv starts to fill dst.
func (s *Schedule) Recv(dst []byte, from int) { s.add(StepRecv, dst, nil, len(dst), from) }

// Wait holds up the later steps until all sends and receives so far are complete.
func (s *Schedule) Wait() { s.waits = true }

// Copy is like the built-in, but leaves memory that is in place unwritten: the program may be reading it. While
// messages are under way, the two must not overlap otherwise.
func (s *Schedule) Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	if n > 0 && &dst[0] != &src[0] {
		s.add(StepCopy, dst, src, n, 0)
	}
	return n
}

// Combine applies the reduction to dst and the start of src.
func (s *Schedule) Combine(dst, src []byte) {
	if len(dst) > 0 {
		s.add(StepCombine, dst, src[:len(dst)], len(dst), 0)
	}
}

// Call runs f once all earlier steps are complete, on any goroutine and without the engine's lock.
func (s *Schedule) Call(f func() error) {
	s.Wait()
	if s.calls == nil {
		s.calls = new([]func() error)
	}
	s.add(stepCall, nil, nil, 0, len(*s.calls))
	*s.calls = append(*s.calls, f)
}

// Scratch returns n bytes, aligned for any element, that last until the schedule is freed.
func (s *Schedule) Scratch(n int) []byte {
	start, end := s.used, s.used+(n+15)&^15
	if end > len(s.scratch) {
		if end > largeScratch {
			return s.block(n)
		}
		// What has been given out stays where it is. Next time it all fits.
		s.scratch = datatype.Aligned(min(max(end, 2*len(s.scratch)), largeScratch))
	}
	s.used = end
	return s.scratch[start:][:n:n]
}

// Free gives back a schedule that is not running. One that Start has finished is freed already, unless it is
// persistent.
func (s *Schedule) Free() {
	if s.isPersistent() {
		s.context.Release()
	}
	s.context.engine.spare.put(s)
}

func (s *Schedule) clear() {
	for i := range s.Steps {
		s.Steps[i].dst, s.Steps[i].src = nil, nil
	}
	s.Steps, s.calls, s.waits = s.Steps[:0], nil, false
}

const spareSchedules = 16

// largeScratch is the most that a spare schedule keeps from the collector.
const largeScratch = 1 << 20

// schedulePool keeps a few schedules and their memory for all of a rank's communicators,
// so that an idle one holds none and a warm collective allocates nothing.
type schedulePool struct {
	spare [spareSchedules]atomic.Pointer[Schedule]
	large sync.Pool // of *blocks
}

func (p *schedulePool) get() *Schedule {
	for i := range p.spare {
		if s := p.spare[i].Load(); s != nil && p.spare[i].CompareAndSwap(s, nil) {
			return s
		}
	}
	return new(Schedule)
}

func (p *schedulePool) put(s *Schedule) {
	s.clear()
	s.used, s.context, s.kernel, s.streams, s.prelude = 0, nil, nil, false, 0
	if s.blocks != nil {
		s.blocks.used = 0
		p.large.Put(s.blocks)
		s.blocks = nil
	}
	for i := range p.spare {
		if p.spare[i].Load() == nil && p.spare[i].CompareAndSwap(nil, s) {
			return
		}
	}
}

// blocks is scratch memory with an allocation for each piece, so that one more piece costs only its own
// length. The same collective asks for the same pieces in the same order, and so finds them all again.
type blocks struct {
	all  [][]byte
	used int
}

func (s *Schedule) block(n int) []byte {
	if s.blocks == nil && s.context != nil {
		s.blocks, _ = s.context.engine.spare.large.Get().(*blocks)
	}
	if s.blocks == nil {
		s.blocks = new(blocks)
	}
	b := s.blocks
	if b.used == len(b.all) {
		b.all = append(b.all, nil)
	}
	if len(b.all[b.used]) < n {
		b.all[b.used] = datatype.Aligned(n)
	}
	b.used++
	return b.all[b.used-1][:n:n]
}
