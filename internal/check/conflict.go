package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file is the target's side of the accesses to a window. Origins send it their lists at a fence, a complete, and
// when the window is freed. Two accesses of different origins conflict only if nothing can have ordered them:
//
//   - One fence, or one wait, has completed both.
//   - Or they are of one phase, in which neither origin has done anything that could tell the other when to go on.

// phase is the time between two collectives of all of a window's ranks.
type phase struct {
	number  int32
	talks   uint64 // Checker.talks at its start
	flushed bool   // an access has been completed, so that a later write may be a signal
	talked  bool
	over    bool
}

// synchronized follows the barrier of a blocking collective.
func (k *Checker) synchronized(c *Comm) {
	k.mu.Lock()
	defer k.mu.Unlock()
	talks := k.talks.Load()
	k.talk()
	for w := range k.windows {
		if w.members == c.members {
			w.phase.over, w.phase.talked = true, w.phase.talks != talks || k.shares.Load()
			w.phase = &phase{number: w.phase.number + 1, talks: talks + 1}
		}
	}
}

// record is a run of bytes of an access that is complete. It holds no pointer.
type record struct {
	span
	effect
	call     int32 // in its list's table
	phase    int32
	together bool // a fence or a complete has completed it
	silent   bool // its origin has not talked in that phase
}

// history is the accesses that their targets have not been told of. Repeats count once.
type history struct {
	entries map[entry]bool
	partial bool // some have been left out
}

type entry struct {
	record
	target int
	by     *Call
	during *phase
}

// maxRecords bounds a history.
const maxRecords = 1 << 15

func (h *history) add(a *access, runs []span, together bool) {
	if a.alone || runs == nil || len(h.entries)+len(runs) > maxRecords {
		h.partial = h.partial || a.writes
		return
	} else if h.entries == nil {
		h.entries = map[entry]bool{}
	}
	e := entry{record{effect: a.effect, together: together}, a.target, a.call, a.phase}
	e.summed = e.summed && len(runs) == 1
	for _, r := range runs {
		e.span = span{a.where.at + r.lo, a.where.at + r.hi}
		h.entries[e] = true
	}
}

// listHead is the start of what an origin sends to a target. A line end and the records follow.
type listHead struct {
	Rank  int
	Calls []*Call
}

type list struct {
	listHead
	records []record
}

// take removes some entries, and returns them for each target. If any have been left out, every target gets a record
// without a call.
func (h *history) take(origin, ranks int, wanted func(record) bool) map[int][]byte {
	lists := map[int]*list{}
	add := func(target int, r record, c *Call) {
		l := lists[target]
		if l == nil {
			l = &list{listHead: listHead{Rank: origin}}
			lists[target] = l
		}
		if r.call = int32(slices.Index(l.Calls, c)); r.call < 0 {
			r.call, l.Calls = int32(len(l.Calls)), append(l.Calls, c)
		}
		l.records = append(l.records, r)
	}
	for e := range h.entries {
		if wanted(e.record) {
			delete(h.entries, e)
			e.phase, e.silent = e.during.number, e.during.over && !e.during.talked
			add(e.target, e.record, e.by)
		}
	}
	for target := 0; h.partial && target < ranks; target++ {
		add(target, record{}, nil)
	}
	h.partial = false
	encoded := map[int][]byte{}
	for target, l := range lists {
		head, _ := json.Marshal(l.listHead) // which has only strings and numbers
		encoded[target] = slices.Concat(head, []byte{'\n'}, datatype.BytesOf(l.records))
	}
	return encoded
}

// exposure is an epoch in which this rank's part is open to others.
type exposure struct {
	call          *Call
	asserted      Assertions
	phase         int32
	before, after []byte // what the part has held, unless it is long
}

// maxSnapshot bounds the parts that are copied at each fence.
const maxSnapshot = 1 << 20

// expose ends an exposure, which it returns, and may begin the next. No access is in progress.
func (w *Window) expose(open bool, asserted Assertions) exposure {
	next := exposure{call: w.k.Here(), asserted: asserted}
	if part := w.own(); len(part) <= maxSnapshot && w.k.Accessible(datatype.Raw(part), false) == nil {
		next.before = slices.Clone(part)
	}
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	ended := w.exposure
	if next.phase, ended.after, w.exposure = w.phase.number, next.before, (exposure{}); open {
		w.exposure = next
	}
	return ended
}

// compareAll is a collective that has each target compare all that has been completed.
func (w *Window) compareAll(ended exposure) error {
	lists := w.take(func(record) bool { return true })
	if w.foreign {
		return nil
	}
	var parts []coll.Part
	for target, encoded := range lists {
		parts = append(parts, coll.Part{Rank: target, Data: datatype.Raw(encoded)})
	}
	received, err := w.exchange(parts)
	w.compare(received, ended)
	return err
}

func (w *Window) take(wanted func(record) bool) map[int][]byte {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	return w.completed.take(int(w.k.rank.Load()), w.Size(), wanted)
}

// remote is a record at its target.
type remote struct {
	record
	origin  int
	by      *Call
	crossed bool // another access writes to some of its bytes
}

func decodeLists(lists [][]byte) (all []*remote, partial bool) {
	for _, encoded := range lists {
		var head listHead
		first, rest, _ := bytes.Cut(encoded, []byte{'\n'})
		if json.Unmarshal(first, &head) != nil {
			continue // the origin has made no access
		}
		for _, r := range datatype.SliceOf[record](append(datatype.Aligned(len(rest))[:0], rest...)) {
			if by := head.Calls[r.call]; by == nil {
				partial = true
			} else {
				all = append(all, &remote{record: r, origin: head.Rank, by: by})
			}
		}
	}
	slices.SortFunc(all, func(a, b *remote) int {
		return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.origin, b.origin), cmp.Compare(a.lo, b.lo))
	})
	return all, partial
}

// compare takes what origins have sent.
func (w *Window) compare(lists [][]byte, ended exposure) {
	all, partial := decodeLists(lists)
	var together, inPhase spanSet[*remote]
	for i, r := range all {
		if i > 0 && all[i-1].phase != r.phase {
			inPhase = spanSet[*remote]{}
		}
		if r.together {
			w.compareWith(&together, r)
		}
		if r.silent {
			w.compareWith(&inPhase, r)
		}
	}
	for _, r := range all {
		partial = partial || !r.together
	}
	for i := 0; i < len(all) && ended.call != nil; i++ {
		w.compareWithTarget(all[i], ended, !partial)
	}
}

func (w *Window) compareWith(earlier *spanSet[*remote], r *remote) {
	target := int(w.k.rank.Load())
	others := earlier.meeting(r.span)
	for _, other := range others {
		r.crossed, other.crossed = r.crossed || other.writes || len(others) >= maxMet, other.crossed || r.writes
		if m, conflicts := r.conflict(other.effect, r.span == other.span); conflicts && other.origin != r.origin {
			common := span{max(r.lo, other.lo), min(r.hi, other.hi)}
			w.k.Report(m, sideOn(other.origin, other.by, "%s", other.describe(common, target)),
				sideOn(r.origin, r.by, "%s, and nothing orders the two", r.describe(common, target)))
		}
	}
	earlier.add(r.span, r)
}

// compareWithTarget holds an access against what the target has promised and, if all writes are known, has stored.
func (w *Window) compareWithTarget(r *remote, ended exposure, allKnown bool) {
	if !r.together {
		return
	}
	k, stored := w.k, false
	theirs := sideOn(r.origin, r.by, "%s", r.describe(r.span, int(k.rank.Load())))
	switch {
	case r.writes && ended.asserted&NoPut != 0:
		k.Report(falseAssertion, k.Side(ended.call, "asserts %v", NoPut), theirs)
	case !allKnown || r.crossed || r.hi > min(len(ended.before), len(ended.after)):
	case r.summed:
		stored = checksum(datatype.Raw(ended.after[r.lo:r.hi]), r.hi-r.lo) != r.sum
	case !r.writes && r.silent && r.phase == ended.phase:
		stored = !bytes.Equal(ended.before[r.lo:r.hi], ended.after[r.lo:r.hi])
	}
	if stored {
		k.Report(storeConflicts, k.Side(ended.call, "opens the epoch, in which the program itself stores to those bytes"), theirs)
	}
}
