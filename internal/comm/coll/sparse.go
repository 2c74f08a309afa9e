package coll

import (
	"cmp"
	"context"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Part is data for one rank.
type Part struct {
	Rank int
	Data datatype.Buffer
}

// Exchange sends each part to its rank, and receives what the others send to this one, into
// the buffers that room returns. No rank knows who sends to it, and none learns of any other
// traffic. This is the algorithm of Hoefler, Siebert and Lumsdaine: the sends are synchronous,
// and a rank whose own have all been taken enters a nonblocking barrier, and receives until that ends.
func (r *Runner) Exchange(element datatype.Element, parts []Part, room func(comm.Status) datatype.Buffer) (err error) {
	call := Call{Signature: comm.Signature{Kind: comm.Exchange, Element: element}, Does: comm.Barrier}
	if err := r.begin(&call.Signature); err != nil {
		return err
	}
	defer func() { err = r.end(err) }()
	c, tag := r.context.Sparse(), int(call.Number&math.MaxInt32)
	receiveUntil := func(request comm.Request) {
		for {
			m, failure := c.MprobeUnless(context.Background(), comm.Any, tag, request)
			if m == nil {
				_, result := c.Engine().Wait(context.Background(), request)
				if errclass.Of(result) == errclass.CommFreed {
					result = errclass.NotSame.Errorf("a rank has closed the communicator without making this call")
				}
				err = cmp.Or(err, failure, result)
				return
			}
			_, failure = m.Recv(room(m.Status))
			err = cmp.Or(err, failure)
		}
	}
	sends := make([]comm.Request, len(parts))
	for i, p := range parts {
		sends[i] = c.Isend(p.Data, p.Rank, tag, true)
	}
	for _, send := range sends {
		receiveUntil(send)
	}
	call.Kind |= comm.Nonblocking
	x := r.execution(&call)
	x.record()
	receiveUntil(x.schedule().Start())
	return err
}
