package comm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
)

// maxCPUs is the kernel's greatest NR_CPUS.
const maxCPUs = 8192

// rollEntry is a rank's part of the roll: a byte that says it is present, and its affinity mask.
const rollEntry = 1 + maxCPUs/8

// rollCall finds out, during wire-up, whether the ranks of this host can share memory and
// whether they have a CPU each. Asking the launcher about every one would cost the square of their
// number, so the first rank makes a region, the roll, and each rank that can open both that
// and the next rank's segment signs it. Only if some have not do they read each other's addresses.
type rollCall struct {
	routes    *routes
	own       *address
	ranks     []int // of this host
	index     int   // of this one among them
	addresses map[int]*address
	roll      transport.Region // nil unless this rank has signed it, or made it
	failure   error            // why it could not sign

	otherMachines bool // a rank of this host has a network of its own
}

func newRollCall(r *routes, own *address) *rollCall {
	rank := int(r.name.Rank)
	ranks := r.ranksOn(r.hosts[rank])
	return &rollCall{routes: r, own: own, ranks: ranks, index: slices.Index(ranks, rank), addresses: map[int]*address{rank: own}}
}

func (h *rollCall) address(rank int) (*address, error) {
	if h.addresses[rank] == nil {
		a, err := lookUp[address](h.routes, rank, addressKey)
		if err != nil {
			return nil, err
		}
		h.addresses[rank] = &a
	}
	return h.addresses[rank], nil
}

// openShared opens this rank's transport and, on the host's first rank, the roll.
func (h *rollCall) openShared() error {
	r := h.routes
	t, err := shm.Open(shm.Config{Name: func() transport.Name { return r.name }, SingleCopy: r.config.singleCopy()}, r.engine)
	if err != nil {
		return err
	}
	r.useShared(t)
	if h.index == 0 {
		if h.roll, err = r.memory.NewRegion(len(h.ranks) * rollEntry); err != nil {
			return errors.Join(err, r.closeShared())
		}
		h.own.Roll = h.roll.Handle()
	}
	h.own.Shm = t.Address()
	return nil
}

// canShare reports whether the addresses of two ranks allow them to share memory.
func (a *address) canShare(b *address) bool {
	return a.Shm != nil && b.Shm != nil && bytes.Equal(a.Machine, b.Machine) && a.User == b.User
}

func (h *rollCall) answerRoll() error {
	first, err := h.address(h.ranks[0])
	if err != nil {
		return err
	}
	next, err := h.address(h.ranks[(h.index+1)%len(h.ranks)])
	if err != nil {
		return err
	}
	h.otherMachines = !bytes.Equal(first.Machine, h.own.Machine) || !bytes.Equal(next.Machine, h.own.Machine)
	if !h.own.canShare(first) || !h.own.canShare(next) {
		return nil
	}
	if next != h.own {
		h.failure = shm.Probe(next.Shm)
	}
	if h.failure == nil && h.roll == nil {
		h.roll, h.failure = h.routes.memory.OpenRegion(first.Roll)
	}
	if h.failure == nil {
		entry := h.roll.Bytes()[h.index*rollEntry:][:rollEntry]
		entry[0] = 1
		copy(entry[rollEntry-len(h.own.CPUs):], h.own.CPUs)
	}
	return nil
}

// readRoll returns each rank's affinity mask, or nil unless all have signed.
func (h *rollCall) readRoll() (masks [][]byte) {
	if h.roll == nil {
		return nil
	}
	for entry := range slices.Chunk(h.roll.Bytes(), rollEntry) {
		if entry[0] == 0 {
			return nil
		}
		masks = append(masks, entry[1:])
	}
	return masks
}

// conclude follows the fence after answerRoll.
func (h *rollCall) conclude() (err error) {
	r, masks := h.routes, h.readRoll()
	if masks == nil {
		if err := h.divide(); err != nil {
			return err
		}
	}
	switch yield, set := r.config.yieldWhenIdle(); {
	case set:
		r.oversubscribed = yield
	case r.config.Getenv("MUSTER_OVERSUBSCRIBED") == "1":
		r.oversubscribed = true
	case r.config.Getenv("MUSTER_RANK") == "": // our launcher would have said so
		for i := len(masks); i < len(h.ranks); i++ {
			a, err := h.address(h.ranks[i])
			if err != nil {
				return err
			}
			masks = append(masks, a.CPUs)
		}
		r.oversubscribed = outnumbered(h.own.CPUs, masks)
	}
	return nil
}

// divide finds the ranks that share memory with this one, on a host where not all do.
func (h *rollCall) divide() error {
	r := h.routes
	r.sharers = map[Process]bool{}
	for i := 0; i < len(h.ranks) && h.own.Shm != nil; i++ {
		a, err := h.address(h.ranks[i])
		if err != nil {
			return err
		}
		if h.own.canShare(a) {
			r.sharers[Process(h.ranks[i])] = true
		}
		h.otherMachines = h.otherMachines || !bytes.Equal(a.Machine, h.own.Machine)
	}
	unexplained := len(r.sharers) == len(h.ranks)
	if unexplained { // by the addresses, so nobody can tell which pairs would work
		clear(r.sharers)
	}
	if h.index == 0 && len(h.ranks) > 1 && (h.own.Shm != nil || h.own.Trouble != "") {
		if err := h.warn(unexplained); err != nil {
			return err
		}
	}
	if len(r.sharers) <= 1 && r.shared != nil {
		return r.closeShared()
	}
	return nil
}

// warn says why this host falls back to TCP. It leaves that to the job's first host if that has a reason too.
func (h *rollCall) warn(unexplained bool) error {
	why, err := h.reason(h.ranks)
	if unexplained {
		why = cmp.Or(h.failure, errors.New("they may not open each other's files in /proc")).Error()
	}
	var said string
	if r := h.routes; err == nil && h.ranks[0] != 0 {
		said, err = h.reason(r.ranksOn(r.hosts[0]))
	}
	if err == nil && why != "" && said == "" {
		h.routes.config.Warn(fmt.Sprintf("ranks on %s cannot share memory, and use TCP, which is slower: %s", h.own.Hostname, why))
	}
	return err
}

// reason returns what keeps some ranks from sharing memory, unless it is the user's choice.
func (h *rollCall) reason(ranks []int) (string, error) {
	for i := 0; i < len(ranks) && len(ranks) > 1; i++ {
		a, err := h.address(ranks[i])
		switch first := h.addresses[ranks[0]]; {
		case err != nil:
			return "", err
		case a.Trouble != "":
			return fmt.Sprintf("rank %d: %s", ranks[i], a.Trouble), nil
		case a.Shm != nil && first.Shm != nil && !a.canShare(first):
			return fmt.Sprintf("ranks %d and %d are in different containers or user namespaces", ranks[0], ranks[i]), nil
		}
	}
	return "", nil
}

func (h *rollCall) close() error {
	if h.roll == nil {
		return nil
	}
	return h.roll.Close()
}

// outnumbered reports whether the ranks that may run on some CPUs outnumber their CPUs.
func outnumbered(cpus []byte, masks [][]byte) bool {
	var own, theirs, common, union big.Int
	own.SetBytes(cpus)
	spare := 0
	for _, mask := range masks {
		if common.And(&own, theirs.SetBytes(mask)).Sign() != 0 {
			union.Or(&union, &theirs)
			spare--
		}
	}
	for _, word := range union.Bits() {
		spare += bits.OnesCount(uint(word))
	}
	return spare < 0
}
