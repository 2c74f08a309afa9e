package coll

import "github.com/muster-mpi/muster/internal/comm/reduce"

const (
	// longPart is the mean length of a rank's part from which bytes count for more than rounds.
	longPart = 16 << 10
	// longVector is the length from which a tree's root is worth relieving.
	longVector = 256 << 10
)

// branch is a range of ranks, and the one that stands for them.
type branch struct{ head, lo, hi int }

// node is a rank's place in a binomial tree that is made by halving the range of
// ranks. Whatever the root, each subtree is a range: its parts lie together in a
// buffer, and its operands stay in order.
type node struct {
	branch
	parent   int // -1 at the root
	children int
	child    [31]branch // the largest first
}

func (n *node) place(t Team, root int) {
	rank := t.Rank()
	b := branch{root, 0, t.Size()}
	n.branch, n.parent = b, -1
	for b.hi-b.lo > 1 {
		mid := (b.lo + b.hi + 1) / 2
		var other branch
		if b.head < mid {
			other, b.hi = branch{mid, mid, b.hi}, mid
		} else {
			other, b.lo = branch{b.lo, b.lo, mid}, mid
		}
		switch {
		case rank == b.head:
			n.child[n.children] = other
			n.children++
		case rank == other.head:
			n.branch, n.parent, b = other, b.head, other
		case other.lo <= rank && rank < other.hi:
			b = other
		}
	}
}

// Bcast copies root's buf to all ranks: down a tree, or if it is long by scattering
// it and gathering it everywhere. Root only reads buf.
func Bcast(t Team, buf []byte, root int) error {
	if t.Size() > 4 && len(buf) >= longVector {
		cuts := evenly(len(buf), 1, t.Size())
		if err := scatterTree(t, cuts.Part(buf, t.Rank()), buf, cuts, root); err != nil {
			return err
		}
		return allgatherBut(t, buf, cuts, root)
	}
	var n node
	if n.place(t, root); n.parent >= 0 {
		if err := t.Recv(buf, n.parent); err != nil {
			return err
		}
	}
	for _, c := range n.child[:n.children] {
		if err := t.Send(buf, c.head); err != nil {
			return err
		}
	}
	return nil
}

// Reduce leaves the ranks' src, combined, in root's dst. Others may pass nil, or a dst
// to work in. It goes up a tree, or if src is long by Rabenseifner's algorithm.
func Reduce(t Team, dst, src []byte, elem int, op reduce.Op, root int) error {
	if t.Size() > 2 && len(src) >= longVector {
		cuts := evenly(len(src), elem, t.Size())
		mine := t.Scratch(cuts.size(t.Rank(), t.Rank()+1))
		if err := ReduceScatter(t, mine, src, cuts, op); err != nil {
			return err
		}
		return Gather(t, dst, mine, cuts, root)
	}
	var n node
	if n.place(t, root); n.children == 0 && n.parent >= 0 {
		return t.Send(src, n.parent)
	}
	if dst == nil {
		dst = t.Scratch(len(src))
	}
	sum, i := dst, n.children-1
	if i >= 0 && !same(dst, src) && (op.Commutative || n.child[i].head < n.head) {
		// Receiving straight into dst saves copying src there.
		if err := t.Recv(sum, n.child[i].head); err != nil {
			return err
		}
		op.Combine(sum, src)
		i--
	} else {
		copy(sum, src)
	}
	for theirs := t.Scratch(len(src) * min(i+1, 1)); i >= 0; i-- {
		if err := t.Recv(theirs, n.child[i].head); err != nil {
			return err
		}
		if n.child[i].head < n.head {
			sum, theirs = theirs, sum
		}
		op.Combine(sum, theirs)
	}
	if n.parent >= 0 {
		return t.Send(sum, n.parent)
	}
	copy(dst, sum)
	return nil
}

// Gather puts each rank's src into its part of root's dst. All ranks know the cuts.
func Gather(t Team, dst, src []byte, cuts Cuts, root int) error {
	if cuts.mean() >= longPart {
		return Gatherv(t, dst, src, cuts, root)
	}
	var n node
	if n.place(t, root); n.parent >= 0 {
		dst = t.Scratch(cuts.size(n.lo, n.hi))
	}
	base := cuts.at(n.lo)
	copy(dst[cuts.at(n.head)-base:], src)
	for i := n.children - 1; i >= 0; i-- {
		c := n.child[i]
		if err := t.Recv(dst[cuts.at(c.lo)-base:cuts.at(c.hi)-base], c.head); err != nil {
			return err
		}
	}
	if n.parent < 0 {
		return nil
	}
	return t.Send(dst, n.parent)
}

// Gatherv is Gather where only root knows the cuts. Each rank sends straight to it.
func Gatherv(t Team, dst, src []byte, cuts Cuts, root int) error {
	if t.Rank() != root {
		return t.Send(src, root)
	}
	for rank := range t.Size() {
		if rank == root {
			copy(cuts.Part(dst, rank), src)
		} else if err := t.Recv(cuts.Part(dst, rank), rank); err != nil {
			return err
		}
	}
	return nil
}

// Scatter fills each rank's dst with its part of root's src. All ranks know the cuts.
func Scatter(t Team, dst, src []byte, cuts Cuts, root int) error {
	if cuts.mean() >= longPart {
		return Scatterv(t, dst, src, cuts, root)
	}
	return scatterTree(t, dst, src, cuts, root)
}

func scatterTree(t Team, dst, src []byte, cuts Cuts, root int) error {
	var n node
	if n.place(t, root); n.parent >= 0 {
		src = t.Scratch(cuts.size(n.lo, n.hi))
		if err := t.Recv(src, n.parent); err != nil {
			return err
		}
	}
	base := cuts.at(n.lo)
	for _, c := range n.child[:n.children] {
		if err := t.Send(src[cuts.at(c.lo)-base:cuts.at(c.hi)-base], c.head); err != nil {
			return err
		}
	}
	move(dst, src[cuts.at(n.head)-base:])
	return nil
}

// Scatterv is Scatter where only root knows the cuts. It sends straight to each rank.
func Scatterv(t Team, dst, src []byte, cuts Cuts, root int) error {
	if t.Rank() != root {
		return t.Recv(dst, root)
	}
	for rank := range t.Size() {
		if rank == root {
			move(dst, cuts.Part(src, rank))
		} else if err := t.Send(cuts.Part(src, rank), rank); err != nil {
			return err
		}
	}
	return nil
}

// move is copy, but leaves a buffer that is in place unwritten: the caller may be reading it.
func move(dst, src []byte) {
	if !same(dst, src) {
		copy(dst, src)
	}
}
