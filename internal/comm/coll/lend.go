package coll

import (
	"context"
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
)

// AreaSlot is exported for the C library's fast path, which has twins of the quick calls.
// Its signatures have no Others, so it needs an engine with LooseOrder.
type AreaSlot = areaSlot

// Lend follows a blocking call. It lets C do the next of QuickBarrier's and QuickAllreduce's, and of
// QuickBcast's from a root unless that is negative, for as long as they would be quick.
func (r *Runner) Lend(route *comm.Route, root int) {
	if !r.tryLock() {
		return
	}
	defer r.mu.Unlock()
	if r.blocking < checkedCalls || !r.hierarchy.oneHost() || r.misused.Load() || r.closed.Load() {
		return
	}
	route.Allow(&r.number, &r.blocking, 1<<bits.Len64(r.blocking))
	if root >= 0 {
		r.planBcast(route.PlanBroadcast(root))
	} else if b := r.area; b != nil && b.lent == nil && b.traits&flat != 0 {
		b.pinner.Pin(b)
		b.lent, route.Area = &route.Area, comm.Area{Slots: uintptr(unsafe.Pointer(&b.slots[0])), Step: &b.step}
	}
}

// Record returns the schedule of the blocking or nonblocking collective that is about to be called, for C to repeat.
// It has none unless that call, and all later ones like it, go by those messages alone.
func (r *Runner) Record(c *Call, nonblocking bool) (from comm.Recording) {
	if !r.tryLock() {
		return from
	}
	defer r.mu.Unlock()
	r.hierarchy.find(r.context)
	x := r.execution(c)
	if x.settled = r.blocking >= checkedCalls; nonblocking {
		x.settled, from.Started = r.started >= checkedCalls, &r.started
		c.Kind |= comm.Nonblocking
	}
	if !x.oneHost() || x.Sides != nil || nonblocking && x.mayRunAhead() && !x.settled || !nonblocking && !x.streams() {
		return from
	}
	x.steps = r.context.NewLastingSchedule(&c.Signature, &c.Reduction)
	if !nonblocking || x.mayRunAhead() {
		x.steps.Stream()
	}
	x.record()
	from.Schedule = x.steps
	return from
}

// Await is the rest of a blocking call that C has begun.
func (r *Runner) Await(pending comm.Request) error {
	r.lock()
	defer r.mu.Unlock()
	_, err := r.context.Engine().Wait(context.Background(), pending)
	return r.conclude(r.number, err)
}

func (r *Runner) planBcast(b *comm.Broadcast) {
	n := place(r.context.Rank(), int(b.Root), r.context.Size())
	for child := range n.children {
		if int(b.NumChildren) == len(b.Children) {
			return
		}
		b.Children[b.NumChildren] = int32(child.head)
		b.NumChildren++
	}
	b.Limit, b.Parent = streamLimit, int32(n.parent)
}

// recall takes the area back from C. It reports whether C has posted a step and not finished it, and
// then leaves the area lent unless forced.
func (b *area) recall(force bool) (halfway bool) {
	if b != nil && b.lent != nil {
		b.context.Engine().Exclusively(func() {
			if halfway = b.lent.Posted > b.step; force || !halfway {
				*b.lent, b.lent = comm.Area{}, nil
				b.pinner.Unpin()
			}
		})
	}
	return halfway
}
