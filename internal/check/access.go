package check

import (
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file is the origin's side of the accesses to a window.

// effect is what an access does to its target.
type effect struct {
	writes, atomic bool
	summed         bool // sum is that of what a put stores, in the order of the target's memory
	basic          datatype.Basic
	sum            uint32
}

// conflict reports whether two accesses to common bytes may not be made at once. same says that they cover the same.
func (e effect) conflict(f effect, same bool) (Mistake, bool) {
	switch {
	case !e.writes && !f.writes:
		return Mistake{}, false
	case e.atomic && f.atomic:
		return accessesConflict, e.basic != f.basic
	case same && e.summed && f.summed && e.sum == f.sum:
		return equalPuts, true
	}
	return accessesConflict, true
}

func (e effect) describe(bytes span, target int) string {
	verb := "reads"
	if e.atomic && e.writes {
		verb = fmt.Sprintf("updates, as %v,", e.basic)
	} else if e.writes {
		verb = "writes"
	}
	return fmt.Sprintf("%s bytes %d to %d of rank %d's part", verb, bytes.lo, bytes.hi-1, target)
}

// access is one that this rank has made.
type access struct {
	effect
	call      *Call
	target    int
	where     area
	fetches   bool // it is complete once its result is
	loans     []*loan
	node      *spanNode[*access] // nil once it is complete at its target
	phase     *phase
	alone     bool // the lock is exclusive
	requested bool // a request stands for it
}

func (a *access) isOpen() bool { return a.node != nil }

// pending is the accesses to one target since the last were completed.
type pending struct {
	accesses []*access
	settled  int // how many of those are locally complete
	open     spanSet[*access]
}

// maxTracked bounds the memory for an epoch. Its further accesses are not compared.
const maxTracked = 1 << 14

// transfer is an access as it is asked for.
type transfer struct {
	effect
	target, displacement int
	place                datatype.Buffer // the target's side, without an address
	offset               int             // of that from the displacement
	src, compared, dst   datatype.Buffer // those that it does not have are empty
	lendsSrc, lendsDst   bool            // the buffer stays in use after the call
	done                 bool            // the access is complete when the call returns
}

func placed(p rma.Place) transfer {
	f, _ := p.Type.Footprint(p.Count) // the window refuses what has none
	t := transfer{target: p.Rank, displacement: p.Displacement, lendsSrc: true, lendsDst: true}
	t.place = datatype.Buffer{Size: f.Size, Layout: f.Layout, Element: p.Type.Element()}
	if t.basic = t.place.Element.Basic(); f.Layout == nil {
		t.offset = f.Lo
	}
	return t
}

// access checks a transfer, and has it done.
func (w *Window) access(t transfer, do func() error) error {
	if uint(t.target) >= uint(w.Size()) {
		return do()
	}
	k, call := w.k, w.k.Here()
	for i, b := range [...]datatype.Buffer{t.src, t.compared, t.dst} {
		if err := k.Accessible(b, i == 2); err != nil {
			return err
		}
	}
	if t.dst.Size == 0 {
		t.place.Size = min(t.place.Size, t.src.Size)
	} else {
		t.dst.Size = min(t.dst.Size, t.place.Size)
	}
	loans := []*loan{{call: call, buf: t.src}, {call: call, buf: t.compared}, {call: call, buf: t.dst, writes: true}}
	k.lend(loans...)
	err := do()
	if err == nil && t.dst.Size > 0 {
		err = w.Window.FlushLocal(t.target) // from then on, only the program can change the result
	}
	if err != nil || t.place.Size == 0 {
		k.end(nil, loans...)
		return err
	}
	w.compareTypes(call, &t)
	if !t.lendsSrc {
		k.end(nil, loans[:2]...)
	}
	if !t.lendsDst {
		k.end(nil, loans[2])
	}
	if !w.record(call, &t, loans) {
		k.end(nil, loans...)
	}
	return nil
}

func (w *Window) compareTypes(call *Call, t *transfer) {
	for _, b := range [...]datatype.Buffer{t.src, t.dst} {
		if ours, theirs := whole(b), t.place.Signature(0, b.Size); ours.Compare(theirs) != datatype.Alike {
			m := typesDiffer
			if ours.Compare(theirs) == datatype.AsBytes {
				m = bytesAndTypes
			}
			w.k.Report(m, w.k.Side(call, "has %s at the origin, and %s at the target", items(ours, call.Gives), items(theirs, call.Takes)))
		}
	}
}

// record compares an access with this rank's others, and reports whether it has kept it.
func (w *Window) record(call *Call, t *transfer, loans []*loan) bool {
	k := w.k
	_, unit := w.Shape(t.target)
	a := &access{effect: t.effect, call: call, target: t.target, fetches: t.dst.Size > 0, loans: loans}
	a.where = area{t.displacement*unit + t.offset, t.place.Size, t.place.Layout}
	k.mu.Lock()
	defer k.mu.Unlock()
	if a.fetches && a.atomic || a.writes && w.phase.flushed {
		k.talk()
	}
	if w.tracked >= maxTracked {
		w.completed.partial = true
		return false
	}
	if _, overlap := k.shapes.common(areaOf(t.src), areaOf(t.dst)); overlap {
		k.Report(aliased, k.Side(call, "has its operand where its result goes"))
	}
	if a.writes && k.shapes.hasTwice(a.where) {
		k.Report(writtenTwice, k.Side(call, "would write some bytes of its target more than once"))
	}
	for _, l := range loans {
		if l.node != nil {
			l.watch(l.buf.Size)
		}
	}
	if a.summed = a.writes && !a.atomic && a.where.ascends(); a.summed {
		a.sum = checksum(t.src, t.src.Size)
	}
	p := w.pending[a.target]
	if p == nil {
		p = new(pending)
		w.pending[a.target] = p
	}
	for _, b := range p.open.meeting(a.where.bounds()) {
		if m, conflicts := a.conflict(b.effect, a.where == b.where); !conflicts {
			continue
		} else if bytes, overlap := k.shapes.common(a.where, b.where); overlap {
			target := w.worldRank(w.collectives, a.target)
			k.Report(m, k.Side(call, "%s", a.describe(bytes, target)),
				k.Side(b.call, "%s, and has not been completed", b.describe(bytes, target)))
		}
	}
	a.phase, a.alone, a.node = w.phase, w.locks[a.target].exclusive, p.open.add(a.where.bounds(), a)
	p.accesses, w.tracked = append(p.accesses, a), w.tracked+1
	if t.done {
		w.retire(p, a, byFlush)
	}
	return true
}

// completion is how accesses come to their end.
type completion uint8

const (
	locally completion = iota // at the origin
	byFlush                   // or by an unlock
	byEpoch                   // by a fence or a complete
	abandoned
)

// retire notes that an access is complete at its target. Checker.mu is held.
func (w *Window) retire(p *pending, a *access, how completion) {
	if a.node != nil {
		p.open.remove(a.node)
		a.node, w.phase.flushed = nil, w.phase.flushed || how != byEpoch
		w.completed.add(a, w.k.shapes.of(a.where).runs, how == byEpoch)
	}
}

// complete ends the accesses to a target, or with comm.Any to all.
func (w *Window) complete(target int, how completion) {
	var loans []*loan
	settle := func(target int, p *pending) {
		for _, a := range p.accesses[p.settled:] {
			if loans = append(loans, a.loans...); a.fetches && how == locally {
				w.retire(p, a, how)
			}
		}
		if p.settled = len(p.accesses); how != locally {
			for _, a := range p.accesses {
				w.retire(p, a, how)
			}
			w.tracked -= len(p.accesses)
			delete(w.pending, target)
		}
	}
	w.k.mu.Lock()
	if target == comm.Any {
		for target, p := range w.pending {
			settle(target, p)
		}
	} else if p := w.pending[target]; p != nil {
		settle(target, p)
	}
	// The loans end before the lock is released: another thread's flush that finds nothing pending returns at once,
	// and that thread may then use its buffers again.
	changed := w.k.giveBack(how != abandoned, loans)
	w.k.mu.Unlock()
	w.k.reportChanged(w.k.Here, changed)
}

// Request has the request complete the access that the current call has made.
func (w *Window) Request(rank int) (comm.Request, error) {
	r, err := w.Window.Request(rank)
	if err != nil {
		return r, err
	}
	k := w.k
	o := &operation{call: k.Here(), what: func() string { return "an access to a window" }}
	k.mu.Lock()
	if p := w.pending[rank]; p != nil {
		for _, a := range slices.Backward(p.accesses[p.settled:]) {
			if a.call == o.call && !a.requested {
				if o.loans, a.requested = a.loans, true; a.fetches {
					o.then = func() { w.retire(p, a, locally) }
				}
				break
			}
		}
	}
	k.mu.Unlock()
	return k.track(r, o), nil
}

func (w *Window) Write(src datatype.Buffer, p rma.Place) error {
	t := placed(p)
	t.src, t.writes = src, true
	return w.access(t, func() error { return w.Window.Write(src, p) })
}

func (w *Window) Read(dst datatype.Buffer, p rma.Place) error {
	t := placed(p)
	t.dst = dst
	return w.access(t, func() error { return w.Window.Read(dst, p) })
}

func (w *Window) Accumulate(src datatype.Buffer, p rma.Place, op datatype.Op) error {
	t := placed(p)
	t.src, t.writes, t.atomic = src, true, true
	return w.access(t, func() error { return w.Window.Accumulate(src, p, op) })
}

func (w *Window) Fetch(result, src datatype.Buffer, p rma.Place, op datatype.Op) error {
	t := placed(p)
	if t.dst, t.atomic = result, true; op != datatype.NoOp {
		t.src, t.writes = src, true
	}
	return w.access(t, func() error { return w.Window.Fetch(result, src, p, op) })
}

func (w *Window) CompareAndSwap(result, src, expected []byte, p rma.Place) error {
	t := placed(p)
	t.dst, t.src, t.compared, t.writes, t.atomic = datatype.Raw(result), datatype.Raw(src), datatype.Raw(expected), true, true
	t.dst.Element, t.src.Element = t.place.Element, t.place.Element
	return w.access(t, func() error { return w.Window.CompareAndSwap(result, src, expected, p) })
}

// plain returns an access of Go's, to n bytes.
func plain(rank, displacement, n int) transfer {
	t := transfer{target: rank, displacement: displacement, place: datatype.Raw(nil)}
	t.place.Size = n
	return t
}

func (w *Window) Put(src []byte, rank, displacement int) error {
	t := plain(rank, displacement, len(src))
	t.src, t.writes = datatype.Raw(src), true
	return w.access(t, func() error { return w.Window.Put(src, rank, displacement) })
}

func (w *Window) Get(dst []byte, rank, displacement int) error {
	t := plain(rank, displacement, len(dst))
	t.dst, t.lendsDst = datatype.Raw(dst), true
	return w.access(t, func() error { return w.Window.Get(dst, rank, displacement) })
}

func (w *Window) Update(old, src []byte, rank, displacement int, o rma.Operation) error {
	t := plain(rank, displacement, len(src))
	if o.Op == rma.Swap {
		t.place.Size = len(old)
	}
	t.src, t.dst, t.done = datatype.Raw(src[:t.place.Size]), datatype.Raw(old), len(old) > 0
	t.writes, t.atomic, t.basic = o.Op != datatype.NoOp, true, o.Element.Basic()
	return w.access(t, func() error { return w.Window.Update(old, src, rank, displacement, o) })
}
