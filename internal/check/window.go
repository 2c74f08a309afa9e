package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Window stands in for a window. Checker.mu guards it.
type Window struct {
	*rma.Window
	*Comm // the one that the window has to itself

	lockedAll *Call
	locks     map[int]lock
	targets   []int // of a start
	origins   []int // of a post
	starter   *Call
	poster    *Call

	pending   map[int]*pending // by target
	tracked   int              // accesses in those
	asserted  Assertions       // for the next fence or post
	exposure  exposure
	phase     *phase
	completed history
}

type lock struct {
	call      *Call
	exclusive bool
}

// NewWindow takes a window that the current call has made.
func (c *Comm) NewWindow(inner *rma.Window) *Window {
	k := c.k
	w := &Window{Window: inner, Comm: c, locks: map[int]lock{}, pending: map[int]*pending{}, phase: &phase{talks: k.talks.Load()}}
	k.Made(w, "a window")
	k.mu.Lock()
	defer k.mu.Unlock()
	k.windows[w] = true
	return w
}

// Assertions are what a program promises of an epoch.
type Assertions uint8

// The assertions that can be checked.
const (
	NoPrecede Assertions = 1 << iota
	NoSucceed
	NoPut
)

func (a Assertions) String() string {
	var promises []string
	for i, promise := range [...]string{"that no epoch precedes", "that no epoch succeeds", "that no rank will write to its part"} {
		if a&(1<<i) != 0 {
			promises = append(promises, promise)
		}
	}
	return cmp.Or(strings.Join(promises, ", and "), "nothing")
}

// Assert gives the next fence or post its assertions. w may be nil.
func (w *Window) Assert(noPrecede, noPut bool) {
	if w != nil {
		w.assert(noPrecede, noPut)
	}
}

func (w *Window) assert(noPrecede, noPut bool) {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	if w.asserted = 0; noPrecede {
		w.asserted |= NoPrecede
	}
	if noPut {
		w.asserted |= NoPut
	}
}

func (w *Window) takeAssertions() Assertions {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	a := w.asserted
	w.asserted = 0
	return a
}

// Memory is the window's, and so are all other methods without a comment.
func (w *Window) Memory(rank int) ([]byte, error) {
	if rank != w.collectives.Rank() {
		w.k.shares.Store(true)
	}
	return w.Window.Memory(rank)
}

// firstPending returns an access that has not been completed, or nil.
func (w *Window) firstPending() *access {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	for _, target := range slices.Sorted(maps.Keys(w.pending)) {
		if i := slices.IndexFunc(w.pending[target].accesses, (*access).isOpen); i >= 0 {
			return w.pending[target].accesses[i]
		}
	}
	return nil
}

// expectNone reports an access that is pending, as a call comes that must not find one.
func (w *Window) expectNone(m Mistake, does string) {
	if a := w.firstPending(); a != nil {
		w.k.Report(m, w.k.Side(a.call, "accesses rank %d", w.worldRank(w.collectives, a.target)), w.k.Side(w.k.Here(), "%s", does))
	}
}

// leaveFence precedes a call that begins another kind of epoch.
func (w *Window) leaveFence() {
	w.k.mu.Lock()
	fenced := w.lockedAll == nil && len(w.locks) == 0 && w.starter == nil
	w.k.mu.Unlock()
	if fenced {
		w.expectNone(epochOpen, "begins another epoch, and no fence has completed that")
	}
}

// Fence also has each target compare the accesses that have been made to it.
func (w *Window) Fence(open bool) error {
	asserted := w.takeAssertions()
	if err := w.Closable(); err != nil {
		return err
	}
	if asserted&NoPrecede != 0 {
		w.expectNone(falseAssertion, "asserts "+NoPrecede.String())
	}
	if !open {
		asserted |= NoSucceed
	}
	x := Collective{Assertions: asserted &^ NoPut}
	x.Kind = comm.Fence
	if err := w.Agree(x); err != nil {
		return err
	}
	err := w.Window.Fence(open)
	w.complete(comm.Any, byEpoch)
	if err != nil {
		return err
	}
	ended := w.expose(open, asserted)
	return w.compareAll(ended)
}

// Closable names the call that has opened the epoch.
func (w *Window) Closable() error {
	err := w.Window.Closable()
	if err == nil {
		return nil
	} else if opener := w.opener(); opener != nil {
		w.k.Report(wrongEpoch, w.k.Side(w.k.Here(), "%v", err), w.k.Side(opener, "has opened that epoch"))
		return reported{err}
	}
	return err
}

// opener returns the call that has begun an epoch which is open, unless that is a fence.
func (w *Window) opener() *Call {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	for _, target := range slices.Sorted(maps.Keys(w.locks)) {
		return w.locks[target].call
	}
	return cmp.Or(w.lockedAll, w.starter, w.poster)
}

// Close compares what is left.
func (w *Window) Close() error {
	if err := w.Closable(); err != nil {
		return err
	}
	k := w.k
	w.expectNone(epochOpen, "frees the window, and no fence has completed that")
	w.complete(comm.Any, abandoned)
	_ = k.Accessible(datatype.Raw(w.own()), false) // which has reported it, and the window can be freed all the same
	var x Collective
	x.Kind = comm.CloseWin
	if err := w.Agree(x); err != nil {
		return err
	}
	k.mu.Lock()
	delete(k.windows, w)
	delete(k.objects, w)
	k.mu.Unlock()
	return cmp.Or(w.compareAll(exposure{}), w.Window.Close())
}

// own returns this rank's part. A dynamic window has none.
func (w *Window) own() []byte {
	if w.Flavor() == rma.Dynamic {
		return nil
	}
	part, _ := w.Window.Memory(w.collectives.Rank()) // which fails only once the window is closed
	return part
}

// audit reports an epoch that the program leaves open.
func (w *Window) audit(end *Call) {
	if opener := w.opener(); opener != nil {
		w.k.Report(wrongEpoch, w.k.Side(opener, "opens an epoch"), w.k.Side(end, "comes while that is open"))
	} else {
		w.expectNone(epochOpen, "comes, and no fence has completed that")
	}
}

// change records a change of epoch that the window has accepted, and returns err.
func (w *Window) change(err error, record func(*Call)) error {
	if err == nil {
		call := w.k.Here()
		w.k.mu.Lock()
		defer w.k.mu.Unlock()
		record(call)
	}
	return err
}

func (w *Window) Post(origins []int) error {
	if asserted := w.takeAssertions(); w.opened(&w.poster) == nil {
		w.expose(true, asserted)
	}
	w.k.talk()
	return w.change(w.Window.Post(origins), func(c *Call) { w.poster, w.origins = c, slices.Clone(origins) })
}

func (w *Window) opened(by **Call) *Call {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	return *by
}

func (w *Window) Start(targets []int) error { return w.start(targets, w.Window.Start) }

func (w *Window) StartEarly(targets []int) error { return w.start(targets, w.Window.StartEarly) }

func (w *Window) start(targets []int, inner func([]int) error) error {
	w.leaveFence()
	w.k.talk()
	return w.change(inner(targets), func(c *Call) { w.starter, w.targets = c, slices.Clone(targets) })
}

// Complete tells each target of the accesses to it.
func (w *Window) Complete() error {
	if w.opened(&w.starter) == nil {
		return w.Window.Complete()
	}
	w.k.talk()
	err := w.Window.Complete()
	w.complete(comm.Any, byEpoch)
	lists := w.take(func(r record) bool { return r.together })
	w.k.mu.Lock()
	targets := w.targets
	w.starter, w.targets = nil, nil
	w.k.mu.Unlock()
	for i := 0; i < len(targets) && !w.foreign; i++ {
		w.post(lists[targets[i]], targets[i], tagAccesses)
	}
	return err
}

// Wait compares the origins' accesses.
func (w *Window) Wait() error { return w.waited(w.Window.Wait()) }

func (w *Window) Test() (bool, error) {
	over, err := w.Window.Test()
	if over {
		err = w.waited(err)
	}
	return over, err
}

func (w *Window) waited(err error) error {
	if err != nil {
		return err
	}
	w.k.talk()
	ended := w.expose(false, 0)
	w.k.mu.Lock()
	origins := w.origins
	w.poster, w.origins = nil, nil
	w.k.mu.Unlock()
	lists := make([][]byte, len(origins))
	for i := 0; i < len(origins) && err == nil && !w.foreign; i++ {
		lists[i], err = w.receive(origins[i], tagAccesses)
	}
	w.compare(lists, ended)
	return err
}

func (w *Window) Lock(rank int, mode rma.LockMode) error {
	if rank == comm.ProcNull {
		return w.Window.Lock(rank, mode)
	}
	if w.leaveFence(); mode.Exclusive {
		w.k.talk()
	}
	return w.change(w.Window.Lock(rank, mode), func(c *Call) { w.locks[rank] = lock{c, mode.Exclusive} })
}

func (w *Window) Unlock(rank int) error {
	return w.change(w.flushed(rank, byFlush, w.Window.Unlock(rank)), func(*Call) { delete(w.locks, rank) })
}

func (w *Window) LockAll(unchecked bool) error {
	w.leaveFence()
	return w.change(w.Window.LockAll(unchecked), func(c *Call) { w.lockedAll = c })
}

func (w *Window) UnlockAll() error {
	return w.change(w.flushed(comm.Any, byFlush, w.Window.UnlockAll()), func(*Call) { w.lockedAll = nil })
}

func (w *Window) flushed(rank int, how completion, err error) error {
	if err == nil {
		w.complete(rank, how)
	}
	return err
}

func (w *Window) Flush(rank int) error { return w.flushed(rank, byFlush, w.Window.Flush(rank)) }

func (w *Window) FlushAll() error { return w.flushed(comm.Any, byFlush, w.Window.FlushAll()) }

func (w *Window) FlushLocal(rank int) error {
	return w.flushed(rank, locally, w.Window.FlushLocal(rank))
}

func (w *Window) FlushLocalAll() error { return w.flushed(comm.Any, locally, w.Window.FlushLocalAll()) }

func (w *Window) Sync() error {
	w.k.talk()
	return w.Window.Sync()
}
