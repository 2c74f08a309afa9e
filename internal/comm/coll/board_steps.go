package coll

import "github.com/muster-mpi/muster/internal/comm/reduce"

// foldLimit is how many bytes of its peers a rank reads before it would rather share the work.
const foldLimit = 32 << 10

// bcast goes piece by piece. Root writes one while the others read the one before.
func (b *board) bcast(buf []byte, root int) error {
	for {
		piece := buf[:min(len(buf), b.room)]
		if mine := b.begin(len(piece)); b.me == root {
			copy(mine, piece)
		}
		if err := b.meet(); err != nil {
			return err
		}
		if b.me != root {
			copy(piece, b.payload(root, len(piece)))
		}
		if buf = buf[len(piece):]; len(buf) == 0 {
			return nil
		}
	}
}

// reduce leaves the ranks' src, combined, in dst on those that pass one. An element must fit in a payload.
func (b *board) reduce(dst, src []byte, elem int, k reduce.Kernel) error {
	n := len(src)
	if n > b.room {
		n = b.room / elem * elem
	}
	for {
		if err := b.reducePiece(dst[:min(n, len(dst))], src[:n], elem, k); err != nil {
			return err
		}
		if dst, src = dst[min(n, len(dst)):], src[n:]; len(src) == 0 {
			return nil
		}
		n = min(n, len(src))
	}
}

func (b *board) reducePiece(dst, src []byte, elem int, k reduce.Kernel) error {
	n, seats := len(src), len(b.seats)
	copy(b.begin(n), src)
	if !b.flat {
		err := b.climb(n, k)
		if err == nil {
			copy(dst, b.payload(0, n))
		}
		return err
	}
	if err := b.meet(); err != nil {
		return err
	}
	if n*(seats-1) <= foldLimit {
		b.fold(dst, n, 0, seats, k)
		return nil
	}
	cuts := evenly(n, elem, seats)
	share := b.sum[:cuts.size(b.me, b.me+1)]
	b.fold(share, n, cuts.at(b.me), seats, k)
	if err := b.post(share); err != nil || len(dst) == 0 {
		return err
	}
	for i := range seats {
		part := cuts.Part(dst, i)
		copy(part, b.payload(i, len(part)))
	}
	return nil
}

// fold fills dst from offset on in the first seats' payloads of n bytes, combined in order.
func (b *board) fold(dst []byte, n, offset, seats int, k reduce.Kernel) {
	if len(dst) == 0 || seats == 0 {
		return
	}
	copy(dst, b.payload(0, n)[offset:])
	for i := 1; i < seats; i++ {
		k.Combine(dst, b.payload(i, n)[offset:][:len(dst)])
	}
}

// scan combines the src of the first seats, which must fit in a payload.
func (b *board) scan(dst, src []byte, offset, seats int, k reduce.Kernel) error {
	err := b.post(src)
	if err == nil {
		b.fold(dst, len(src), offset, seats, k)
	}
	return err
}

// collect posts src, and fills each of dst's equal parts from offset on in that seat's payload.
func (b *board) collect(dst, src []byte, offset int) error {
	if err := b.post(src); err != nil || len(dst) == 0 {
		return err
	}
	n := len(dst) / len(b.seats)
	for i := range b.seats {
		copy(dst[i*n:][:n], b.payload(i, len(src))[offset:])
	}
	return nil
}

// scatter needs all of root's src to fit in a payload.
func (b *board) scatter(dst, src []byte, root int) error {
	n := len(dst) * len(b.seats)
	copy(b.begin(n), src)
	err := b.meet()
	switch {
	case err != nil:
	case b.me == root:
		move(dst, src[root*len(dst):])
	default:
		copy(dst, b.payload(root, n)[b.me*len(dst):])
	}
	return err
}
