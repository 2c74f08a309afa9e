package coll

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// The commonest collectives take so little time that filling in a Call, and the way through an execution, would be
// half of it. These functions do them on one host just as that would, so a rank that takes this way meets any that
// takes the other. Each reports false, having done nothing, unless all is as usual.

// beginQuick is begin for a blocking call that may be quick. It needs r.mu, and lets go of that if it reports false.
func (r *Runner) beginQuick(s *comm.Signature, needsArea bool) bool {
	next := r.blocking + 1
	if next <= checkedCalls || next&(next-1) == 0 || needsArea && r.area == nil || !r.hierarchy.oneHost() ||
		r.closed.Load() || r.misused.Load() || r.context.Engine().Err() != nil || r.context.Revoked() {
		r.mu.Unlock()
		return false
	}
	r.blocking, r.number = next, r.number+1
	s.Number, s.Others = r.number, r.others
	return true
}

// QuickBarrier is a Barrier in the shared area.
func (r *Runner) QuickBarrier() (done bool, err error) {
	var s comm.Signature
	if !r.tryLock() || !r.beginQuick(&s, true) {
		return false, nil
	}
	defer r.mu.Unlock()
	b := r.area
	b.signature.Set(&s)
	b.step++
	if err = b.meet(); err == errRetired { //nolint:errorlint // it is never wrapped
		err = r.withoutArea(&Call{Signature: s, Does: comm.Barrier})
	}
	return true, r.conclude(s.Number, err)
}

// QuickAllreduce is a short Allreduce in the shared area, with a predefined op.
// The buffers are as long as each other, and apart or the same.
func (r *Runner) QuickAllreduce(dst, src []byte, element datatype.Element, op datatype.Op) (done bool, err error) {
	var s comm.Signature // a literal would be copied, by loads that wait for its stores
	s.Kind, s.Length, s.Element, s.Op = comm.Allreduce, int64(len(src)), element, op
	k := op.Kernel(element.Basic())
	if len(src) > shortPayload || k == nil || op >= datatype.Replace || !r.tryLock() || !r.beginQuick(&s, true) {
		return false, nil
	}
	defer r.mu.Unlock()
	r.area.signature.Set(&s)
	err = r.area.reducePiece(dst, src, int(element.Size), k)
	if err == errRetired { //nolint:errorlint // it is never wrapped
		err = r.withoutArea(&Call{
			Signature: s, Does: comm.Allreduce, Dst: datatype.Raw(dst), Src: datatype.Raw(src),
			Reduction: datatype.Reduction{Op: op, Kernel: k, Unit: int(element.Size)},
		})
	}
	return true, r.conclude(s.Number, err)
}

// withoutArea runs a call that has found the area retired.
func (r *Runner) withoutArea(c *Call) error {
	if err := r.dropArea(); err != nil {
		return err
	}
	return r.execute(c)
}

// QuickBcast is a short Bcast down the tree, whose root waits for nobody. In a stream of these, the two locks would be
// nearly half of the time. So it takes the engine's once, and keeps r.mu from each call to the next.
func (r *Runner) QuickBcast(buf []byte, element datatype.Element, root int) (done bool, err error) {
	if len(buf) > streamLimit {
		return false, nil
	}
	var s comm.Signature
	s.Kind, s.Length, s.Element, s.Root = comm.Bcast, int64(len(buf)), element, int32(root)
	c := r.context
	c.LockEngine()
	locked := r.kept || r.mu.TryLock()
	if r.kept = false; !locked || !r.beginQuick(&s, false) {
		c.UnlockEngine()
		return false, nil
	}
	n := place(c.Rank(), root, c.Size())
	if n.parent >= 0 && c.QuickRecvSigned(&s, buf, n.parent) {
		n.parent = -1
	}
	for n.parent < 0 && n.hi-n.lo > 1 {
		rest, child := n.split()
		if !c.QuickSendSigned(&s, buf, child.head) {
			break
		}
		n.branch = rest
	}
	kept := n.parent < 0 && n.hi-n.lo == 1 && r.bcast == s.Number-1 && !c.MayHaveStrays() && !r.misused.Load() && !c.Revoked()
	r.bcast, r.kept = s.Number, kept
	if c.UnlockEngine(); kept {
		return true, nil
	}
	return true, r.finishBcast(&s, buf, n)
}

// finishBcast does any part of a QuickBcast that has to wait, and lets go of r.mu.
func (r *Runner) finishBcast(s *comm.Signature, buf []byte, rest node) (err error) {
	defer r.mu.Unlock()
	if rest.parent >= 0 {
		err = r.context.RecvSigned(s, buf, rest.parent)
	}
	for child := range rest.children {
		if err == nil {
			err = r.context.SendSigned(s, buf, child.head)
		}
	}
	return r.conclude(s.Number, err)
}
