package coll

import (
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
)

// Hierarchy is where a group's ranks are. Hosts are numbered in the order of their lowest
// ranks, which lead them. Communicators of one group share it. The zero value is ready to use.
type Hierarchy struct {
	once        sync.Once
	host, index []int32 // of each rank, and its place on that host; with local, nil if there is one host
	local       []int32 // the ranks on this host
	leaders     []int32
	inOrder     bool // each host has a range of ranks
	shared      bool // there are others on this host, and all share memory
}

func (h *Hierarchy) find(c *comm.Context) {
	h.once.Do(func() {
		e, peers := c.Engine(), c.Peers()
		arrange(h, c.Rank(), c.Size(), func(rank int) comm.Host { return e.Host(peers[rank]) })
		near := h.near(c.Rank(), c.Size())
		h.shared = near.size > 1
		for i := range near.size {
			h.shared = h.shared && e.SharesMemory(peers[near.peer(i)])
		}
	})
}

func arrange[Host comparable](h *Hierarchy, rank, size int, hostOf func(rank int) Host) {
	h.host, h.index, h.inOrder = make([]int32, size), make([]int32, size), true
	numbers, own := map[Host]int32{}, hostOf(rank)
	var counts []int32
	for r := range size {
		id := hostOf(r)
		host, known := numbers[id]
		if !known {
			host = int32(len(h.leaders))
			numbers[id], h.leaders, counts = host, append(h.leaders, int32(r)), append(counts, 0)
		}
		if id == own {
			h.local = append(h.local, int32(r))
		}
		h.host[r], h.index[r] = host, counts[host]
		h.inOrder = h.inOrder && int(host) == len(h.leaders)-1
		counts[host]++
	}
	if h.oneHost() {
		h.host, h.index, h.local = nil, nil, nil
	}
}

func (h *Hierarchy) oneHost() bool { return len(h.leaders) == 1 }

// near returns the team of this host's ranks, without a schedule.
func (h *Hierarchy) near(rank, size int) team {
	if h.oneHost() {
		return team{rank: rank, size: size}
	}
	return team{ranks: &h.local, rank: int(h.index[rank]), size: len(h.local)}
}

// The collectives below run within each host and then among the hosts' leaders, so that one
// rank of a host uses the network.

func (x *execution) leads() bool { return x.index[x.rank] == 0 }

// far returns the team of the leaders, for one of them.
func (x *execution) far() team {
	return team{x.schedule(), &x.leaders, int(x.host[x.rank]), len(x.leaders)}
}

// flat reports whether the hosts are no help to a reduction, or would put its operands out of order.
func (x *execution) flat() bool {
	return len(x.leaders) == x.size || !x.Reduction.Commutative() && !x.inOrder
}

func (x *execution) barrier() {
	x.barrierNear()
	if x.oneHost() {
		return
	}
	if far := x.far(); x.leads() {
		barrier(&far)
	}
	x.barrierNear()
}

func (x *execution) bcast(buf []byte, root int) {
	if x.oneHost() {
		x.bcastNear(buf, root)
		return
	}
	home := x.host[root]
	if x.host[x.rank] == home {
		x.bcastNear(buf, int(x.index[root]))
	}
	if far := x.far(); x.leads() {
		x.checkRoot(&far)
		bcast(&far, buf, int(home))
	}
	if x.host[x.rank] != home {
		x.bcastNear(buf, 0)
	}
}

func (x *execution) allreduce(dst, src []byte) {
	switch {
	case x.oneHost():
		x.reduceNear(dst, src, everyone)
	case x.flat():
		all := x.all()
		allreduce(&all, dst, src, &x.Reduction)
	case x.leads():
		x.reduceNear(dst, src, 0)
		far := x.far()
		allreduce(&far, dst, dst, &x.Reduction)
		x.bcastNear(dst, 0)
	default:
		x.reduceNear(nil, src, 0)
		x.bcastNear(dst, 0)
	}
}

// reduce needs dst to be nil except at root.
func (x *execution) reduce(dst, src []byte, root int) {
	if x.oneHost() {
		x.reduceNear(dst, src, root)
		return
	}
	all := x.all()
	if x.flat() {
		x.checkRoot(&all)
		reduce(&all, dst, src, &x.Reduction, root)
		return
	}
	var sum []byte
	if x.leads() {
		sum = all.Scratch(len(src))
	}
	x.reduceNear(sum, src, 0)
	if far := x.far(); x.leads() {
		x.checkRoot(&far)
		reduce(&far, sum, sum, &x.Reduction, int(x.host[root]))
	}
	switch leader := int(x.leaders[x.host[root]]); {
	case x.rank == root && x.rank == leader:
		all.Copy(dst, sum)
	case x.rank == root:
		all.recv(dst, leader)
	case x.rank == leader:
		all.send(sum, root)
	}
}

// allgather goes through the leaders if each host's parts lie together.
func (x *execution) allgather(buf, src []byte, parts *layout) {
	all := x.all()
	if x.oneHost() || !x.inOrder || len(x.leaders) == x.size {
		allgatherFrom(&all, buf, src, parts)
		return
	}
	all.Copy(parts.part(buf, x.rank), src)
	near, first := x.nearTeam(), int(x.local[0])
	offsets := near.offsets(near.size)
	for i := range offsets {
		offsets[i] = parts.size(first, first+i)
	}
	ours := atOffsets(offsets)
	gather(&near, parts.span(buf, first, first+near.size), parts.part(buf, x.rank), &ours, 0)
	if far := x.far(); x.leads() {
		offsets := far.offsets(far.size)
		for i, rank := range x.leaders {
			offsets[i] = parts.at(int(rank))
		}
		offsets[far.size] = len(buf)
		hosts := atOffsets(offsets)
		allgather(&far, buf, &hosts)
	}
	x.bcastNear(buf, 0)
}
