package coll

import (
	"math/bits"
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
)

// This file has Allgather and Alltoall between two ranks.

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

// swapOrPull is pull, or swap if slot 0 has found that quicker. Which is depends on whether
// the two cores share a cache, and on what the kernel takes to pin a page: by a factor of two either way.
func (b *area) swapOrPull(dst, src []byte, offset int) (copied bool, err error) {
	n := len(dst) / 2
	c := &b.contests[bits.Len(uint(n/directLimit))-1]
	if err := b.expose(dst, src, c.next()); err != nil {
		return false, err
	}
	start, way := time.Now(), b.wish(0) // the ranks have just met, so neither is late
	if way == bySwap {
		b.exposed = [2][]byte{}
		own, outgoing := pairParts(src, n, offset)
		copied, err = true, b.swap(dst, own, outgoing)
	} else {
		copied, err = b.pullExposed(dst, src, offset)
	}
	c.record(way, float32(time.Since(start))/float32(n))
	return copied, err
}

type pairWay uint8

const (
	byPull pairWay = iota
	bySwap
)

const (
	trialCalls = 2   // the first of them warms the caches
	longestRun = 256 // of calls between two trials; the first runs are short, since the first calls are cold
)

// contest keeps what each way has cost for parts of about one length. It takes the
// quicker way for a run of calls, and then gives the other a trial.
type contest struct {
	cost      [2]float32 // nanoseconds a byte, or 0 before the first try
	run, done int
	tried     pairWay
}

func (c *contest) next() pairWay {
	best := byPull
	if c.cost[bySwap] != 0 && c.cost[bySwap] < c.cost[byPull] {
		best = bySwap
	}
	if c.run == 0 || c.done == c.run+trialCalls {
		c.run, c.done = min(max(2*c.run, trialCalls), longestRun), 0
	}
	if c.done++; c.done <= c.run {
		c.tried = 1 - best
		return best
	}
	return c.tried
}

// record lets a cost fall at once but rise only slowly, since an interrupt can make any one call slow.
func (c *contest) record(way pairWay, cost float32) {
	if known := c.cost[way]; known != 0 {
		cost = min(cost, known*1.125)
	}
	c.cost[way] = cost
}
