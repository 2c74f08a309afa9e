package coll

import (
	"encoding/binary"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/reduce"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

// directPiece keeps what a rank has read in its cache until it has combined and written it.
const directPiece = 256 << 10

// findCopiers tries whether each rank can read and write the memory of all others.
func (b *board) findCopiers() error {
	if !b.flat {
		return nil
	}
	probe, got := make([]byte, len(b.seats)), make([]byte, 1)
	if err := b.expose(probe, probe); err != nil {
		return err
	}
	copiers, failed := make([]transport.Copier, len(b.seats)), []byte{0}
	for i, rank := range b.ranks {
		if i == b.me {
			continue
		}
		c, at := b.group.Copier(rank), b.address(i, exposedDst, b.me)
		if copiers[i] = c; c == nil || c.Read(got, at) != nil || c.Write(at, got) != nil {
			failed[0] = 1
		}
	}
	err := b.reduce(failed, failed, 1, reduce.Or[byte]{})
	if err == nil && failed[0] == 0 {
		b.copiers = copiers
	}
	return err
}

// The buffers that a rank exposes.
const (
	exposedDst = iota
	exposedSrc
)

// expose is a step that tells all ranks where this one's buffers are.
func (b *board) expose(dst, src []byte) error {
	b.exposed = [...][]byte{exposedDst: dst, exposedSrc: src}
	mine := b.begin(8 * len(b.exposed))
	for i, buf := range b.exposed {
		binary.NativeEndian.PutUint64(mine[8*i:], uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))))
	}
	return b.meet()
}

func (b *board) address(seat, buffer, offset int) uint64 {
	return binary.NativeEndian.Uint64(b.payload(seat, 8*len(b.exposed))[8*buffer:]) + uint64(offset)
}

// withdraw is the step after which no rank touches another's buffers. It reports whether
// all copies worked. If not, as after a process has shut others out, none is tried again.
func (b *board) withdraw(failure error) (copied bool, err error) {
	mine := b.begin(1)
	if mine[0] = 0; failure != nil {
		mine[0] = 1
	}
	if err := b.meet(); err != nil {
		return false, err
	}
	b.exposed = [2][]byte{}
	for i := range b.seats {
		if b.payload(i, 1)[0] != 0 {
			b.copiers = nil
		}
	}
	return b.copiers != nil, nil
}

// pull is collect for long parts, which it reads where they are. Only this rank's own may
// overlap dst, so if it reports false, src is intact for another way.
func (b *board) pull(dst, src []byte, offset int) (copied bool, err error) {
	if err := b.expose(dst, src); err != nil {
		return false, err
	}
	seats := len(b.seats)
	n := len(dst) / seats
	for step := 1; step < seats && n > 0 && err == nil; step++ {
		i := (b.me + step) % seats
		err = b.copiers[i].Read(dst[i*n:][:n], b.address(i, exposedSrc, offset))
	}
	move(dst[b.me*n:][:n], src[offset:])
	return b.withdraw(err)
}

// reduceDirect has each rank read its share of every src, and write the result to the
// dst of root, or of all if that is everyone. The op must be commutative.
func (b *board) reduceDirect(t Team, dst, src []byte, elem int, k reduce.Kernel, root int) error {
	err := b.expose(dst, src)
	if err != nil {
		return err
	}
	cuts, piece := evenly(len(src), elem, len(b.seats)), max(directPiece/elem, 1)*elem
	spare, theirs := t.Scratch(piece), t.Scratch(piece)
	at, end := cuts.at(b.me), cuts.at(b.me+1)
	var unsent []byte // the result from at on, while a rank may lack it
	for at < end {
		n := min(piece, end-at)
		sum, mine := spare[:n], src[at:][:n]
		if len(dst) > 0 {
			sum = dst[at:][:n]
		}
		others, operand := sum, mine
		if same(sum, mine) { // src must stay as it is until every read has worked
			others, operand = spare[:n], spare[:n]
		}
		if err = b.readOthers(others, theirs[:n], at, k); err != nil {
			break
		}
		k.Combine(sum, operand)
		if err = b.writeOthers(sum, at, root); err != nil {
			unsent = sum
			break
		}
		at += n
	}
	if copied, err := b.withdraw(err); copied || err != nil {
		return err
	}
	return b.resume(dst, src, cuts, k, at, unsent, theirs)
}

// readOthers fills sum from an offset on in the other ranks' src, combined.
func (b *board) readOthers(sum, spare []byte, offset int, k reduce.Kernel) error {
	for step, into := 1, sum; step < len(b.seats); step, into = step+1, spare {
		i := (b.me + step) % len(b.seats)
		if err := b.copiers[i].Read(into, b.address(i, exposedSrc, offset)); err != nil {
			return err
		}
		if step > 1 {
			k.Combine(sum, spare)
		}
	}
	return nil
}

// writeOthers puts sum at an offset in the dst of the other ranks that want it.
func (b *board) writeOthers(sum []byte, offset, root int) error {
	for step := 1; step < len(b.seats); step++ {
		if i := (b.me + step) % len(b.seats); root == everyone || i == root {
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
func (b *board) resume(dst, src []byte, cuts Cuts, k reduce.Kernel, at int, unsent, spare []byte) error {
	for seat := range b.seats {
		got := [2]int{at, at + len(unsent)}
		if err := b.bcast(bytesOf(&got), seat); err != nil {
			return err
		}
		sent, summed, end := got[0], got[1], cuts.at(seat+1)
		result, rest := spare[:summed-sent], []byte(nil)
		if len(dst) > 0 {
			result, rest = dst[sent:summed], dst[summed:end]
		}
		if seat == b.me {
			result = unsent
		}
		if err := b.bcast(result, seat); err != nil {
			return err
		}
		if err := b.reduce(rest, src[summed:end], cuts.Elem, k); err != nil {
			return err
		}
	}
	return nil
}
