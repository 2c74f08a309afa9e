package coll

import "github.com/muster-mpi/muster/internal/comm/reduce"

// hosts is where a group's ranks are. Hosts are numbered in the order of their lowest ranks, which lead them.
type hosts struct {
	host, seat []int32 // of each rank
	local      []int   // the ranks on this host
	leaders    []int
	inOrder    bool // each host has a range of ranks
}

func newHosts(rank, size int, hostOf func(rank int) int) *hosts {
	h := &hosts{host: make([]int32, size), seat: make([]int32, size), inOrder: true}
	numbers, own := map[int]int32{}, hostOf(rank)
	var seats []int32
	for r := range size {
		id := hostOf(r)
		host, known := numbers[id]
		if !known {
			host = int32(len(h.leaders))
			numbers[id], h.leaders, seats = host, append(h.leaders, r), append(seats, 0)
		}
		if id == own {
			h.local = append(h.local, r)
		}
		h.host[r], h.seat[r] = host, seats[host]
		h.inOrder = h.inOrder && int(host) == len(h.leaders)-1
		seats[host]++
	}
	return h
}

// subteam is some of a team's ranks.
type subteam struct {
	Team
	ranks []int
	rank  int
}

func (s *subteam) Rank() int                       { return s.rank }
func (s *subteam) Size() int                       { return len(s.ranks) }
func (s *subteam) Send(src []byte, to int) error   { return s.Team.Send(src, s.ranks[to]) }
func (s *subteam) Recv(dst []byte, from int) error { return s.Team.Recv(dst, s.ranks[from]) }

func (s *subteam) Post(src []byte, to int) { s.Team.Post(src, s.ranks[to]) }

func (s *subteam) Exchange(dst []byte, from int, src []byte, to int) error {
	return s.Team.Exchange(dst, s.ranks[from], src, s.ranks[to])
}

// tiers runs collectives within each host and then among the hosts' leaders, so that
// one rank a host uses the network.
type tiers struct {
	*hosts
	all     Team
	near    subteam // this host's ranks
	far     subteam // the leaders; only for one of them
	board   *board  // nil if near must use messages
	offsets []int   // cuts for near or far
}

func newTiers(t Team, h *hosts) *tiers {
	rank := t.Rank()
	return &tiers{hosts: h, all: t, near: subteam{t, h.local, int(h.seat[rank])}, far: subteam{t, h.leaders, int(h.host[rank])}}
}

func (t *tiers) leads() bool   { return t.near.rank == 0 }
func (t *tiers) oneHost() bool { return len(t.leaders) == 1 }

// open checks the call on this host before it goes on by messages. With a board, all
// its ranks then hear of a mismatch, even if some have chosen another way.
func (t *tiers) open(rooted bool) error {
	switch {
	case t.board != nil:
		return t.board.post(nil)
	case rooted:
		return agree(&t.near)
	}
	return nil
}

// everyone stands for the root when all ranks want a reduction's result.
const everyone = -1

const (
	// directLimit is the length from which a system call costs less than a second copy.
	directLimit = 16 << 10
	// treeLimit is the length from which a board's tree leaves too much to its top.
	treeLimit = 64 << 10
)

func (t *tiers) bcastNear(buf []byte, root int) error {
	if b := t.board; b != nil && (len(buf) <= b.room || len(b.seats) > 2 || b.copiers == nil) {
		return b.bcast(buf, root)
	}
	if err := t.open(true); err != nil {
		return err
	}
	return Bcast(&t.near, buf, root)
}

// reduceNear needs a dst only where the result is wanted.
func (t *tiers) reduceNear(dst, src []byte, elem int, op reduce.Op, root int) error {
	switch b := t.board; {
	case b == nil || elem > b.room:
	case b.copiers != nil && op.Commutative && len(src) >= 2*directLimit*len(b.seats):
		return b.reduceDirect(t.all, dst, src, elem, op.Kernel, root)
	case b.flat || len(src) <= treeLimit:
		return b.reduce(dst, src, elem, op.Kernel)
	}
	switch err := t.open(root != everyone); {
	case err != nil:
		return err
	case root == everyone:
		return Allreduce(&t.near, dst, src, elem, op)
	}
	return Reduce(&t.near, dst, src, elem, op, root)
}

func (t *tiers) barrier() error {
	near := func() error {
		if t.board != nil {
			return t.board.post(nil)
		}
		return Barrier(&t.near)
	}
	err := near()
	if err != nil || t.oneHost() {
		return err
	}
	if t.leads() {
		if err := Barrier(&t.far); err != nil {
			return err
		}
	}
	return near()
}

func (t *tiers) bcast(buf []byte, root int) error {
	home := int(t.host[root])
	if t.far.rank == home {
		if err := t.bcastNear(buf, int(t.seat[root])); err != nil || t.oneHost() {
			return err
		}
	}
	if t.leads() {
		if err := agree(&t.far); err != nil {
			return err
		}
		if err := Bcast(&t.far, buf, home); err != nil {
			return err
		}
	}
	if t.far.rank == home {
		return nil
	}
	return t.bcastNear(buf, 0)
}

func (t *tiers) allreduce(dst, src []byte, elem int, op reduce.Op) error {
	switch {
	case t.oneHost():
		return t.reduceNear(dst, src, elem, op, everyone)
	case len(t.leaders) == t.all.Size(), !op.Commutative && !t.inOrder:
		return Allreduce(t.all, dst, src, elem, op)
	}
	var sum []byte
	if t.leads() {
		sum = dst
	}
	err := t.reduceNear(sum, src, elem, op, 0)
	if err == nil && t.leads() {
		err = Allreduce(&t.far, dst, dst, elem, op)
	}
	if err != nil {
		return err
	}
	return t.bcastNear(dst, 0)
}

// reduce needs dst to be nil except at root.
func (t *tiers) reduce(dst, src []byte, elem int, op reduce.Op, root int) error {
	switch {
	case t.oneHost():
		return t.reduceNear(dst, src, elem, op, root)
	case len(t.leaders) == t.all.Size(), !op.Commutative && !t.inOrder:
		if err := agree(t.all); err != nil {
			return err
		}
		return Reduce(t.all, dst, src, elem, op, root)
	}
	rank, home := t.all.Rank(), int(t.host[root])
	var sum []byte
	if t.leads() {
		sum = t.all.Scratch(len(src))
	}
	err := t.reduceNear(sum, src, elem, op, 0)
	if err == nil && t.leads() {
		if err = agree(&t.far); err == nil {
			err = Reduce(&t.far, sum, sum, elem, op, home)
		}
	}
	switch leader := t.leaders[home]; {
	case err != nil:
	case rank == root && rank == leader:
		copy(dst, sum)
	case rank == root:
		err = t.all.Recv(dst, leader)
	case rank == leader:
		err = t.all.Send(sum, root)
	}
	return err
}

// allgather goes through the leaders if each host's parts lie together.
func (t *tiers) allgather(buf []byte, cuts Cuts) error {
	if t.oneHost() || !t.inOrder || len(t.leaders) == t.all.Size() {
		return Allgather(t.all, buf, cuts)
	}
	first, end := t.local[0], t.local[0]+len(t.local)
	t.offsets = t.offsets[:0]
	for rank := first; rank <= end; rank++ {
		t.offsets = append(t.offsets, cuts.size(first, rank))
	}
	ours := cuts.span(buf, first, end)
	err := Gather(&t.near, ours, cuts.Part(buf, t.all.Rank()), Cuts{1, len(ours), len(t.local), t.offsets}, 0)
	if err == nil && t.leads() {
		t.offsets = t.offsets[:0]
		for _, rank := range t.leaders {
			t.offsets = append(t.offsets, cuts.at(rank))
		}
		t.offsets = append(t.offsets, len(buf))
		err = Allgather(&t.far, buf, Cuts{1, len(buf), len(t.leaders), t.offsets})
	}
	if err != nil {
		return err
	}
	return t.bcastNear(buf, 0)
}
