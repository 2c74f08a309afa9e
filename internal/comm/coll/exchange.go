package coll

// stepsAtOnce is how far a rank that talks to all others works ahead. In lockstep, it
// would wait for a different one in every step.
const stepsAtOnce = 32

// barrier ends once all ranks have entered it. It is the dissemination algorithm.
func barrier(t *team) {
	for step := 1; step < t.size; step *= 2 {
		from, to := t.around(step)
		t.exchange(nil, from, nil, to)
	}
}

// agree has each rank check its neighbour's call. Without it, ranks that each took
// themselves for the root of a broadcast would only send, and none would notice at once.
func agree(t *team) {
	if t.size > 1 {
		from, to := t.around(1)
		t.exchange(nil, from, nil, to)
	}
}

// allgather gives all ranks each rank's part of buf.
func allgather(t *team, buf []byte, parts *layout) { allgatherBut(t, buf, parts, noRank) }

// allgatherFrom is allgather with this rank's part still in src. Two ranks send it from there, and copy it meanwhile.
func allgatherFrom(t *team, buf, src []byte, parts *layout) {
	if t.size != 2 {
		t.Copy(parts.part(buf, t.rank), src)
		allgather(t, buf, parts)
		return
	}
	t.post(src, 1-t.rank)
	t.expect(parts.part(buf, 1-t.rank), 1-t.rank)
	t.Copy(parts.part(buf, t.rank), src)
	t.Wait()
}

const noRank = -1

// allgatherBut leaves out a rank that has all of buf already: that one only sends.
func allgatherBut(t *team, buf []byte, parts *layout, full int) {
	rank, size := t.rank, t.size
	pass := func(dst []byte, from int, src []byte, to int) {
		if to != full {
			t.post(src, to)
		}
		if rank != full {
			t.expect(dst, from)
		}
		t.Wait()
	}
	if allgatherRules.choose(size, len(buf), 0) == ring {
		from, to := t.around(1)
		for step := range size - 1 {
			out, in := (rank-step+size)%size, (from-step+size)%size
			pass(parts.part(buf, in), from, parts.part(buf, out), to)
		}
		return
	}
	// Bruck: turned is buf with this rank's part first, and first(n) the length of n parts of it.
	turned := t.Scratch(len(buf))
	first := func(n int) int { return parts.size(rank, min(rank+n, size)) + parts.at(max(rank+n-size, 0)) }
	if rank == full {
		t.Copy(turned[t.Copy(turned, buf[parts.at(rank):]):], buf)
	} else {
		t.Copy(turned, parts.part(buf, rank))
	}
	for have := 1; have < size; have *= 2 {
		n := min(have, size-have)
		to, from := t.around(have)
		pass(turned[first(have):first(have+n)], from, turned[:first(n)], to)
	}
	if rank != full {
		t.Copy(buf, turned[t.Copy(buf[parts.at(rank):], turned):])
	}
}

// alltoall sends each rank its part of src, and receives its part of dst. The parts are equal.
func alltoall(t *team, dst, src []byte) {
	rank, size, n := t.rank, t.size, len(src)/t.size
	if alltoallRules.choose(size, len(src), 0) == pairwise {
		parts := equalParts(n, size)
		alltoallv(t, dst, &parts, src, &parts)
		return
	}
	// Bruck: part i of turned has i ranks to travel, and takes one step for each bit of i.
	turned, out, in := t.Scratch(len(src)), t.Scratch(size/2*n), t.Scratch(size/2*n)
	t.Copy(turned[t.Copy(turned, src[rank*n:]):], src)
	for bit := 1; bit < size; bit *= 2 {
		packed := 0
		for i := bit; i < size; i += 2 * bit {
			packed += t.Copy(out[packed:], turned[i*n:min(i+bit, size)*n])
		}
		from, to := t.around(bit)
		t.exchange(in[:packed], from, out[:packed], to)
		for i, rest := bit, in; i < size; i += 2 * bit {
			rest = rest[t.Copy(turned[i*n:min(i+bit, size)*n], rest):]
		}
	}
	for i := range size {
		t.Copy(dst[(rank-i+size)%size*n:], turned[i*n:][:n])
	}
}

// alltoallv is alltoall for parts of any length, by pairwise exchange.
func alltoallv(t *team, dst []byte, in *layout, src []byte, out *layout) {
	if same(dst, src) {
		src = t.clone(src)
	}
	for step := 1; step < t.size; step++ {
		from, to := t.around(step)
		t.post(out.part(src, to), to)
		t.expect(in.part(dst, from), from)
		if step%stepsAtOnce == 0 {
			t.Wait()
		}
	}
	t.Copy(in.part(dst, t.rank), out.part(src, t.rank))
	t.Wait()
}

// Edge is a neighbour in a topology, and the part of a buffer that is for it or from it.
type Edge struct{ Rank, Part int }

// Neighbors are a rank's edges. Where two ranks share several,
// the first of one's Out meets the first of the other's In.
type Neighbors struct {
	In, Out           []Edge
	InParts, OutParts int // of the two buffers; some may have no edge
}

// neighbors sends along each edge its own part of src, or without a layout all of it.
func neighbors(t *team, dst []byte, in *layout, src []byte, out *layout, edges *Neighbors) {
	for _, e := range edges.Out {
		if out != nil {
			t.post(out.part(src, e.Part), e.Rank)
		} else {
			t.post(src, e.Rank)
		}
	}
	for _, e := range edges.In {
		t.expect(in.part(dst, e.Part), e.Rank)
	}
	t.Wait()
}
