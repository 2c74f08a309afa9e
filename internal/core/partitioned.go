package core

import (
	"context"
	"math"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Partitioned is a partitioned send or receive. The whole buffer travels as one message, once all its partitions
// are ready.
//
// The two ends pair up in the order in which they are made, whatever that of their starts. So a receive, when
// it is made, sends a tag of its own under the program's, and all its data then comes with that.
type Partitioned struct {
	*Persistent
	partitions int
	tag        int
	sends      bool

	mu      sync.Mutex
	ready   []bool // nil unless a send is active
	missing int
	deliver func()
}

// PrecvInit returns a partitioned receive.
func (c *Comm) PrecvInit(b datatype.Buffer, partitions, from, tag int) (*Partitioned, error) {
	moves, err := c.toPeer(from, tag) // which refuses wildcards, as it must
	view, engine := c.context.Partitioned(), c.Instance.Engine
	own := []int32{Any - 1 - int32(c.partitioned.Add(1)%(math.MaxInt32-1))} // below all of the program's
	if moves {
		err = engine.Free(view.Isend(datatype.Raw(datatype.BytesOf(own)), from, tag, false))
	}
	p, err := c.persistent(moves, err, FromNobody(), func() comm.Request { return view.Irecv(b, from, int(own[0])) })
	return &Partitioned{Persistent: p, partitions: partitions, tag: tag}, err
}

// PsendInit returns a partitioned send.
func (c *Comm) PsendInit(b datatype.Buffer, partitions, to, tag int) (p *Partitioned, err error) {
	moves, err := c.toPeer(to, tag)
	view, engine, theirs := c.context.Partitioned(), c.Instance.Engine, []int32{0}
	send := func() error { return nil }
	if moves {
		paired := view.Irecv(datatype.Raw(datatype.BytesOf(theirs)), to, tag)
		pair := sync.OnceValues(func() (comm.Status, error) { return engine.Wait(context.Background(), paired) })
		send = func() error {
			if _, err := pair(); err != nil {
				return err
			}
			return view.Send(b, to, int(theirs[0]), false)
		}
	}
	p = &Partitioned{partitions: partitions, sends: true}
	p.Persistent, err = c.persistent(true, err, comm.Status{}, func() comm.Request {
		r, finish := engine.External()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ready, p.missing = make([]bool, partitions), partitions
		if p.deliver = func() { finish(comm.Status{}, send()) }; partitions == 0 {
			go p.deliver()
		}
		return r
	})
	return p, err
}

// Tag returns the tag that a receive was made with. Its status has another.
func (p *Partitioned) Tag() int { return p.tag }

func (p *Partitioned) check(partition int, sends bool) error {
	if p.sends != sends {
		return errclass.Request.Errorf("only a send's partitions are made ready, and only a receive's arrive")
	} else if partition < 0 || partition >= p.partitions {
		return errclass.Arg.Errorf("there is no partition %d, only 0 to %d", partition, p.partitions-1)
	}
	return nil
}

// Ready says that a partition of an active send may go.
func (p *Partitioned) Ready(partition int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch err := p.check(partition, true); {
	case err != nil:
		return err
	case p.missing == 0 || p.ready[partition]:
		return errclass.Request.Errorf("partition %d is ready already, or the request has not been started", partition)
	}
	if p.ready[partition], p.missing = true, p.missing-1; p.missing == 0 {
		go p.deliver() // which may have to wait for the receiver
	}
	return nil
}

// Arrived reports whether a partition of a receive is there, or the receive is not active.
func (p *Partitioned) Arrived(partition int) (bool, error) {
	if err := p.check(partition, false); err != nil || !p.engine.Pending(p.active) {
		return err == nil, err
	}
	_, complete, _ := p.engine.Peek(p.active) // any error is the wait's to report
	return complete, p.engine.Err()
}
