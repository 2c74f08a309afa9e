package mpi

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
)

// collective is a call whose arguments are being checked. It keeps the first error.
type collective struct {
	coll.Call
	c    *Comm
	root int // or Undefined
	err  error
}

func prepare[T any](k *collective, c *Comm, kind comm.Collective, dst, src []T) {
	k.c, k.Kind, k.root = c, kind, Undefined
	d, err := comm.View(dst)
	if k.Dst, k.Type, k.err = d.Bytes, d.Type, err; err == nil {
		d, k.err = comm.View(src)
		k.Src = d.Bytes
	}
}

func (k *collective) run() error {
	if k.err == nil {
		k.err = k.c.coll.runner.Run(&k.Call)
	}
	return k.c.wrap(k.Kind.String(), k.root, k.err)
}

func (k *collective) start() Request {
	r := k.c.request(comm.Request{}, collectiveCall+call(k.Kind+comm.Nonblocking), k.root)
	if k.err == nil {
		k.In.Offsets, k.Out.Offsets = slices.Clone(k.In.Offsets), slices.Clone(k.Out.Offsets)
		r.op, k.err = k.c.coll.runner.Start(k.Call)
	}
	if k.err != nil {
		r.op = k.c.engine.Finished(comm.Status{}, k.err)
	}
	return r
}

func (k *collective) refuse(format string, args ...any) {
	if k.err == nil {
		k.err = fmt.Errorf("%w: %s", ErrArgument, fmt.Sprintf(format, args...))
	}
}

// rootedAt checks root, and reports whether it is this rank.
func (k *collective) rootedAt(root int) bool {
	if k.root, k.Root = root, int32(root); k.err == nil {
		k.err = k.c.checkRank(root)
	}
	return root == k.c.Rank()
}

func reduceWith[T any](k *collective, op Op[T]) {
	if op != nil {
		k.Reduction = op().op
	}
	switch k.Op = uint32(k.Reduction.Name); {
	case k.Reduction.Kernel == nil:
		k.refuse("op is nil")
	case k.Op == 0:
		k.refuse("this op is only for windows")
	}
}

func (k *collective) wantLength(name string, got, want int) {
	if got != want {
		k.refuse("%s has %d elements, and must have %d", name, got, want)
	}
}

// equalParts returns cuts of n elements for each rank.
func (k *collective) equalParts(n int) coll.Cuts {
	k.Length = int64(n)
	return coll.Cuts{Elem: int(k.Type.Size), Count: n * k.c.Size(), Parts: k.c.Size()}
}

// countedParts returns the cuts that counts describes, and keeps their offsets in store.
func (k *collective) countedParts(counts []int, store *[]int) coll.Cuts {
	size, total := k.c.Size(), 0
	k.wantLength("counts", len(counts), size)
	offsets := append((*store)[:0], 0)
	for rank, n := range counts {
		if n < 0 || n > math.MaxInt-total {
			k.refuse("the count for rank %d is %d", rank, n)
		}
		total += n
		offsets = append(offsets, total)
	}
	*store = offsets
	return coll.Cuts{Elem: int(k.Type.Size), Count: total, Parts: size, Offsets: offsets}
}

// ownCount returns this rank's count, if there is one.
func (k *collective) ownCount(counts []int) int {
	if k.err != nil {
		return 0
	}
	return counts[k.c.Rank()]
}

// agreeOn makes counts part of what the ranks compare. The hash is FNV-1a on words.
func (k *collective) agreeOn(counts []int) {
	for _, n := range counts {
		k.Length = (k.Length ^ int64(n)) * 1099511628211
	}
}

func identical(a, b []byte) bool {
	return len(a) == len(b) && unsafe.SliceData(a) == unsafe.SliceData(b)
}

// apartOrSame checks that the buffers do not overlap, unless they are one.
func (k *collective) apartOrSame() {
	if overlap(k.Dst, k.Src) && !identical(k.Dst, k.Src) {
		k.refuse("dst and src overlap, but are not the same slice")
	}
}

// apartOrOwn checks that part does not overlap whole, unless it is this rank's.
func (k *collective) apartOrOwn(part, whole []byte, cuts coll.Cuts) {
	if k.err == nil && overlap(part, whole) && !identical(part, cuts.Part(whole, k.c.Rank())) {
		k.refuse("dst and src overlap, but one is not this rank's part of the other")
	}
}
