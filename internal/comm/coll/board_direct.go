package coll

import (
	"encoding/binary"
	"fmt"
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
		c, at := b.group.Copier(rank), b.address(i, 0, b.me)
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

// withdraw is the step after which no rank touches another's buffers. A rank whose
// copy failed says so, since its peers may lack what it was to write.
func (b *board) withdraw(failure error) error {
	mine := b.begin(1)
	if mine[0] = 0; failure != nil {
		mine[0] = 1
	}
	if err := b.meet(); err != nil {
		return err
	}
	b.exposed = [2][]byte{}
	if failure != nil {
		return fmt.Errorf("%w: copying between processes: %w", transport.ErrPeerLost, failure)
	}
	for i, rank := range b.ranks {
		if b.payload(i, 1)[0] != 0 {
			return fmt.Errorf("%w: rank %d can no longer copy between processes", transport.ErrPeerLost, rank)
		}
	}
	return nil
}

// pull is collect for long parts, which it reads where they are. Only this rank's own may overlap dst.
func (b *board) pull(dst, src []byte, offset int) error {
	err := b.expose(dst, src)
	if err != nil {
		return err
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
// dst of root, or of all if that is negative. The op must be commutative.
func (b *board) reduceDirect(t Team, dst, src []byte, elem int, k reduce.Kernel, root int) error {
	err := b.expose(dst, src)
	if err != nil {
		return err
	}
	seats := len(b.seats)
	cuts, piece := evenly(len(src), elem, seats), max(directPiece/elem, 1)*elem
	spare, theirs := t.Scratch(piece), t.Scratch(piece)
	for at, end := cuts.at(b.me), cuts.at(b.me+1); at < end && err == nil; at += piece {
		n := min(piece, end-at)
		sum, mine := spare[:n], src[at:][:n]
		if len(dst) > 0 {
			sum = dst[at:][:n]
		}
		for step := 1; step < seats && err == nil; step++ {
			into, operand := theirs[:n], theirs[:n]
			if step == 1 && !same(sum, mine) {
				into, operand = sum, mine
			}
			i := (b.me + step) % seats
			err = b.copiers[i].Read(into, b.address(i, exposedSrc, at))
			k.Combine(sum, operand)
		}
		for step := 1; step < seats && err == nil; step++ {
			if i := (b.me + step) % seats; root < 0 || i == root {
				err = b.copiers[i].Write(b.address(i, exposedDst, at), sum)
			}
		}
	}
	return b.withdraw(err)
}
