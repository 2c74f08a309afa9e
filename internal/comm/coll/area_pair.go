package coll

import (
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/contest"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file has long collectives between two ranks.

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

// reduceQuicker is reduceDirect or reduce, whichever has been quicker.
func (b *area) reduceQuicker(s *comm.Schedule, dst, src []byte, op *datatype.Reduction, root int) error {
	all := &b.contests.reduce
	if root == everyone {
		all = &b.contests.allreduce
	}
	return b.quicker(all, len(src), dst, src, func(way contest.Way) error {
		if way == contest.Direct {
			return b.reduceExposed(s, dst, src, op, root)
		}
		return b.reduce(dst, src, op.Unit, op.Kernel)
	})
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
