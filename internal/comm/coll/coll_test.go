package coll

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// member is a simulated rank. It follows its schedule as if every send waited for its receive, and
// counts what it does. A message takes one round, after all that its two ranks have waited for.
type member struct {
	team
	next, inFlight int
	round, reached int
	sent, received int
	peers          []int
}

// transfer is one end of a message.
type transfer struct {
	step  *comm.Step
	round int
}

// simulate runs the schedules that record makes, with a kernel for their reductions.
func simulate(t *testing.T, size int, k datatype.Kernel, record func(*team)) []member {
	members, runnable := make([]member, size), make([]int, size)
	for rank := range members {
		members[rank].team, runnable[rank] = team{Schedule: new(comm.Schedule), rank: rank, size: size}, rank
		record(&members[rank].team)
	}
	unmatched := map[[2]int][]transfer{} // by sender and receiver; all sends, or all receives
	meet := func(pair [2]int, end transfer) {
		queue := unmatched[pair]
		if len(queue) == 0 || queue[0].step.Kind == end.step.Kind {
			unmatched[pair] = append(queue, end)
			return
		}
		send, recv := queue[0], end
		if unmatched[pair] = queue[1:]; end.step.Kind == comm.StepSend {
			send, recv = recv, send
		}
		if len(send.step.Src()) != len(recv.step.Dst()) {
			t.Fatalf("rank %d sent %d bytes to rank %d, which wants %d", pair[0], len(send.step.Src()), pair[1], len(recv.step.Dst()))
		}
		copy(recv.step.Dst(), send.step.Src())
		for _, rank := range pair {
			m := &members[rank]
			m.inFlight, m.reached, runnable = m.inFlight-1, max(m.reached, send.round+1), append(runnable, rank)
		}
	}
	for ; len(runnable) > 0; runnable = runnable[1:] {
		m := &members[runnable[0]]
		for ; m.next < len(m.Steps) && (m.inFlight == 0 || !m.Steps[m.next].Waits); m.next++ {
			step := &m.Steps[m.next]
			if step.Waits {
				m.round = m.reached
			}
			switch peer := int(step.Peer); step.Kind {
			case comm.StepCopy:
				copy(step.Dst(), step.Src())
			case comm.StepCombine:
				k(step.Dst(), step.Src())
			case comm.StepSend:
				m.inFlight, m.sent, m.peers = m.inFlight+1, m.sent+len(step.Src()), append(m.peers, peer)
				meet([2]int{m.rank, peer}, transfer{step, m.round})
			case comm.StepRecv:
				m.inFlight, m.received = m.inFlight+1, m.received+len(step.Dst())
				meet([2]int{peer, m.rank}, transfer{step, m.round})
			}
		}
	}
	for _, m := range members {
		if m.next < len(m.Steps) || m.inFlight > 0 {
			t.Fatalf("rank %d of %d is stuck at step %d", m.rank, size, m.next)
		}
	}
	return members
}

var sum = &datatype.Reduction{Op: datatype.Sum, Kernel: datatype.Sum.Kernel(datatype.Uint8), Unit: 1}

func TestTextbookBounds(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates many ranks")
	}
	type bound struct {
		name          string
		p             int
		rounds, bytes int // for any one rank; the bytes in each direction
		record        func(m *team)
	}
	const root = 5
	buf := func(n int) []byte { return make([]byte, n) }
	rooted := func(m *team, n int) []byte {
		if m.rank != root {
			return nil
		}
		return buf(n)
	}
	inPlace := func(n int) func(*team) {
		return func(m *team) { b := buf(n); allreduce(m, b, b, sum) }
	}
	// Long vectors take fewer ranks, for the sake of memory. So do algorithms with a step for each rank.
	const p, lg, some, lgSome, few, lgFew, long = 4096, 12, 512, 9, 64, 6, longVector
	parts, someParts := equalParts(1, p), equalParts(1, some)
	for _, b := range []bound{
		{"Barrier", p, lg, 0, barrier},
		{"Bcast", p, lg, 8 * lg, func(m *team) { bcast(m, buf(8), root) }},
		{"Reduce", p, lg, 8 * lg, func(m *team) { reduce(m, rooted(m, 8), buf(8), sum, root) }},
		{"Allreduce", p, lg, 8 * lg, inPlace(8)},
		{"Allreduce of one rank fewer", p - 1, lg + 1, 8 * lg, inPlace(8)},
		{"Allreduce by halving", p, 2 * lg, 2 * halvingLimit, inPlace(halvingLimit)},
		{"Scan", p, lg, 8 * lg, func(m *team) { scan(m, buf(8), buf(8), true) }},
		{"Gather", p, lg, p - 1, func(m *team) { gather(m, rooted(m, p), buf(1), &parts, root) }},
		{"Scatter", p, lg, p - 1, func(m *team) { scatter(m, buf(1), rooted(m, p), &parts, root) }},
		{"Allgather", p, lg, p - 1, func(m *team) { allgather(m, buf(p), &parts) }},
		{"ReduceScatter", some, lgSome, some - 1, func(m *team) { reduceScatter(m, buf(1), buf(some), &someParts, sum) }},
		{"Alltoall", some, lgSome, some / 2 * lgSome, func(m *team) { alltoall(m, buf(some), buf(some)) }},
		{"long Bcast", few, 2 * lgFew, 2 * long, func(m *team) { bcast(m, buf(long), root) }},
		{"long Reduce", few, 2 * lgFew, 2 * long, func(m *team) { reduce(m, rooted(m, long), buf(long), sum, root) }},
		{"long Allreduce", 13, 2 * 12, 2 * long, inPlace(long)},
		{"long Alltoall", few, few - 1, long, func(m *team) { alltoall(m, buf(long), buf(long)) }},
	} {
		t.Run(b.name, func(t *testing.T) {
			for _, m := range simulate(t, b.p, sum.Kernel, b.record) {
				if m.reached > b.rounds || max(m.sent, m.received) > b.bytes {
					t.Fatalf("rank %d of %d took %d rounds, sent %d bytes and received %d; the bounds are %d and %d",
						m.rank, b.p, m.reached, m.sent, m.received, b.rounds, b.bytes)
				}
			}
		})
	}
}

func TestOnlyLeadersCrossTheNetwork(t *testing.T) {
	const size, perHost, root = 512, 32, 77
	host := func(rank int) int { return rank / perHost }
	members := simulate(t, size, sum.Kernel, func(m *team) {
		x := execution{Reduction: *sum, progress: progress{Hierarchy: new(Hierarchy), rank: m.rank, size: size, steps: m.Schedule}}
		arrange(x.Hierarchy, m.rank, size, host)
		all, one, parts := make([]byte, size), []byte{1}, equalParts(1, size)
		var dst []byte
		if m.rank == root {
			dst = []byte{0}
		}
		x.barrier()
		x.bcast(one, root)
		x.reduce(dst, one, root)
		x.allreduce(one, one)
		x.allgather(all, parts.part(all, x.rank), &parts)
	})
	for _, m := range members {
		for _, peer := range m.peers {
			if host(peer) != host(m.rank) && (m.rank%perHost != 0 || peer%perHost != 0) {
				t.Fatalf("rank %d sent to rank %d", m.rank, peer)
			}
		}
	}
}

// The op here commutes but is far from associative, so any other brackets give another result.
func TestAllAlgorithmsBracketAlike(t *testing.T) {
	mix := func(a, b uint64) uint64 { return (a + b) * (a ^ b | 1) * 0x9e3779b97f4a7c15 }
	op := &datatype.Reduction{Op: datatype.UserCommutative, Unit: 8, Kernel: func(dst, src []byte) {
		for i, d := range datatype.SliceOf[uint64](dst) {
			datatype.SliceOf[uint64](dst)[i] = mix(d, datatype.SliceOf[uint64](src)[i])
		}
	}}
	var want func(lo, hi int) uint64
	want = func(lo, hi int) uint64 {
		if hi-lo == 1 {
			return uint64(lo+1) * 0xff51afd7ed558ccd
		}
		return mix(want(lo, lo+half(hi-lo)), want(lo+half(hi-lo), hi))
	}
	for _, size := range []int{2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 16, 23} {
		for _, n := range []int{size, halvingLimit / 8, max(longVector, size*longPart) / 8} {
			var results [][]uint64
			simulate(t, size, op.Kernel, func(m *team) {
				src, parts := datatype.BytesOf(slices.Repeat([]uint64{want(m.rank, m.rank+1)}, n)), evenly(8*n, 8, size)
				result := func(bytes int) []byte {
					results = append(results, make([]uint64, bytes/8))
					return datatype.BytesOf(results[len(results)-1])
				}
				allreduce(m, result(8*n), src, op)
				reduceScatter(m, result(parts.size(m.rank, m.rank+1)), src, &parts, op)
				var dst []byte
				if m.rank == size/2 {
					dst = result(8 * n)
				}
				reduce(m, dst, src, op, size/2)
			})
			if got := slices.Compact(slices.Concat(results...)); len(got) != 1 || got[0] != want(0, size) {
				t.Errorf("%d elements on %d ranks gave %x", n, size, got[:min(len(got), 3)])
			}
		}
	}
}

// Here an operand is a range of ranks, and the op joins two only if the second follows the first.
func TestReduceScatterKeepsOrderAndSparesCopies(t *testing.T) {
	type span struct{ lo, hi int32 }
	join := func(dst, src []byte) {
		for i, s := range datatype.SliceOf[span](src) {
			if d := &datatype.SliceOf[span](dst)[i]; d.hi == s.lo {
				d.hi = s.hi
			} else {
				*d = span{-1, -2}
			}
		}
	}
	const n = longPart / 8
	for size := 1; size <= 13; size++ {
		parts := equalParts(8*n, size)
		for name, dstIn := range map[string]func(src []byte, rank int) []byte{
			"apart":           func([]byte, int) []byte { return make([]byte, 8*n) },
			"at the start":    func(src []byte, _ int) []byte { return parts.part(src, 0) },
			"at its own part": parts.part,
		} {
			var results [][]byte
			simulate(t, size, join, func(m *team) {
				src := datatype.BytesOf(slices.Repeat([]span{{int32(m.rank), int32(m.rank + 1)}}, n*size))
				results = append(results, dstIn(src, m.rank))
				reduceScatter(m, results[m.rank], src, &parts, &datatype.Reduction{Op: datatype.User, Unit: 8})
			})
			if got := slices.Compact(datatype.SliceOf[span](slices.Concat(results...))); !slices.Equal(got, []span{{0, int32(size)}}) {
				t.Errorf("%d ranks with the result %s got %v", size, name, got)
			}
		}
		for _, m := range simulate(t, size, sum.Kernel, func(m *team) {
			reduceScatter(m, make([]byte, 8*n), make([]byte, 8*n*size), &parts, sum)
		}) {
			if size > 1 && slices.ContainsFunc(m.Steps, func(s comm.Step) bool { return s.Kind == comm.StepCopy }) {
				t.Errorf("rank %d of %d copies, although its op commutes", m.rank, size)
			}
		}
	}
}
