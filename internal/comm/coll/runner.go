package coll

import (
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/reduce"
)

// Call is a collective, with arguments that have been checked. A buffer that this rank does not use is nil.
type Call struct {
	comm.Signature // all but its Number
	Dst, Src       []byte
	In, Out        Cuts // of Dst and of Src, where they have a part for each rank
	Reduction      reduce.Op
}

// Runner runs the collectives of a group, in the order of the calls.
type Runner struct {
	group *comm.Group
	idle  sync.Pool // of *worker, for nonblocking collectives

	mu         sync.Mutex
	signature  comm.Signature // of the latest call
	hosts      *hosts
	blocking   *worker // the only one with a board, since its steps have one order
	triedBoard bool
	closed     bool
}

// worker runs one collective at a time.
type worker struct {
	*tiers
	team *comm.Team
}

// NewRunner returns the runner for g, which must have only one.
func NewRunner(g *comm.Group) *Runner { return &Runner{group: g} }

// Close gives back the shared memory. Later calls fail.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blocking != nil && r.blocking.board != nil {
		r.blocking.board.region.Close()
	}
	r.blocking, r.closed = nil, true
}

// admit gives c its place in the order.
func (r *Runner) admit(c *Call) error {
	if r.closed {
		return comm.ErrClosed
	}
	c.Number = r.signature.Number + 1
	r.signature = c.Signature
	return nil
}

func (r *Runner) newWorker() *worker {
	if r.hosts == nil {
		r.hosts = newHosts(r.group.Rank(), r.group.Size(), r.group.Host)
	}
	team := comm.NewTeam(r.group)
	return &worker{newTiers(team, r.hosts), team}
}

// earlyCalls is how many collectives a group makes before shared memory is worth
// setting up. A reduction does not wait, since it must always give the same bits.
const earlyCalls = 3

// Run runs a blocking collective.
func (r *Runner) Run(c *Call) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.admit(c); err != nil {
		return err
	}
	if r.blocking == nil {
		r.blocking = r.newWorker()
	}
	w := r.blocking
	w.team.Begin(&c.Signature)
	if !r.triedBoard && len(w.local) > 1 && (c.Number > earlyCalls || c.Reduction.Kernel != nil) {
		var err error
		if w.board, err = openBoard(r.group, &w.near, &r.signature); err != nil {
			r.triedBoard = w.board != nil
			return err
		}
		r.triedBoard = true
	}
	return w.run(c)
}

// Start starts a nonblocking collective. It goes by messages, which carry its number, so it waits for no other.
func (r *Runner) Start(c Call) (comm.Request, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Kind += comm.Nonblocking
	if err := r.admit(&c); err != nil {
		return comm.Request{}, err
	}
	w, ok := r.idle.Get().(*worker)
	if !ok {
		w = r.newWorker()
	}
	return r.group.Go(func() error {
		defer r.idle.Put(w)
		w.team.Begin(&c.Signature)
		return w.run(&c)
	}), nil
}

func (t *tiers) run(c *Call) error {
	kind, root, elem := c.Kind%comm.Nonblocking, int(c.Root), int(c.Type.Size)
	switch kind {
	case comm.Barrier, comm.Finalize:
		return t.barrier()
	case comm.Bcast:
		return t.bcast(c.Dst, root)
	case comm.Reduce:
		return t.reduce(c.Dst, c.Src, elem, c.Reduction, root)
	case comm.Allreduce:
		return t.allreduce(c.Dst, c.Src, elem, c.Reduction)
	}
	var err error
	if t.board != nil && t.oneHost() {
		if done, err := t.onBoard(c); done {
			return err
		}
		err = t.open(false)
	} else if comm.Gather <= kind && kind <= comm.Scatterv {
		err = agree(t.all)
	}
	if err != nil {
		return err
	}
	switch kind {
	case comm.Scan, comm.Exscan:
		return Scan(t.all, c.Dst, c.Src, c.Reduction, kind == comm.Scan)
	case comm.ReduceScatter, comm.ReduceScatterv:
		return ReduceScatter(t.all, c.Dst, c.Src, c.Out, c.Reduction)
	case comm.Gather:
		return Gather(t.all, c.Dst, c.Src, c.In, root)
	case comm.Gatherv:
		return Gatherv(t.all, c.Dst, c.Src, c.In, root)
	case comm.Scatter:
		return Scatter(t.all, c.Dst, c.Src, c.Out, root)
	case comm.Scatterv:
		return Scatterv(t.all, c.Dst, c.Src, c.Out, root)
	case comm.Allgather, comm.Allgatherv:
		copy(c.In.Part(c.Dst, t.all.Rank()), c.Src)
		return t.allgather(c.Dst, c.In)
	case comm.Alltoall:
		return Alltoall(t.all, c.Dst, c.Src, c.In)
	default:
		return Alltoallv(t.all, c.Dst, c.In, c.Src, c.Out)
	}
}

// onBoard runs c if a board of all ranks has a way to, and reports whether it did.
func (t *tiers) onBoard(c *Call) (done bool, err error) {
	b := t.board
	if !b.flat {
		return false, nil
	}
	fits, k := len(c.Src) <= b.room, c.Reduction.Kernel
	switch c.Kind {
	case comm.Scan, comm.Exscan:
		if seats := b.me; len(c.Src)*(len(b.seats)-1) <= foldLimit {
			if c.Kind == comm.Scan {
				seats++
			}
			return true, b.scan(c.Dst, c.Src, 0, seats, k)
		}
	case comm.ReduceScatter, comm.ReduceScatterv:
		if fits {
			return true, b.scan(c.Dst, c.Src, c.Out.at(b.me), len(b.seats), k)
		}
	case comm.Scatter:
		if c.Out.total() <= b.room {
			return true, b.scatter(c.Dst, c.Src, int(c.Root))
		}
	case comm.Gather, comm.Allgather, comm.Alltoall:
		offset := 0
		if c.Kind == comm.Alltoall {
			offset = c.Out.at(b.me)
		}
		if b.copiers != nil && (!fits || c.In.mean() >= directLimit) {
			if c.Kind == comm.Alltoall && same(c.Dst, c.Src) {
				c.Src = clone(t.all, c.Src)
			}
			if copied, err := b.pull(c.Dst, c.Src, offset); copied || err != nil {
				return true, err
			}
		}
		if fits {
			return true, b.collect(c.Dst, c.Src, offset)
		}
	}
	return false, nil
}
