package coll

import "github.com/muster-mpi/muster/internal/comm"

// This file has the collectives among the ranks of one host. They use the board if there is
// one and it suits, and go on by messages if it turns out to have been retired.

// everyone stands for the root when all ranks want a reduction's result.
const everyone = -1

func (x *execution) nearTeam() team {
	t := x.near(x.rank, x.size)
	t.Schedule = x.schedule()
	return t
}

// enter runs the steps so far, and reports whether the board can be used.
func (x *execution) enter() bool {
	if x.board != nil && x.steps != nil && x.err == nil {
		x.err = x.steps.Run()
	}
	return x.board != nil && x.err == nil
}

// did takes the result of some work on the board, and reports false if that has yet to be done by messages.
func (x *execution) did(err error) bool {
	if err == errRetired { //nolint:errorlint // it is never wrapped
		x.board, x.err = nil, x.runner.dropBoard()
		return false
	}
	x.err = err
	return true
}

// meet is a step on the board, if there is one. All ranks then hear of a mismatch, even if some have chosen another way.
func (x *execution) meet() bool { return x.enter() && x.did(x.board.post(nil)) }

// choose returns byMessages without a board.
func (x *execution) choose(table rules, bytes, posted int, traits trait) algorithm {
	b := x.board
	if b == nil {
		return byMessages
	}
	return table.choose(len(b.slots), bytes, traits|b.traits|when(posted <= b.room, fits))
}

func (x *execution) barrierNear() {
	if !x.meet() {
		near := x.nearTeam()
		barrier(&near)
	}
}

func (x *execution) bcastNear(buf []byte, root int) {
	use := x.choose(boardBcastRules, len(buf), len(buf), when(x.settled, settled))
	if use == onBoard && x.enter() && x.did(x.board.bcast(buf, root)) {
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
	switch use := x.choose(boardReduceRules, len(src), op.Unit, when(op.Commutative(), commutative)); {
	case use == onBoard && x.enter() && x.did(x.board.reduce(dst, src, op.Unit, op.Kernel)):
		return
	case use == directCopies && x.enter() && x.did(x.board.reduceDirect(x.schedule(), dst, src, op, root)):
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

// wholeOnBoard runs a collective of one host if the board has a way to, and reports whether it did.
func (x *execution) wholeOnBoard(dst, src []byte) bool {
	if !x.enter() {
		return x.err != nil
	}
	b, k := x.board, x.Reduction.Kernel
	switch x.Does {
	case comm.Scan, comm.Exscan:
		if x.choose(boardScanRules, len(src), len(src), when(len(src)*(x.size-1) <= foldLimit, foldable)) == onBoard {
			return x.did(b.scan(dst, src, x.Does == comm.Scan, k))
		}
	case comm.ReduceScatter, comm.ReduceScatterv:
		if parts := x.parts(x.SrcCounts, x.Src, len(dst)); x.choose(boardScatterRules, len(src), len(src), 0) == onBoard {
			return x.did(b.reduceScatter(dst, src, parts.at(x.rank), k))
		}
	case comm.Scatter:
		if total := len(dst) * x.size; x.choose(boardScatterRules, total, total, 0) == onBoard {
			return x.did(b.scatter(dst, src, int(x.Root)))
		}
	case comm.Gather, comm.Allgather:
		if x.gatherOnBoard(dst, src, len(src), 0) {
			return true
		}
	case comm.Alltoall:
		if n := len(src) / x.size; x.gatherOnBoard(dst, src, n, n*x.rank) {
			return true
		}
	}
	x.meet()
	return x.err != nil
}

// gatherOnBoard fills each part of n bytes of dst from an offset on in that rank's src, if the board has a way to.
func (x *execution) gatherOnBoard(dst, src []byte, n, offset int) bool {
	if x.choose(boardGatherRules, n*x.size, len(src), 0) == directCopies {
		if x.Does == comm.Alltoall && same(dst, src) {
			src = append(x.schedule().Scratch(len(src))[:0], src...)
		}
		if copied, err := x.board.pull(dst, src, offset); copied || err != nil {
			return x.did(err)
		}
	}
	return x.choose(boardGatherRules, n*x.size, len(src), 0) == onBoard && x.did(x.board.collect(dst, src, offset))
}
