package coll

import "github.com/muster-mpi/muster/internal/comm"

// The commonest collectives take so little time that the way through an execution would be half of it. quick
// does them on one host just as that would, so a rank that takes this way meets any that takes the other.

// quick runs a blocking collective if it is one of those, and reports whether it did.
func (r *Runner) quick(c *Call) (done bool, err error) {
	b := r.board
	if !r.hierarchy.oneHost() || c.Sides != nil || c.Dst.Layout != nil || c.Src.Layout != nil {
		return false, nil
	}
	switch {
	case c.Does == comm.Bcast && c.Length <= streamLimit && r.blocking > checkedCalls:
		return true, r.stream(c)
	case b == nil:
		return false, nil
	case c.Does == comm.Barrier:
		b.signature.Set(&c.Signature)
		b.step++
		err = b.meet()
	case c.Does == comm.Allreduce && c.Src.Size <= shortPayload && c.Reduction.Unit <= shortPayload:
		b.signature.Set(&c.Signature)
		err = b.reducePiece(c.Dst.Bytes(), c.Src.Bytes(), c.Reduction.Unit, c.Reduction.Kernel)
	default:
		return false, nil
	}
	if err == errRetired { //nolint:errorlint // it is never wrapped
		err = r.dropBoard()
		return err != nil, err
	}
	return true, err
}

// stream is bcast, for a short buffer whose root waits for nobody.
func (r *Runner) stream(c *Call) (err error) {
	n, buf := place(r.context.Rank(), int(c.Root), r.context.Size()), c.Src.Bytes()
	if n.parent >= 0 {
		buf = c.Dst.Bytes()
		err = r.context.RecvSigned(&c.Signature, buf, n.parent)
	}
	for child := range n.children {
		if err == nil {
			err = r.context.SendSigned(&c.Signature, buf, child.head)
		}
	}
	return err
}
