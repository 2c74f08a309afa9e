package coll

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/reduce"
)

// network is simulated ranks whose every send waits for its receive.
type network struct {
	mu    sync.Mutex
	links map[[2]int]chan packet
	size  int
}

type packet struct {
	bytes []byte
	round int
}

// member counts what one rank does. A message takes one round, after all that its two ranks did before.
type member struct {
	posted                *sync.WaitGroup
	net                   *network
	rank                  int
	round, sent, received int
	peers                 []int
}

func (n *network) link(from, to int) chan packet {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := [2]int{from, to}
	if n.links[key] == nil {
		n.links[key] = make(chan packet)
	}
	return n.links[key]
}

const nobody = -1

func (m *member) Rank() int                       { return m.rank }
func (m *member) Size() int                       { return m.net.size }
func (m *member) Scratch(n int) []byte            { return make([]byte, n) }
func (m *member) Send(src []byte, to int) error   { return m.Exchange(nil, nobody, src, to) }
func (m *member) Recv(dst []byte, from int) error { return m.Exchange(dst, from, nil, nobody) }

func (m *member) Post(src []byte, to int) {
	out, p := m.net.link(m.rank, to), packet{bytes.Clone(src), m.round + 1}
	m.peers, m.sent = append(m.peers, to), m.sent+len(src)
	if m.posted == nil {
		m.posted = new(sync.WaitGroup)
	}
	m.posted.Go(func() { out <- p })
}

func (m *member) Settle() error {
	m.posted.Wait()
	return nil
}

func (m *member) Exchange(dst []byte, from int, src []byte, to int) error {
	var in, out chan packet
	if from != nobody {
		in = m.net.link(from, m.rank)
	}
	if to != nobody {
		out, m.peers = m.net.link(m.rank, to), append(m.peers, to)
	}
	m.round++
	m.sent, m.received = m.sent+len(src), m.received+len(dst)
	for p := (packet{bytes.Clone(src), m.round}); in != nil || out != nil; {
		select {
		case out <- p:
			out = nil
		case got := <-in:
			if in, m.round = nil, max(m.round, got.round); copy(dst, got.bytes) != len(dst) || len(got.bytes) > len(dst) {
				panic(fmt.Sprintf("rank %d got %d bytes from %d, want %d", m.rank, len(got.bytes), from, len(dst)))
			}
		}
	}
	return nil
}

func simulate(t *testing.T, size int, f func(m *member) error) []member {
	net, members := &network{links: map[[2]int]chan packet{}, size: size}, make([]member, size)
	var ranks sync.WaitGroup
	for rank := range members {
		members[rank] = member{net: net, rank: rank}
		ranks.Go(func() {
			if err := f(&members[rank]); err != nil {
				t.Error(err)
			}
		})
	}
	ranks.Wait()
	return members
}

var sum = reduce.Op{Kernel: reduce.Sum[byte]{}, Commutative: true}

func TestTextbookBounds(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates many ranks")
	}
	type bound struct {
		name          string
		p             int
		rounds, bytes int // for any one rank; the bytes in each direction
		run           func(m *member) error
	}
	const root = 5
	buf := func(n int) []byte { return make([]byte, n) }
	rooted := func(m *member, n int) []byte {
		if m.rank != root {
			return nil
		}
		return buf(n)
	}
	allreduce := func(n int) func(*member) error {
		return func(m *member) error { b := buf(n); return Allreduce(m, b, b, 1, sum) }
	}
	// Long vectors take fewer ranks, for the sake of memory.
	const p, lg, few, lgFew, long = 4096, 12, 64, 6, longVector
	parts := evenly(p, 1, p)
	for _, b := range []bound{
		{"Barrier", p, lg, 0, func(m *member) error { return Barrier(m) }},
		{"Bcast", p, lg, 8 * lg, func(m *member) error { return Bcast(m, buf(8), root) }},
		{"Reduce", p, lg, 8 * lg, func(m *member) error { return Reduce(m, rooted(m, 8), buf(8), 1, sum, root) }},
		{"Allreduce", p, lg, 8 * lg, allreduce(8)},
		{"Allreduce of one rank fewer", p - 1, lg + 1, 8 * lg, allreduce(8)},
		{"Allreduce by halving", p, 2 * lg, 2 * halvingLimit, allreduce(halvingLimit)},
		{"Scan", p, lg, 8 * lg, func(m *member) error { return Scan(m, buf(8), buf(8), sum, true) }},
		{"Gather", p, lg, p - 1, func(m *member) error { return Gather(m, rooted(m, p), buf(1), parts, root) }},
		{"Scatter", p, lg, p - 1, func(m *member) error { return Scatter(m, buf(1), rooted(m, p), parts, root) }},
		{"Allgather", p, lg, p - 1, func(m *member) error { return Allgather(m, buf(p), parts) }},
		{"ReduceScatter", p, lg, p - 1, func(m *member) error { return ReduceScatter(m, buf(1), buf(p), parts, sum) }},
		{"Alltoall", p, lg, p / 2 * lg, func(m *member) error { return Alltoall(m, buf(p), buf(p), parts) }},
		{"long Bcast", few, 2 * lgFew, 2 * long, func(m *member) error { return Bcast(m, buf(long), root) }},
		{"long Reduce", few, 2 * lgFew, 2 * long, func(m *member) error { return Reduce(m, rooted(m, long), buf(long), 1, sum, root) }},
		{"long Allreduce", 13, 2 * 12, 2 * long, allreduce(long)},
		{"long Alltoall", few, few - 1, long, func(m *member) error { return Alltoall(m, buf(long), buf(long), evenly(long, 1, few)) }},
	} {
		t.Run(b.name, func(t *testing.T) {
			for _, m := range simulate(t, b.p, b.run) {
				if m.round > b.rounds || max(m.sent, m.received) > b.bytes {
					t.Fatalf("rank %d of %d took %d rounds, sent %d bytes and received %d; the bounds are %d and %d",
						m.rank, b.p, m.round, m.sent, m.received, b.rounds, b.bytes)
				}
			}
		})
	}
}

func TestOnlyLeadersCrossTheNetwork(t *testing.T) {
	const size, perHost, root = 512, 32, 77
	host := func(rank int) int { return rank / perHost }
	members := simulate(t, size, func(m *member) error {
		all, one, tiers := make([]byte, size), []byte{1}, newTiers(m, newHosts(m.rank, size, host))
		var dst []byte
		if m.rank == root {
			dst = []byte{0}
		}
		return errors.Join(tiers.barrier(), tiers.bcast(one, root), tiers.reduce(dst, one, 1, sum, root),
			tiers.allreduce(one, one, 1, sum), tiers.allgather(all, evenly(size, 1, size)))
	})
	for _, m := range members {
		for _, peer := range m.peers {
			if host(peer) != host(m.rank) && (m.rank%perHost != 0 || peer%perHost != 0) {
				t.Fatalf("rank %d sent to rank %d", m.rank, peer)
			}
		}
	}
}
