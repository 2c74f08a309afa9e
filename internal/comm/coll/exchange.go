package coll

import "cmp"

// stepsAtOnce is how far a pairwise exchange sends ahead. In lockstep, each rank
// would wait for a different one in every step.
const stepsAtOnce = 32

// bruckLimit is the longest part for which Alltoall forwards data to save rounds.
const bruckLimit = 256

// Allgather gives all ranks each rank's part of buf: round a ring if the parts are
// long, and else by Bruck's algorithm.
func Allgather(t Team, buf []byte, cuts Cuts) error { return allgatherBut(t, buf, cuts, noRank) }

const noRank = -1

// allgatherBut leaves out a rank that has all of buf already: that one only sends.
func allgatherBut(t Team, buf []byte, cuts Cuts, full int) error {
	rank, size := t.Rank(), t.Size()
	pass := func(dst []byte, from int, src []byte, to int) error {
		switch full {
		case rank:
			return t.Send(src, to)
		case to:
			return t.Recv(dst, from)
		}
		return t.Exchange(dst, from, src, to)
	}
	if size <= 3 || cuts.mean() >= longPart {
		from, to := around(t, 1)
		for step := range size - 1 {
			out, in := (rank-step+size)%size, (from-step+size)%size
			if err := pass(cuts.Part(buf, in), from, cuts.Part(buf, out), to); err != nil {
				return err
			}
		}
		return nil
	}
	// turned is buf with this rank's part first, and first(n) the length of n parts of it.
	turned := t.Scratch(len(buf))
	first := func(n int) int { return cuts.size(rank, min(rank+n, size)) + cuts.at(max(rank+n-size, 0)) }
	if rank == full {
		copy(turned[copy(turned, buf[cuts.at(rank):]):], buf)
	} else {
		copy(turned, cuts.Part(buf, rank))
	}
	for have := 1; have < size; have *= 2 {
		n := min(have, size-have)
		to, from := around(t, have)
		if err := pass(turned[first(have):first(have+n)], from, turned[:first(n)], to); err != nil {
			return err
		}
	}
	if rank != full {
		copy(buf, turned[copy(buf[cuts.at(rank):], turned):])
	}
	return nil
}

// Alltoall sends each rank its part of src, and receives its part of dst. The parts are equal.
func Alltoall(t Team, dst, src []byte, cuts Cuts) error {
	rank, size, n := t.Rank(), t.Size(), cuts.mean()
	if size < 8 || n > bruckLimit {
		return Alltoallv(t, dst, cuts, src, cuts)
	}
	// Bruck: part i of turned has i ranks to travel, and takes one step for each bit of i.
	turned, out, in := t.Scratch(len(src)), t.Scratch(size/2*n), t.Scratch(size/2*n)
	copy(turned[copy(turned, src[rank*n:]):], src)
	for bit := 1; bit < size; bit *= 2 {
		packed := 0
		for i := bit; i < size; i += 2 * bit {
			packed += copy(out[packed:], turned[i*n:min(i+bit, size)*n])
		}
		from, to := around(t, bit)
		if err := t.Exchange(in[:packed], from, out[:packed], to); err != nil {
			return err
		}
		for i, rest := bit, in; i < size; i += 2 * bit {
			rest = rest[copy(turned[i*n:min(i+bit, size)*n], rest):]
		}
	}
	for i := range size {
		copy(dst[(rank-i+size)%size*n:], turned[i*n:][:n])
	}
	return nil
}

// Alltoallv is Alltoall for parts of any length, by pairwise exchange.
func Alltoallv(t Team, dst []byte, in Cuts, src []byte, out Cuts) error {
	if same(dst, src) {
		src = clone(t, src)
	}
	for first := 1; first < t.Size(); first += stepsAtOnce {
		end := min(first+stepsAtOnce, t.Size())
		for step := first; step < end; step++ {
			_, to := around(t, step)
			t.Post(out.Part(src, to), to)
		}
		var err error
		for step := first; step < end; step++ {
			from, _ := around(t, step)
			err = cmp.Or(err, t.Recv(in.Part(dst, from), from))
		}
		if err = cmp.Or(err, t.Settle()); err != nil {
			return err
		}
	}
	copy(in.Part(dst, t.Rank()), out.Part(src, t.Rank()))
	return nil
}
