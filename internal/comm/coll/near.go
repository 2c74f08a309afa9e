package coll

import "github.com/muster-mpi/muster/internal/comm"

// This file has the collectives among the ranks of one host. They use the shared area if there is
// one and it suits, and go on by messages if it turns out to have been retired.

// everyone stands for the root when all ranks want a reduction's result.
const everyone = -1

func (x *execution) nearTeam() team {
	t := x.near(x.rank, x.size)
	t.Schedule = x.schedule()
	return t
}

// enter runs the steps so far, and reports whether the area can be used.
func (x *execution) enter() bool {
	if x.area != nil && x.steps != nil && x.err == nil {
		x.err = x.steps.Run()
	}
	return x.area != nil && x.err == nil
}

// did takes the result of some work in the area, and reports false if that has yet to be done by messages.
func (x *execution) did(err error) bool {
	if err == errRetired { //nolint:errorlint // it is never wrapped
		x.area, x.err = nil, x.runner.dropArea()
		return false
	}
	x.err = err
	return true
}

// meet is a step in the area, if there is one. All ranks then hear of a mismatch,
// even if some have chosen another way.
func (x *execution) meet() bool { return x.enter() && x.did(x.area.post(nil)) }

// choose returns byMessages if there is no area.
func (x *execution) choose(table rules, bytes, posted int, traits trait) algorithm {
	b := x.area
	if b == nil {
		return byMessages
	}
	return table.choose(len(b.slots), bytes, traits|b.traits|when(posted <= b.room, fits)|when(posted <= mostSlices*b.room, sliceable))
}

func (x *execution) barrierNear() {
	if !x.meet() {
		near := x.nearTeam()
		barrier(&near)
	}
}

func (x *execution) bcastNear(buf []byte, root int) {
	use := x.choose(areaBcastRules, len(buf), len(buf), when(x.settled, settled))
	if use == inArea && x.enter() && x.did(x.area.bcast(buf, root)) {
		return
	}
	near := x.nearTeam()
	if use != streamed && !x.meet() {
		x.checkRoot(&near)
	}
	bcast(&near, buf, root)
}

// reduceNear needs a dst only where the result is wanted.
func (x *execution) reduceNear(dst, src []byte, root int) {
	op := &x.Reduction
	switch use := x.choose(areaReduceRules, len(src), op.Unit, when(op.Commutative(), commutative)); {
	case use == inArea && x.enter() && x.did(x.area.reduceStaged(dst, src, op, root)):
		return
	case use == timed && x.enter() && x.did(x.area.reduceQuicker(x.schedule(), dst, src, op, root)):
		return
	case use == directCopies && x.enter() && x.did(x.area.reduceDirect(x.schedule(), dst, src, op, root)):
		return
	}
	near, met := x.nearTeam(), x.meet()
	if root == everyone {
		allreduce(&near, dst, src, op)
		return
	}
	if !met {
		x.checkRoot(&near)
	}
	reduce(&near, dst, src, op, root)
}

// wholeInArea runs a collective of one host if the area has a way to, and reports whether it did.
func (x *execution) wholeInArea(dst, src []byte) bool {
	if !x.enter() {
		return x.err != nil
	}
	b, k := x.area, x.Reduction.Kernel
	switch x.Does {
	case comm.Scan, comm.Exscan:
		if x.choose(areaScanRules, len(src), len(src), when(len(src)*(x.size-1) <= foldLimit, foldable)) == inArea {
			return x.did(b.scan(dst, src, x.Does == comm.Scan, k))
		}
	case comm.ReduceScatter, comm.ReduceScatterv:
		if parts := x.parts(x.SrcCounts, x.Src, len(dst)); x.choose(areaScatterRules, len(src), len(src), 0) == inArea {
			return x.did(b.reduceScatter(dst, src, parts.at(x.rank), k))
		}
	case comm.Scatter:
		if total := len(dst) * x.size; x.choose(areaScatterRules, total, total, 0) == inArea {
			return x.did(b.scatter(dst, src, int(x.Root)))
		}
	case comm.Gather, comm.Allgather:
		if x.gatherInArea(dst, src, len(src), 0) {
			return true
		}
	case comm.Alltoall:
		if n := len(src) / x.size; x.gatherInArea(dst, src, n, n*x.rank) {
			return true
		}
	}
	x.meet()
	return x.err != nil
}

// gatherInArea fills each part of n bytes of dst from an offset on in that rank's src, if the area has a way to.
func (x *execution) gatherInArea(dst, src []byte, n, offset int) bool {
	switch use := x.choose(areaGatherRules, n*x.size, len(src), when(x.Does != comm.Gather, mutual)); use {
	case inArea:
		return x.did(x.area.collect(dst, src, n, offset))
	case swapped:
		own, outgoing := pairParts(src, n, offset)
		return x.did(x.area.swap(dst, own, outgoing))
	case directCopies, timed:
		if x.Does == comm.Alltoall && same(dst, src) {
			src = append(x.schedule().Scratch(len(src))[:0], src...)
		}
		pull := (*area).pull
		if use == timed {
			pull = (*area).swapOrPull
		}
		if copied, err := pull(x.area, dst, src, offset); copied || err != nil {
			return x.did(err)
		}
		return x.gatherInArea(dst, src, n, offset) // the area has no copiers now
	default:
		return false
	}
}
