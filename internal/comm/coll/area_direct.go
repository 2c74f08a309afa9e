package coll

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/contest"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// directPiece keeps what a rank has read in its cache until it has combined and written it.
const directPiece = 256 << 10

// findCopiers tries whether each rank can read and write the memory of all others.
func (b *area) findCopiers() error {
	if len(b.slots) > flatLimit {
		return nil
	}
	probe, got := make([]byte, len(b.slots)), make([]byte, 1)
	if err := b.expose(probe, probe, contest.Direct); err != nil {
		return err
	}
	found, failed := make([]transport.Copier, len(b.slots)), []byte{0}
	for i := range b.slots {
		if i == b.ranks.rank {
			continue
		}
		c, at := b.context.Copier(b.ranks.peer(i)), b.address(i, exposedDst, b.ranks.rank)
		found[i] = c
		if c == nil || c.Read(got, at) != nil || c.Write(at, got) != nil {
			failed[0] = 1
		}
	}
	err := b.reduce(failed, failed, 1, datatype.BitOr.Kernel(datatype.Byte))
	if err == nil && failed[0] == 0 {
		b.copiers, b.traits = found, b.traits|copiers
	}
	return err
}

// The buffers that a rank exposes.
const (
	exposedDst = iota
	exposedSrc
)

// Their addresses are followed by one byte.
const (
	exposedWish = 2 * 8
	exposure    = exposedWish + 1
)

// expose is a step that tells all ranks where this one's buffers are, and how it wishes to go on.
func (b *area) expose(dst, src []byte, wish contest.Way) error {
	b.exposed = [...][]byte{exposedDst: dst, exposedSrc: src}
	mine := b.begin(exposure)
	mine[exposedWish] = byte(wish)
	for i, buf := range b.exposed {
		binary.NativeEndian.PutUint64(mine[8*i:], uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))))
	}
	return b.meet()
}

func (b *area) address(slot, buffer, offset int) uint64 {
	return binary.NativeEndian.Uint64(b.payload(slot, exposure)[8*buffer:]) + uint64(offset)
}

func (b *area) wish(slot int) contest.Way { return contest.Way(b.payload(slot, exposure)[exposedWish]) }

// withdraw is the step after which no rank touches another's buffers. It reports whether
// all copies worked. If not, as after a process has shut others out, none is tried again.
// Meanwhile it moves src to dst, which takes up the time by which the others are later.
func (b *area) withdraw(failure error, dst, src []byte) (copied bool, err error) {
	mine := b.begin(1)
	mine[0] = 0
	if failure != nil {
		mine[0] = 1
	}
	b.publish()
	move(dst, src)
	if err := b.join(); err != nil {
		return false, err
	}
	b.exposed = [2][]byte{}
	for i := range b.slots {
		if b.payload(i, 1)[0] != 0 {
			b.copiers, b.traits = nil, b.traits&^copiers
		}
	}
	return b.copiers != nil, nil
}

// pull is collect for long parts, which it reads where they are. Only this rank's own may
// overlap dst, so if it reports false, src is intact for another way.
func (b *area) pull(dst, src []byte, offset int) (copied bool, err error) {
	if err := b.expose(dst, src, contest.Direct); err != nil {
		return false, err
	}
	return b.pullExposed(dst, src, offset)
}

func (b *area) pullExposed(dst, src []byte, offset int) (copied bool, err error) {
	slots := len(b.slots)
	n := len(dst) / slots
	for step := 1; step < slots && n > 0 && err == nil; step++ {
		i := (b.ranks.rank + step) % slots
		err = b.copiers[i].Read(dst[i*n:][:n], b.address(i, exposedSrc, offset))
	}
	return b.withdraw(err, dst[b.ranks.rank*n:][:n], src[offset:])
}

// reduceDirect has each rank read its share of every src, and write the result to the
// dst of root, or of all if that is everyone. The op must be commutative.
func (b *area) reduceDirect(s *comm.Schedule, dst, src []byte, op *datatype.Reduction, root int) error {
	if err := b.expose(dst, src, contest.Direct); err != nil {
		return err
	}
	return b.reduceExposed(s, dst, src, op, root)
}

func (b *area) reduceExposed(s *comm.Schedule, dst, src []byte, op *datatype.Reduction, root int) (err error) {
	me, parts, piece := b.ranks.rank, evenly(len(src), op.Unit, len(b.slots)), max(directPiece/op.Unit, 1)*op.Unit
	spare := s.Scratch(aligned(piece) * 2 * bits.Len(uint(len(b.slots)-1)))
	at, end := parts.at(me), parts.at(me+1)
	var unsent []byte // the result from at on, while a rank may lack it
	for at < end {
		n := min(piece, end-at)
		sum := spare[:n]
		if len(dst) > 0 {
			sum = dst[at:][:n]
		}
		if err = b.readShare(sum, src[at:][:n], at, op.Kernel, spare); err != nil {
			break
		}
		if err = b.writeOthers(sum, at, root); err != nil {
			unsent = sum
			break
		}
		at += n
	}
	if copied, err := b.withdraw(err, nil, nil); copied || err != nil {
		return err
	}
	return b.resume(dst, src, &parts, op.Kernel, at, unsent, spare[aligned(piece):])
}

// readShare fills sum with mine and what the other ranks' src have from an offset on, combined. It goes
// up the tree of brackets from this rank. sum may be mine, which then stays as it is unless every read works.
func (b *area) readShare(sum, mine []byte, offset int, k datatype.Kernel, spare []byte) error {
	others := branch{b.ranks.rank, 0, len(b.slots)}.smallestFirst(make([]branch, 0, usualDepth))
	partial, spare := sum, spare[aligned(len(sum)):]
	if same(sum, mine) {
		partial, spare = spare[:len(sum)], spare[aligned(len(sum)):]
	}
	for i, c := range others {
		into, rest := partial, spare
		if i > 0 {
			into, rest = spare[:len(sum)], spare[aligned(len(sum)):]
		}
		if err := b.readFolded(into, c.lo, c.hi, offset, k, rest); err != nil {
			return err
		}
		switch {
		case i > 0:
			k(partial, into)
		case len(others) == 1 && same(sum, mine): // the only read
			k(sum, partial)
			return nil
		default:
			k(partial, mine)
		}
	}
	move(sum, partial)
	return nil
}

// readFolded fills sum from an offset on in the src of the ranks from lo up to hi, combined.
func (b *area) readFolded(sum []byte, lo, hi, offset int, k datatype.Kernel, spare []byte) error {
	if hi-lo == 1 {
		return b.copiers[lo].Read(sum, b.address(lo, exposedSrc, offset))
	}
	mid, upper := lo+half(hi-lo), spare[:len(sum)]
	err := b.readFolded(sum, lo, mid, offset, k, spare)
	if err == nil {
		err = b.readFolded(upper, mid, hi, offset, k, spare[aligned(len(sum)):])
	}
	if err == nil {
		k(sum, upper)
	}
	return err
}

// writeOthers puts sum at an offset in the dst of the other ranks that want it.
func (b *area) writeOthers(sum []byte, offset, root int) error {
	for step := 1; step < len(b.slots); step++ {
		if i := (b.ranks.rank + step) % len(b.slots); root == everyone || i == root {
			if err := b.copiers[i].Write(b.address(i, exposedDst, offset), sum); err != nil {
				return err
			}
		}
	}
	return nil
}

// resume finishes a reduceDirect without direct copies. It cannot start again, since
// in place the results have replaced operands: each rank says how far it got with its
// share, and passes on the result that it could not write.
func (b *area) resume(dst, src []byte, parts *layout, k datatype.Kernel, at int, unsent, spare []byte) error {
	for slot := range b.slots {
		got := [2]int{at, at + len(unsent)}
		if err := b.bcast(datatype.BytesOf(got[:]), slot); err != nil {
			return err
		}
		sent, summed, end := got[0], got[1], parts.at(slot+1)
		result, rest := spare[:summed-sent], []byte(nil)
		if len(dst) > 0 {
			result, rest = dst[sent:summed], dst[summed:end]
		}
		if slot == b.ranks.rank {
			result = unsent
		}
		if err := b.bcast(result, slot); err != nil {
			return err
		}
		if err := b.reduce(rest, src[summed:end], parts.unit, k); err != nil {
			return err
		}
	}
	return nil
}
