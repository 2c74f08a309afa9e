package coll

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/datatype"
)

// bcast goes piece by piece. Root writes one while the others read the one before.
func (b *area) bcast(buf []byte, root int) error {
	for {
		piece := buf[:min(len(buf), b.room)]
		if mine := b.begin(len(piece)); b.ranks.rank == root {
			datatype.Copy(mine, piece)
		}
		if err := b.meet(); err != nil {
			return err
		}
		if b.ranks.rank != root {
			datatype.Copy(piece, b.payload(root, len(piece)))
		}
		if buf = buf[len(piece):]; len(buf) == 0 {
			return nil
		}
	}
}

// reduce leaves the ranks' src, combined, in dst on those that pass one. A unit must fit in a payload.
func (b *area) reduce(dst, src []byte, unit int, k datatype.Kernel) error {
	n := len(src)
	if n > b.room {
		n = b.room / unit * unit
	}
	for {
		if err := b.reducePiece(dst[:min(n, len(dst))], src[:n], unit, k); err != nil {
			return err
		}
		if dst, src = dst[min(n, len(dst)):], src[n:]; len(src) == 0 {
			return nil
		}
		n = min(n, len(src))
	}
}

func (b *area) reducePiece(dst, src []byte, unit int, k datatype.Kernel) error {
	n, slots, me := len(src), len(b.slots), b.ranks.rank
	datatype.Copy(b.begin(n), src)
	if b.traits&flat == 0 {
		err := b.climb(n, k)
		if err == nil {
			datatype.Copy(dst, b.payload(0, n))
		}
		return err
	}
	if err := b.meet(); err != nil {
		return err
	}
	if slots == 2 && len(dst) > 0 {
		if n > shortPayload {
			b.foldPair(dst, src, k)
		} else { // as below, less the calls
			datatype.Copy(dst, b.payload(0, n))
			k(dst, b.payload(1, n))
		}
		return nil
	}
	if n*(slots-1) <= foldLimit {
		b.foldPayloads(dst, n, 0, 0, slots, k)
		return nil
	}
	parts := evenly(n, unit, slots)
	share := b.temporary(parts.size(me, me+1))
	b.foldPayloads(share, n, parts.at(me), 0, slots, k)
	if err := b.post(share); err != nil || len(dst) == 0 {
		return err
	}
	for i := range slots {
		part := parts.part(dst, i)
		datatype.Copy(part, b.payload(i, len(part)))
	}
	return nil
}

// reduceAtRoot has root do all the work. To share it takes a second step, which costs more where ranks take turns on a CPU.
func (b *area) reduceAtRoot(dst, src []byte, op *datatype.Reduction, root int) error {
	for at, most := 0, b.room/op.Unit*op.Unit; ; at += most {
		n := min(most, len(src)-at)
		if err := b.post(src[at:][:n]); err != nil {
			return err
		}
		if b.ranks.rank == root {
			b.foldPayloads(dst[at:][:n], n, 0, 0, len(b.slots), op.Kernel)
		}
		if at+n == len(src) {
			return nil
		}
	}
}

func aligned(n int) int { return (n + 15) &^ 15 }

// workspace returns room for a temporary of n bytes, and for the partial sums of a fold as long.
func (b *area) workspace(n int) []byte {
	if need := aligned(n) * (1 + bits.Len(uint(len(b.slots)-1))); len(b.spare) < need {
		b.spare = datatype.Aligned(need)
	}
	return b.spare
}

func (b *area) temporary(n int) []byte { return b.workspace(n)[:n] }

// foldPayloads fills dst from an offset on in some slots' payloads of n bytes, combined.
func (b *area) foldPayloads(dst []byte, n, offset, lo, hi int, k datatype.Kernel) {
	if len(dst) > 0 {
		b.fold(dst, lo, hi, func(i int) []byte { return b.payload(i, n)[offset:][:len(dst)] }, k)
	}
}

// fold fills dst with the operands from lo up to hi, combined. dst may be the first of them.
func (b *area) fold(dst []byte, lo, hi int, operand func(int) []byte, k datatype.Kernel) {
	var spare []byte
	if hi-lo > 3 {
		spare = b.workspace(len(dst))[aligned(len(dst)):]
	}
	fold(dst, lo, hi, operand, k, spare)
}

func fold(dst []byte, lo, hi int, operand func(int) []byte, k datatype.Kernel, spare []byte) {
	if hi-lo == 1 {
		move(dst, operand(lo))
		return
	}
	mid := lo + half(hi-lo)
	fold(dst, lo, mid, operand, k, spare)
	if hi-mid == 1 {
		k(dst, operand(mid))
		return
	}
	fold(spare[:len(dst)], mid, hi, operand, k, spare[aligned(len(dst)):])
	k(dst, spare[:len(dst)])
}

// move is copy, but leaves a buffer that is in place unwritten: the caller may be reading it.
func move(dst, src []byte) {
	if !same(dst, src) {
		datatype.Copy(dst, src)
	}
}

// reduceScatter fills dst from an offset on in the ranks' src, combined, which must fit in a payload.
func (b *area) reduceScatter(dst, src []byte, offset int, k datatype.Kernel) error {
	err := b.post(src)
	if err == nil {
		b.foldPayloads(dst, len(src), offset, 0, len(b.slots), k)
	}
	return err
}

// scan brackets the lower ranks' src as recursive doubling would: in a block for each bit of this rank's number.
func (b *area) scan(dst, src []byte, inclusive bool, k datatype.Kernel) error {
	if err := b.post(src); err != nil || len(src) == 0 {
		return err
	}
	started := inclusive
	if inclusive {
		move(dst, src)
	}
	for end := b.ranks.rank; end > 0; end, started = end&(end-1), true {
		block := b.temporary(len(src))
		b.foldPayloads(block, len(src), 0, end&(end-1), end, k)
		if started {
			k(block, dst)
		}
		datatype.Copy(dst, block)
	}
	return nil
}

// collect fills each part of n bytes of dst from an offset on in that slot's src, which has one such part, or one for
// each slot. A step carries a slice of every part, so dst may be src.
func (b *area) collect(dst, src []byte, n, offset int) error {
	if len(src) <= b.room {
		err := b.post(src)
		for i := 0; i < len(b.slots) && len(dst) > 0 && err == nil; i++ {
			datatype.Copy(dst[i*n:][:n], b.payload(i, len(src))[offset:])
		}
		return err
	}
	parts, wanted := len(src)/n, offset/n
	for at, most := 0, b.room/parts; at < n; at += most {
		width := min(most, n-at)
		mine := b.begin(parts * width)
		for i := range parts {
			datatype.Copy(mine[i*width:], src[i*n+at:][:width])
		}
		if err := b.meet(); err != nil {
			return err
		}
		for i := 0; i < len(b.slots) && len(dst) > 0; i++ {
			datatype.Copy(dst[i*n+at:][:width], b.payload(i, parts*width)[wanted*width:])
		}
	}
	return nil
}

// scatter needs all of root's src to fit in a payload.
func (b *area) scatter(dst, src []byte, root int) error {
	n, me := len(dst)*len(b.slots), b.ranks.rank
	datatype.Copy(b.begin(n), src)
	err := b.meet()
	switch {
	case err != nil:
	case me == root:
		move(dst, src[root*len(dst):])
	default:
		datatype.Copy(dst, b.payload(root, n)[me*len(dst):])
	}
	return err
}
