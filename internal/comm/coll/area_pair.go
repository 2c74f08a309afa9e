package coll

import (
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/contest"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file has collectives between two ranks.

// swap fills dst with this rank's own part and the other's outgoing one. Each posts its
// outgoing part piece by piece, and moves a piece of its own while it waits.
func (b *area) swap(dst, own, outgoing []byte) error {
	me, n := b.ranks.rank, len(own)
	for at := 0; at < n; at += b.room {
		end := min(at+b.room, n)
		datatype.Copy(b.begin(end-at), outgoing[at:end])
		b.publish()
		move(dst[me*n:][at:end], own[at:end])
		if err := b.join(); err != nil {
			return err
		}
		datatype.Copy(dst[(1-me)*n:][at:end], b.payload(1-me, end-at))
	}
	return nil
}

// pairParts splits an Alltoall's src, in which this rank's own part is at offset. An Allgather's is both parts.
func pairParts(src []byte, n, offset int) (own, outgoing []byte) {
	return src[offset:][:n], src[len(src)-n-offset:][:n]
}

// swapOrPull is pull or swap, whichever has been quicker.
func (b *area) swapOrPull(dst, src []byte, offset int) (copied bool, err error) {
	n := len(dst) / 2
	err = b.quicker(&b.contests.swap, n, dst, src, func(way contest.Way) (err error) {
		if way == contest.Direct {
			copied, err = b.pullExposed(dst, src, offset)
			return err
		}
		own, outgoing := pairParts(src, n, offset)
		copied = true
		return b.swap(dst, own, outgoing)
	})
	return copied, err
}

// reduceQuicker is reduceDirect or reduceStaged, whichever has been quicker.
func (b *area) reduceQuicker(s *comm.Schedule, dst, src []byte, op *datatype.Reduction, root int) error {
	all := &b.contests.reduce
	if root == everyone {
		all = &b.contests.allreduce
	}
	return b.quicker(all, len(src), dst, src, func(way contest.Way) error {
		if way == contest.Direct {
			return b.reduceExposed(s, dst, src, op, root)
		}
		return b.reduceStaged(dst, src, op, root)
	})
}

// foldPair fills dst with src and the other rank's payload, combined. It avoids this rank's own payload, whose cache
// lines the other is taking.
func (b *area) foldPair(dst, src []byte, k datatype.Kernel) {
	theirs := b.payload(1-b.ranks.rank, len(src))
	if b.ranks.rank == 0 {
		move(dst, src)
		k(dst, theirs)
		return
	}
	if same(dst, src) {
		src = b.temporary(len(src))
		datatype.Copy(src, dst)
	}
	datatype.Copy(dst, theirs)
	k(dst, src)
}

// reduceStaged is reduce, which two ranks do with fewer copies, and a crowd with fewer steps.
func (b *area) reduceStaged(dst, src []byte, op *datatype.Reduction, root int) error {
	switch {
	case len(b.slots) > 2 && root != everyone && b.traits&(flat|crowded) == flat|crowded:
		return b.reduceAtRoot(dst, src, op, root)
	case len(b.slots) != 2 || len(src) < relayLimit:
	case root != everyone:
		return b.reduceOneWay(dst, src, op, root)
	case op.Commutative():
		return b.relay(dst, src, op)
	}
	return b.reduce(dst, src, op.Unit, op.Kernel)
}

// reduceOneWay has the other rank post one piece while root combines the one before.
func (b *area) reduceOneWay(dst, src []byte, op *datatype.Reduction, root int) error {
	for at, most := 0, b.room/op.Unit*op.Unit; at < len(src); at += most {
		piece := src[at:min(at+most, len(src))]
		if mine := b.begin(len(piece)); b.ranks.rank != root {
			datatype.Copy(mine, piece)
		}
		if err := b.meet(); err != nil {
			return err
		}
		if b.ranks.rank == root {
			b.foldPair(dst[at:][:len(piece)], piece, op.Kernel)
		}
	}
	return nil
}

// relay is an allreduce in which each rank posts half of a piece, and the other adds its own operand right there. So
// each cache line crosses between the cores once each way, and each rank does half of the arithmetic.
func (b *area) relay(dst, src []byte, op *datatype.Reduction) error {
	me := b.ranks.rank
	for at, most := 0, b.room/op.Unit*op.Unit*2; at < len(src); at += most {
		halves := evenly(min(most, len(src)-at), op.Unit, 2)
		away, here := halves.part(src[at:], 1-me), halves.part(src[at:], me)
		if err := b.post(away); err != nil {
			return err
		}
		mine, theirs := b.payload(me, len(away)), b.payload(1-me, len(here))
		if len(here) > 0 {
			op.Kernel(theirs, here)
			datatype.Copy(halves.part(dst[at:], me), theirs)
		}
		if err := b.post(nil); err != nil {
			return err
		}
		datatype.Copy(halves.part(dst[at:], 1-me), mine)
	}
	return nil
}

// pairContests are those of each collective.
type pairContests struct{ swap, reduce, allreduce contest.ByLength }

// quicker exposes the buffers, and then moves n bytes in the way that slot 0 wishes.
func (b *area) quicker(all *contest.ByLength, n int, dst, src []byte, move func(contest.Way) error) error {
	c := all.For(n)
	if err := b.expose(dst, src, c.Next()); err != nil {
		return err
	}
	start, way := time.Now(), b.wish(0) // the ranks have just met, so neither is late
	if way == contest.Staged {
		b.exposed = [2][]byte{}
	}
	err := move(way)
	c.Record(way, time.Since(start), n)
	return err
}
