package coll

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
)

// branch is a range of ranks, and the one that stands for them.
type branch struct{ head, lo, hi int32 }

// node is a rank's place in a binomial tree that is made by halving the range of
// ranks. Whatever the root, each subtree is a range: its parts lie together in a
// buffer, and its operands are bracketed as half says.
type node struct {
	branch
	parent int // -1 at the root
	count  int
	child  [31]branch // the largest first
}

func (n *node) children() []branch { return n.child[:n.count] }

func (n *node) place(rank, root, ranks int) {
	own, b := int32(rank), branch{int32(root), 0, int32(ranks)}
	n.branch, n.parent = b, -1
	for b.hi-b.lo > 1 {
		mid := b.lo + int32(half(int(b.hi-b.lo)))
		var other branch
		if b.head < mid {
			other, b.hi = branch{mid, mid, b.hi}, mid
		} else {
			other, b.lo = branch{b.lo, b.lo, mid}, mid
		}
		switch {
		case own == b.head:
			n.child[n.count] = other
			n.count++
		case own == other.head:
			n.branch, n.parent, b = other, int(b.head), other
		case other.lo <= own && own < other.hi:
			b = other
		}
	}
}

// within returns c's parts of a buffer that holds only n's.
func (n *node) within(buf []byte, parts *layout, c branch) []byte {
	base := parts.at(int(n.lo))
	return buf[parts.at(int(c.lo))-base : parts.at(int(c.hi))-base]
}

func (n *node) own() branch { return branch{n.head, n.head, n.head + 1} }

// bcast copies root's buf to all ranks. Root only reads it.
func bcast(t *team, buf []byte, root int) {
	if bcastRules.choose(t.size, len(buf), 0) == scatterAllgather {
		parts := evenly(len(buf), 1, t.size)
		scatterTree(t, parts.part(buf, t.rank), buf, &parts, root)
		allgatherBut(t, buf, &parts, root)
		return
	}
	var n node
	n.place(t.rank, root, t.size)
	if n.parent >= 0 {
		t.recv(buf, n.parent)
	}
	for _, c := range n.children() {
		t.send(buf, int(c.head))
	}
}

// reduce leaves the ranks' src, combined, in root's dst. Others may pass nil, or a dst to work in.
func reduce(t *team, dst, src []byte, op *datatype.Reduction, root int) {
	if reduceRules.choose(t.size, len(src), 0) == reduceScatterGather {
		parts := evenly(len(src), op.Unit, t.size)
		mine := t.Scratch(parts.size(t.rank, t.rank+1))
		reduceScatter(t, mine, src, &parts)
		gather(t, dst, mine, &parts, root)
		return
	}
	var n node
	n.place(t.rank, root, t.size)
	if n.count == 0 && n.parent >= 0 {
		t.send(src, n.parent)
		return
	}
	if dst == nil {
		dst = t.Scratch(len(src))
	}
	sum, i := dst, n.count-1
	if i >= 0 && !same(dst, src) && (op.Commutative() || n.child[i].head < n.head) {
		// Receiving straight into dst saves copying src there.
		t.recv(sum, int(n.child[i].head))
		t.Combine(sum, src)
		i--
	} else {
		t.Copy(sum, src)
	}
	for theirs := t.Scratch(len(src) * min(i+1, 1)); i >= 0; i-- {
		t.recv(theirs, int(n.child[i].head))
		if n.child[i].head < n.head {
			sum, theirs = theirs, sum
		}
		t.Combine(sum, theirs)
	}
	if n.parent >= 0 {
		t.send(sum, n.parent)
	} else {
		t.Copy(dst, sum)
	}
}

// gather puts each rank's src into its part of root's dst. All ranks know the parts.
func gather(t *team, dst, src []byte, parts *layout, root int) {
	if rootedRules.choose(t.size, parts.total(), 0) == linear {
		gatherv(t, dst, src, parts, root)
		return
	}
	var n node
	n.place(t.rank, root, t.size)
	if n.parent >= 0 {
		dst = t.Scratch(parts.size(int(n.lo), int(n.hi)))
	}
	t.Copy(n.within(dst, parts, n.own()), src)
	for _, c := range slices.Backward(n.children()) {
		t.expect(n.within(dst, parts, c), int(c.head))
	}
	t.Wait()
	if n.parent >= 0 {
		t.send(dst, n.parent)
	}
}

// gatherv is gather where only root knows the parts. Each rank sends straight to it.
func gatherv(t *team, dst, src []byte, parts *layout, root int) {
	if t.rank != root {
		t.send(src, root)
		return
	}
	t.Copy(parts.part(dst, root), src)
	for step := 1; step < t.size; step++ {
		_, from := t.around(step)
		t.expect(parts.part(dst, from), from)
		if step%stepsAtOnce == 0 {
			t.Wait()
		}
	}
	t.Wait()
}

// scatter fills each rank's dst with its part of root's src. All ranks know the parts.
func scatter(t *team, dst, src []byte, parts *layout, root int) {
	if rootedRules.choose(t.size, parts.total(), 0) == linear {
		scatterv(t, dst, src, parts, root)
	} else {
		scatterTree(t, dst, src, parts, root)
	}
}

func scatterTree(t *team, dst, src []byte, parts *layout, root int) {
	var n node
	n.place(t.rank, root, t.size)
	if n.parent >= 0 {
		src = t.Scratch(parts.size(int(n.lo), int(n.hi)))
		t.recv(src, n.parent)
	}
	for _, c := range n.children() {
		t.send(n.within(src, parts, c), int(c.head))
	}
	t.Copy(dst, n.within(src, parts, n.own()))
}

// scatterv is scatter where only root knows the parts. It sends straight to each rank.
func scatterv(t *team, dst, src []byte, parts *layout, root int) {
	if t.rank != root {
		t.recv(dst, root)
		return
	}
	for step := 1; step < t.size; step++ {
		_, to := t.around(step)
		t.post(parts.part(src, to), to)
		if step%stepsAtOnce == 0 {
			t.Wait()
		}
	}
	t.Copy(dst, parts.part(src, root))
	t.Wait()
}
