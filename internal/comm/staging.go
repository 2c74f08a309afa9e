package comm

import (
	"time"

	"github.com/muster-mpi/muster/internal/comm/contest"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
)

// A long message that could be copied directly may be quicker in packets. Its receiver decides. That times only its own
// copies, since the time of a whole message includes waits for the sender and for earlier messages.

const (
	// stagedCopies is what a message in packets costs, in copies out of the ring: the sender's copy is as slow as the
	// receiver's, and each packet has some overhead.
	stagedCopies = 2.5
	// One packet is timed in every timedStretch bytes of a message.
	timedStretch = 64 << 10
)

// contestFor returns nil unless a message from p has a choice of ways. Packets need a long ring, and a sender that runs.
func (e *Engine) contestFor(p *endpoint, o *op) *contest.Contest {
	n := o.buf.Size
	if p.copier == nil || o.buf.Layout != nil || n < splitLimit || e.oversubscribed ||
		e.routes.shared == nil || e.routes.shared.Senders() > shm.LongRings {
		return nil
	}
	if p.contests == nil {
		p.contests = new(contest.ByLength)
	}
	return p.contests.For(n)
}

// readTimed reads the front of a message from its sender's memory.
func (p *endpoint) readTimed(c *contest.Contest, front []byte, addr uint64) error {
	if c == nil {
		return p.copier.Read(front, addr)
	}
	start := time.Now()
	err := p.copier.Read(front, addr)
	c.Record(contest.Direct, time.Since(start), len(front))
	return err
}

// unpackTimed stores a packet's data in a receive's buffer.
func (e *Engine) unpackTimed(p *endpoint, o *op, payload []byte) {
	var c *contest.Contest
	if o.cursor%timedStretch == 2*len(payload) { // not the first packet, which the poll has begun to fetch
		c = e.contestFor(p, o)
	}
	if c == nil {
		o.buf.Unpack(payload, o.cursor)
		return
	}
	start := time.Now()
	o.buf.Unpack(payload, o.cursor)
	c.Record(contest.Staged, time.Duration(stagedCopies*float64(time.Since(start))), len(payload))
}
