package comm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	// longStep is the length from which a copy or a reduction would hold the lock for too long.
	longStep = 256 << 10
	// CopySlice is how much a schedule copies between two polls, while it has messages under way.
	CopySlice = 32 << 10
	// mostSliced takes about as long as a round trip. The rest goes at once, without the lock.
	mostSliced = 1 << 20
)

// Run carries out the steps so far, and waits for them. More may then be recorded. Only the caller
// advances the schedule, so an op of the program's runs, and panics, on the goroutine that passed it.
func (s *Schedule) Run() error {
	if len(s.Steps) == 0 {
		return nil
	}
	e := s.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.reset(true)
	for e.advance(s, true); !s.finished; e.advance(s, true) {
		s.request = s.newRequest()
		_, _ = e.await(s.request) // which only wakes the caller; errors are in s.err
	}
	s.clear()
	return s.err
}

// Start starts the schedule, which the engine owns until the request is complete.
func (s *Schedule) Start() Request {
	e := s.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.config.OwnThreads {
		s.mode = datatype.CurrentMode()
	}
	return s.startAt(0)
}

func (s *Schedule) startAt(step int32) Request {
	c := s.context
	s.reset(false)
	s.next, s.request = step, s.newRequest()
	r := s.request.request()
	c.holds++
	c.schedules++
	if c.schedules > spareSchedules && s.script == nil && cap(s.Steps) > len(s.Steps) {
		s.Steps = slices.Clone(s.Steps) // with so many pending, their memory counts
	}
	c.engine.advance(s, true)
	return r
}

func (s *Schedule) reset(blocking bool) {
	s.blocking, s.counted, s.finished, s.next, s.err = blocking, blocking || s.streams, false, 0, nil
	if s.context.refuses(uint32(s.plane)) {
		s.err = ErrRevoked
	}
}

func (s *Schedule) newRequest() *op {
	o := s.context.engine.newOp(running)
	o.context, o.kind, o.schedule, o.entry.Key.Source = s.context, stall.Inside, s, Any
	return o
}

// advance takes s as far as it can go. program says whether this is a call of the program's.
// After an error it moves no more data, but still waits for what uses the program's buffers.
func (e *Engine) advance(s *Schedule, program bool) {
	for ; int(s.next) < len(s.Steps) && s.err == nil && e.err == nil; s.next++ {
		step := &s.Steps[s.next]
		if step.Waits && s.inFlight > 0 {
			break
		}
		switch {
		case step.Kind == StepSend:
			e.startSend(s, step)
		case step.Kind == StepRecv:
			e.startRecv(s, step)
		case step.Kind == StepCopy && s.inFlight > 0 && step.size > CopySlice:
			e.copyMeanwhile(s, step)
		case step.Kind == StepCopy && step.size < longStep:
			copyShort(step.Dst(), step.Src())
		case step.Kind == StepCombine && step.size < longStep && !s.userOp:
			s.combine(step)
		case step.Kind == StepCombine && s.inCaller && !program:
			e.leaveForCaller(s)
			return
		default:
			e.runUnlocked(s, step)
		}
	}
	if s.err != nil && !s.context.refuses(uint32(s.plane)) { // of that, all peers hear anyway
		e.passOnFailure(s)
	}
	if s.inFlight > 0 {
		s.parked = true
	} else {
		e.finish(s)
	}
}

// copyMeanwhile polls between the slices of a copy, so that peers have their answers, and work, while it goes on.
func (e *Engine) copyMeanwhile(s *Schedule, step *Step) {
	rest := *step
	for ; rest.size > CopySlice && s.inFlight > 0 && step.size-rest.size < mostSliced; rest.skip(CopySlice) {
		datatype.Copy(rest.Dst(), rest.Src()[:CopySlice])
		e.pollAside()
	}
	if rest.size < longStep {
		datatype.Copy(rest.Dst(), rest.Src())
	} else {
		e.runUnlocked(s, &rest)
	}
}

func (s *Schedule) combine(step *Step) {
	if s.blocking || !s.context.engine.config.OwnThreads {
		s.kernel(step.Dst(), step.Src())
	} else {
		s.mode.Apply(s.kernel, step.Dst(), step.Src())
	}
}

// passOnFailure sends word in place of the data that s still owes, so that no peer is left waiting for that.
func (e *Engine) passOnFailure(s *Schedule) {
	v, signature := s.envelope, decodeSignature(s.signature[:], s.element, s.tag)
	signature.Op |= hasFailed
	signature.encode(&v.signature)
	for ; int(s.next) < len(s.Steps) && e.err == nil; s.next++ {
		if step := &s.Steps[s.next]; step.Kind == StepSend {
			if o, _ := s.context.sendSigned(&v, nil, int(step.Peer), nil); o != nil {
				e.free(o)
			}
		}
	}
}

func (e *Engine) startSend(s *Schedule, step *Step) {
	switch o, postponed := s.context.sendSigned(&s.envelope, step.Src(), int(step.Peer), s); {
	case postponed:
		s.inFlight++
	case o == nil:
	case o.state == done:
		_, s.err = e.collect(o) // the engine has failed, or the context is revoked
	default:
		o.schedule = s
		s.inFlight++
	}
}

func (e *Engine) startRecv(s *Schedule, step *Step) {
	if !s.quickStep(step) {
		s.inFlight++
		s.context.receiveSigned(&s.envelope, step.Dst(), int(step.Peer), s)
	}
}

// ErrOpPanicked stops the engine of a rank that has left a collective half done.
var ErrOpPanicked = errclass.Other.Errorf("an op has panicked")

// runUnlocked does a step that is long, or is the program's code and may itself call the library.
func (e *Engine) runUnlocked(s *Schedule, step *Step) {
	pollers, err := max(e.pollers, 0), ErrOpPanicked
	e.pollers -= pollers // this goroutine may be the one, and it has stopped polling
	e.computing++
	if e.asleep+e.selected > 0 {
		e.wake()
	}
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		e.pollers += pollers
		e.computing--
		if s.err = cmp.Or(s.err, err); err == ErrOpPanicked { //nolint:errorlint // it is this very value
			e.fail(err)
			e.finish(s)
		}
	}()
	switch step.Kind {
	case StepCopy:
		datatype.Copy(step.Dst(), step.Src())
	case StepCombine:
		s.combine(step)
	default:
		err = (*s.calls)[step.Peer]()
		return
	}
	err = nil
}

// leaveForCaller puts off s until the program is in a call, and wakes one that sleeps.
func (e *Engine) leaveForCaller(s *Schedule) {
	e.forCaller.push(s)
	e.needsCaller.Store(true)
	for _, w := range e.waiters {
		if w.asleep && w.program {
			e.signal(w)
			return
		}
	}
}

// RunOps runs the program's ops that wait for a call. It is for calls that need no progress of their own.
func (e *Engine) RunOps() {
	if e.needsCaller.Load() {
		e.Poll()
	}
}

// stepDone takes the result of one of s's sends or receives.
func (e *Engine) stepDone(s *Schedule, err error) {
	if err != nil && s.err == nil {
		s.err = err
	}
	s.inFlight--
	if s.inFlight > 0 || !s.parked {
		return
	}
	s.parked = false
	if s.blocking {
		e.answerRequest(s, nil)
	} else {
		e.ready.push(s)
	}
}

func (e *Engine) answerRequest(s *Schedule, err error) {
	o := s.request
	s.request, o.schedule, o.err = nil, nil, err
	e.complete(o)
}

// runSchedules advances those that can go on, and reports whether there were any.
func (e *Engine) runSchedules(program bool) (ran bool) {
	for ; ; ran = true {
		switch {
		case e.ready.first != nil:
			e.advance(e.ready.pop(), program)
		case e.forCaller.first != nil && program:
			s := e.forCaller.pop()
			e.needsCaller.Store(e.forCaller.first != nil)
			e.advance(s, program)
		default:
			return ran
		}
	}
}

func (e *Engine) finish(s *Schedule) {
	c := s.context
	if s.err == nil && int(s.next) < len(s.Steps) {
		s.err = e.err
	}
	s.finished = true
	if s.err != nil && uint32(s.plane) == collectives {
		c.excuse(uint32(s.tag))
	} else if s.err != nil && uint32(s.plane) == nonblocking {
		e.mismatched = true
	}
	if s.blocking {
		return
	}
	e.answerRequest(s, s.err)
	c.schedules--
	c.release()
	switch {
	case s.script != nil:
		s.script.Busy = false
	case !s.isPersistent():
		e.spare.put(s)
	case s.err == nil:
		s.Steps, s.prelude = s.Steps[s.prelude:], 0
	}
}

type scheduleQueue struct{ first, last *Schedule }

func (q *scheduleQueue) push(s *Schedule) {
	if q.first == nil {
		q.first = s
	} else {
		q.last.queued = s
	}
	q.last = s
}

func (q *scheduleQueue) pop() *Schedule {
	s := q.first
	q.first, s.queued = s.queued, nil
	return s
}
