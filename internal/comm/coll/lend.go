package coll

import (
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// AreaSlot is exported for the C library's fast path, which has twins of the quick calls.
// Its signatures have no Others, so it needs an engine with LooseOrder.
type AreaSlot = areaSlot

// Lend follows a blocking call. It lets C do the next of QuickBarrier's and QuickAllreduce's, and of
// QuickBcast's from a root unless that is negative, for as long as they would be quick.
func (r *Runner) Lend(route *comm.Route, root int) {
	if !r.mu.TryLock() {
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

// LendScript records a short nonblocking Allreduce for C, which has only the commonest ops.
func (r *Runner) LendScript(route *comm.Route, size int, element datatype.Element, op datatype.Op) {
	if size == 0 || size > shortPayload || op != datatype.Sum && op != datatype.Min && op != datatype.Max ||
		r.context.Engine().Oversubscribed() || !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	if !r.hierarchy.oneHost() || !route.WantsScript() {
		return
	}
	value := datatype.Aligned(size)
	c := Call{
		Signature: comm.Signature{Kind: comm.Allreduce | comm.Nonblocking, Length: int64(size), Element: element, Op: op},
		Reduction: datatype.Reduction{Op: op, Kernel: op.Kernel(element.Basic()), Unit: int(element.Size)},
		Does:      comm.Allreduce, Dst: datatype.Raw(value), Src: datatype.Raw(value),
	}
	route.SetScript(r.prepare(&c), value, op, &r.started)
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
