package check

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// loan is a buffer that the program has lent to an operation. Checker.mu guards it.
type loan struct {
	call   *Call
	buf    datatype.Buffer
	writes bool
	began  int
	node   *spanNode[*loan] // nil once it has ended

	// A receive may have far more room than it needs. What it overlaps is known once its message has come.
	unsure bool
	doubts []*loan
	shared bool // another operation may have some of it, so that a change is no news

	watched int // how many bytes sum covers
	sum     uint32
	changed bool
}

// ledger is the loans that have not ended.
type ledger struct{ read, written spanSet[*loan] }

func (d *ledger) of(l *loan) *spanSet[*loan] {
	if l.writes {
		return &d.written
	}
	return &d.read
}

// lend begins the loans of one call, and reports those that overlap another call's.
func (k *Checker) lend(loans ...*loan) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, l := range loans {
		k.made++
		l.began = k.made
		where := areaOf(l.buf).bounds()
		others := k.lent.written.meeting(where)
		if l.writes {
			others = append(others, k.lent.read.meeting(where)...)
		}
		for _, other := range others {
			k.compareLoans(other, l)
		}
		if l.writes && k.shapes.hasTwice(areaOf(l.buf)) {
			k.Report(writtenTwice, k.Side(l.call, "would write some bytes more than once"))
		}
	}
	for _, l := range loans {
		if l.buf.Size > 0 {
			l.node = k.lent.of(l).add(areaOf(l.buf).bounds(), l)
		}
	}
}

// compareLoans takes two that have been in force at once, in the order in which they began.
func (k *Checker) compareLoans(first, second *loan) {
	if _, overlap := k.shapes.common(areaOf(first.buf), areaOf(second.buf)); !overlap {
		return
	}
	first.shared, first.watched, second.shared, second.watched = true, 0, true, 0
	switch {
	case first.unsure:
		first.doubts = append(first.doubts, second)
	case second.unsure:
		second.doubts = append(second.doubts, first)
	default:
		k.Report(buffersOverlap, k.Side(second.call, "%s", second.use()),
			k.Side(first.call, "%s, and has not been completed", first.use()))
	}
}

func (l *loan) use() string {
	if l.writes {
		return "writes to it"
	}
	return "reads it"
}

// settle says how much of its buffer a receive fills.
func (k *Checker) settle(l *loan, size int) {
	doubts := l.doubts
	l.buf.Size, l.unsure, l.doubts = min(l.buf.Size, size), false, nil
	for _, other := range doubts {
		if other.began < l.began {
			k.compareLoans(other, l)
		} else {
			k.compareLoans(l, other)
		}
	}
}

// watch notes what the first bytes of a buffer hold, unless another operation may write to them.
func (l *loan) watch(n int) {
	if !l.shared {
		l.watched = min(n, l.buf.Size)
		l.sum = checksum(l.buf, l.watched)
	}
}

// look ends a watch.
func (k *Checker) look(l *loan) {
	if l.watched > 0 {
		l.changed = l.changed || k.reach(l.buf, l.watched, false) != nil || checksum(l.buf, l.watched) != l.sum
		l.watched = 0
	}
}

// end gives a buffer back to the program. by returns the call that has completed its operation, and is called
// without the lock. It is nil if the buffer is not to be looked at.
func (k *Checker) end(by func() *Call, loans ...*loan) {
	k.mu.Lock()
	changed := k.giveBack(by != nil, loans)
	k.mu.Unlock()
	k.reportChanged(by, changed)
}

// giveBack ends loans and, if it is to look at their buffers, returns those that have changed. Checker.mu is held.
func (k *Checker) giveBack(look bool, loans []*loan) (changed []*loan) {
	for _, l := range loans {
		if l.node != nil {
			k.lent.of(l).remove(l.node)
			if l.node = nil; look {
				if k.look(l); l.changed {
					changed = append(changed, l)
				}
			}
		}
	}
	return changed
}

func (k *Checker) reportChanged(by func() *Call, changed []*loan) {
	for _, l := range changed {
		k.Report(bufferChanged, k.Side(l.call, "is given the buffer, and %s", l.use()),
			k.Side(by(), "completes that, and the program has changed the buffer in between"))
	}
}

// fault is memory that cannot be accessed.
type fault struct{ address, offset int }

// reach returns the first of n bytes of a buffer that cannot be accessed, or nil.
func (k *Checker) reach(b datatype.Buffer, n int, write bool) (first *fault) {
	if k.face.Probe == nil || n == 0 {
		return nil
	}
	a := area{int(uintptr(b.Base)), n, b.Layout}
	probe := func(s span) int { return s.lo + k.face.Probe(uintptr(s.lo), s.hi-s.lo, write) }
	all := a.bounds()
	if end := probe(all); end == all.hi {
		return nil
	} else if b.Layout == nil {
		return &fault{end, end - a.at}
	} else if a.survey().Runs > maxRuns {
		return nil
	}
	b.Pieces(0, n, func(at, n int) { // the gaps need not be there
		if s := (span{a.at + at, a.at + at + n}); first == nil {
			if end := probe(s); end < s.hi {
				first = &fault{end, end - a.at}
			}
		}
	})
	return first
}

// Accessible fails unless the program could itself read, or write, all of a buffer.
func (k *Checker) Accessible(b datatype.Buffer, write bool) error {
	f := k.reach(b, b.Size, write)
	if f == nil {
		if k.face.Inspect != nil && b.Size > 0 {
			k.face.Inspect(b)
		}
		return nil
	}
	verb := "read"
	if write && k.reach(b, b.Size, false) == nil {
		verb = "written"
	}
	err := errclass.Buffer.Errorf("the buffer of %d bytes cannot be %s at offset %d, address %#x", b.Size, verb, f.offset, uint(f.address))
	k.Report(inaccessible, k.Side(k.Here(), "%v", err))
	return reported{err}
}

// Aliased reports that the buffers of the current call overlap, although it has not asked to work in place.
func (k *Checker) Aliased() {
	k.Report(aliased, k.Side(k.Here(), "sends from memory that it receives into"))
}
