package coll

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// branch is a range of ranks, and the one that stands for them.
type branch struct{ head, lo, hi int }

// node is a rank's place in a binomial tree that is made by halving the range of
// ranks. Whatever the root, each subtree is a range: its parts lie together in a
// buffer, and its operands are bracketed as half says.
type node struct {
	branch
	parent int // -1 at the root
}

// split returns the half of b that has its head, and the other.
func (b branch) split() (kept, other branch) {
	mid := b.lo + half(b.hi-b.lo)
	if b.head < mid {
		return branch{b.head, b.lo, mid}, branch{mid, mid, b.hi}
	}
	return branch{b.head, mid, b.hi}, branch{b.lo, b.lo, mid}
}

func place(rank, root, ranks int) node {
	n := node{branch{root, 0, ranks}, -1}
	for n.head != rank {
		kept, other := n.split()
		if n.branch = kept; other.lo <= rank && rank < other.hi {
			n = node{other, kept.head}
		}
	}
	return n
}

// children yields b's subtrees, the largest first.
func (b branch) children(yield func(branch) bool) {
	for b.hi-b.lo > 1 {
		var child branch
		if b, child = b.split(); !yield(child) {
			return
		}
	}
}

// smallestFirst appends b's subtrees to room, in the order in which its head would add their operands.
func (b branch) smallestFirst(room []branch) []branch {
	for child := range b.children {
		room = append(room, child)
	}
	slices.Reverse(room)
	return room
}

// usualDepth is room for the children in all but the largest trees.
const usualDepth = 12

// within returns c's parts of a buffer that holds only n's.
func (n node) within(buf []byte, parts *layout, c branch) []byte {
	base := parts.at(n.lo)
	return buf[parts.at(c.lo)-base : parts.at(c.hi)-base]
}

func (n node) own() branch { return branch{n.head, n.head, n.head + 1} }

// bcast copies root's buf to all ranks. Root only reads it.
func bcast(t *team, buf []byte, root int) {
	if bcastRules.choose(t.size, len(buf), 0) == scatterAllgather {
		parts := evenly(len(buf), 1, t.size)
		scatterTree(t, parts.part(buf, t.rank), buf, &parts, root)
		allgatherBut(t, buf, &parts, root)
		return
	}
	n := place(t.rank, root, t.size)
	if n.parent >= 0 {
		t.recv(buf, n.parent)
	}
	for c := range n.children {
		t.send(buf, c.head)
	}
}

// reduce leaves the ranks' src, combined, in root's dst. Others may pass nil, or a dst to work in.
func reduce(t *team, dst, src []byte, op *datatype.Reduction, root int) {
	if reduceRules.choose(t.size, len(src), 0) == reduceScatterGather {
		parts := evenly(len(src), op.Unit, t.size)
		mine := t.Scratch(parts.size(t.rank, t.rank+1))
		reduceScatter(t, mine, src, &parts, op)
		gather(t, dst, mine, &parts, root)
		return
	}
	n := place(t.rank, root, t.size)
	children := n.smallestFirst(make([]branch, 0, usualDepth))
	if len(children) == 0 && n.parent >= 0 {
		t.send(src, n.parent)
		return
	}
	if dst == nil {
		dst = t.Scratch(len(src))
	}
	sum := dst
	if len(children) > 0 && !same(dst, src) && (op.Commutative() || children[0].head < n.head) {
		// Receiving straight into dst saves copying src there.
		t.recv(sum, children[0].head)
		t.Combine(sum, src)
		children = children[1:]
	} else {
		t.Copy(sum, src)
	}
	theirs := t.Scratch(len(src) * min(len(children), 1))
	for _, c := range children {
		t.recv(theirs, c.head)
		if c.head < n.head {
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
	n := place(t.rank, root, t.size)
	if n.parent >= 0 && n.hi-n.lo == 1 {
		t.send(src, n.parent)
		return
	} else if n.parent >= 0 {
		dst = t.Scratch(parts.size(n.lo, n.hi))
	}
	t.Copy(n.within(dst, parts, n.own()), src)
	for c := range n.children {
		t.expect(n.within(dst, parts, c), c.head)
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
	meanwhile := len(src) > comm.CopySlice // a long copy goes on beside the messages, and a short one is done before they come
	if !meanwhile {
		t.Copy(parts.part(dst, root), src)
	}
	for step := 1; step < t.size; step++ {
		_, from := t.around(step)
		t.expect(parts.part(dst, from), from)
		if step%stepsAtOnce == 0 {
			t.Wait()
		}
	}
	if meanwhile {
		t.Copy(parts.part(dst, root), src)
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
	n := place(t.rank, root, t.size)
	if n.parent >= 0 && n.hi-n.lo == 1 {
		t.recv(dst, n.parent)
		return
	} else if n.parent >= 0 {
		src = t.Scratch(parts.size(n.lo, n.hi))
		t.recv(src, n.parent)
	}
	for c := range n.children {
		t.send(n.within(src, parts, c), c.head)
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
