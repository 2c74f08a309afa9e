package comm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/bits"

	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/comm/shm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/wireup"
)

// cardKey carries a version, so that ranks with different protocols do not meet.
const cardKey = "muster.card.1"

// hostID is equal for processes that can share memory and name each other by pid.
type hostID [16]byte

// contact says where a rank is.
type contact struct {
	Host hostID
	Shm  shm.Address
}

// card is what a rank publishes at wire-up.
type card struct {
	contact
	cpus *big.Int // its affinity mask
}

// routes holds a rank's transports, and picks the one for each peer. Cards are
// fetched on first use, so that starting a job does not cost its size squared.
type routes struct {
	client wireup.Client
	cards  map[int]card
	all    []transport.Transport // those in use
	local  transport.Transport
	shared *shm.Transport // nil if all ranks are in this process
}

func openRoutes(c Config, client wireup.Client, to transport.Receiver) (*routes, error) {
	network := c.Network
	if network == nil {
		network = new(inproc.Network)
	}
	r := &routes{client: client, cards: map[int]card{}, local: network.Join(client.Rank(), to)}
	var err error
	if c.Network == nil && client.Size() > 1 {
		err = r.openShared(c, to)
	} else {
		r.all = append(r.all, r.local)
	}
	if err == nil {
		err = client.Fence()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *routes) openShared(c Config, to transport.Receiver) error {
	shared, err := shm.Open(shm.Config{
		Rank:       r.client.Rank(),
		Size:       r.client.Size(),
		SingleCopy: c.singleCopy(),
		Lookup: func(rank int) (shm.Address, error) {
			theirs, err := r.card(rank)
			return theirs.Shm, err
		},
	}, to)
	if err != nil {
		return err
	}
	r.shared, r.all = shared, append(r.all, shared)
	own := card{contact{thisHost(), shared.Address()}, affinity()}
	r.cards[r.client.Rank()] = own
	value, err := binary.Append(nil, binary.LittleEndian, own.contact)
	if err != nil {
		return err
	}
	return r.client.Put(cardKey, append(value, own.cpus.Bytes()...))
}

func (r *routes) card(rank int) (card, error) {
	c, ok := r.cards[rank]
	if ok {
		return c, nil
	}
	value, err := r.client.Get(rank, cardKey)
	n := 0
	if err == nil {
		n, err = binary.Decode(value, binary.LittleEndian, &c.contact)
	}
	if err != nil {
		return c, fmt.Errorf("%w: rank %d gave no address; all ranks must use this library: %w", transport.ErrPeerLost, rank, err)
	}
	c.cpus = new(big.Int).SetBytes(value[n:])
	r.cards[rank] = c
	return c, nil
}

func (r *routes) connect(rank int) (transport.Link, error) {
	if r.shared == nil {
		return r.local.Connect(rank)
	}
	if rank == r.client.Rank() {
		// Few ranks send to themselves, and the others should not pay for polling.
		// Those already asleep need it armed, as the other transports are.
		r.all = append(r.all, r.local)
		r.local.Arm()
		return r.local.Connect(rank)
	}
	theirs, err := r.card(rank)
	if err != nil {
		return nil, err
	}
	if theirs.Host != r.cards[r.client.Rank()].Host {
		return nil, fmt.Errorf("%w: it is on another host or in another container, beyond shared memory", errors.ErrUnsupported)
	}
	return r.shared.Connect(rank)
}

// crowded reports whether the ranks that may run on this one's CPUs outnumber their CPUs.
func (r *routes) crowded(c Config) (bool, error) {
	switch {
	case r.shared == nil || c.Getenv("MUSTER_OVERSUBSCRIBED") == "1":
		return true, nil
	case c.Getenv("MUSTER_RANK") != "":
		return false, nil // our launcher would have said so
	}
	own := r.cards[r.client.Rank()]
	var common, union big.Int
	spare := 0
	for rank := range r.client.Size() {
		theirs, err := r.card(rank)
		if err != nil {
			return false, err
		}
		if theirs.Host == own.Host && common.And(own.cpus, theirs.cpus).Sign() != 0 {
			union.Or(&union, theirs.cpus)
			spare--
		}
	}
	for _, word := range union.Bits() {
		spare += bits.OnesCount(uint(word))
	}
	return spare < 0, nil
}

func (r *routes) close() {
	for _, t := range r.all {
		t.Close()
	}
}
