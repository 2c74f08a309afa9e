package comm

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/local"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
	"github.com/muster-mpi/muster/internal/comm/transport/tcp"
	"github.com/muster-mpi/muster/internal/wireup"
)

// The keys carry a version, so that ranks with different protocols do not meet.
const (
	cardKey = "muster.card.2"
	tcpKey  = "muster.tcp.1"
)

// hostID is equal for processes that can share memory and name each other by pid.
type hostID [16]byte

func newHostID(traits ...string) hostID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", traits))
	return hostID(sum[:len(hostID{})])
}

// contact says where a rank is.
type contact struct {
	Host   hostID
	HasShm bool
	Shm    shm.Address
}

// card is what a rank publishes at wire-up.
type card struct {
	contact
	cpus *big.Int // its affinity mask
}

// routes holds a rank's transports, and picks the one for each peer. Cards are
// fetched on first use, so that starting a job does not cost its size squared.
type routes struct {
	client  wireup.Client
	cards   map[int]card
	all     []transport.Transport // those in use
	local   transport.Transport
	inproc  *local.Network
	hosts   map[hostID]int // numbers them as they are met
	oneHost bool           // all ranks share memory
	alone   bool           // local reaches all ranks
	shared  *shm.Transport // nil if not in use
	network *tcp.Transport // likewise
	leaving bool           // the client is in the last fence, or past it
}

func openRoutes(c Config, to transport.Receiver) (*routes, error) {
	client, network := c.Client, c.Network
	if network == nil {
		network = new(local.Network)
	}
	r := &routes{client: client, cards: map[int]card{}, inproc: network, hosts: map[hostID]int{}, local: network.Join(client.Rank(), to)}
	var err error
	if r.alone = c.Network != nil || client.Size() == 1; r.alone {
		r.all = append(r.all, r.local)
		err = client.Fence()
	} else {
		err = r.open(c, to)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// open starts the transports between processes. A port is opened only if the job needs
// it, and where the launcher does not tell, finding that out takes a fence of its own.
func (r *routes) open(c Config, to transport.Receiver) error {
	own := card{contact{Host: thisHost()}, affinity()}
	if c.Host != "" {
		own.Host = newHostID(c.Host)
	}
	if own.HasShm = hasSharedMemory && c.allows("vader", "sm"); own.HasShm {
		if err := r.openShared(c, to); err != nil {
			return err
		}
		own.Shm = r.shared.Address()
	}
	r.cards[r.client.Rank()] = own
	value, err := binary.Append(nil, binary.LittleEndian, own.contact)
	if err == nil {
		err = r.client.Put(cardKey, append(value, own.cpus.Bytes()...))
	}
	if err != nil {
		return err
	}
	size, local := strconv.Itoa(r.client.Size()), c.Getenv("MUSTER_LOCAL_SIZE")
	spread, allShm := local != size, own.HasShm
	if local == "" || c.Getenv("MUSTER_SIZE") != size {
		if spread, allShm, err = r.survey(); err != nil || !spread && allShm {
			r.oneHost = true
			return err
		}
	}
	if r.oneHost = !spread && allShm; !r.oneHost {
		if err := r.openTCP(c, to, spread); err != nil {
			return err
		}
	}
	return r.client.Fence()
}

// survey fences, and reports whether the job has several hosts and, if not, whether
// all its ranks use shared memory.
func (r *routes) survey() (spread, allShm bool, err error) {
	if err := r.client.Fence(); err != nil {
		return false, false, err
	}
	allShm = true
	for rank := range r.client.Size() {
		theirs, err := r.card(rank)
		if err != nil || theirs.Host != r.cards[r.client.Rank()].Host {
			return true, false, err
		}
		allShm = allShm && theirs.HasShm
	}
	return false, allShm, nil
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
	if err == nil {
		r.shared, r.all = shared, append(r.all, shared)
	}
	return err
}

func (r *routes) openTCP(c Config, to transport.Receiver, spread bool) error {
	if !c.allows("tcp") {
		return fmt.Errorf("btl=%s leaves out tcp, and shared memory does not reach all ranks of this job", c.setting("btl"))
	}
	network, err := tcp.Open(tcp.Config{
		Rank:    r.client.Rank(),
		Size:    r.client.Size(),
		Machine: r.cards[r.client.Rank()].Host,
		Spread:  spread && c.Host == "",
		Include: c.setting("btl_tcp_if_include"),
		Exclude: c.setting("btl_tcp_if_exclude"),
		Lookup: func(rank int) (a tcp.Address, err error) {
			value, err := r.get(rank, tcpKey)
			if err != nil {
				return a, fmt.Errorf("%w: rank %d gave no TCP address; all ranks need the same btl setting: %w", transport.ErrPeerLost, rank, err)
			}
			err = a.UnmarshalBinary(value)
			return a, err
		},
	}, to)
	if err != nil {
		return err
	}
	r.network, r.all = network, append(r.all, network)
	value, err := network.Address().MarshalBinary()
	if err != nil {
		return err
	}
	return r.client.Put(tcpKey, value)
}

// get asks the launcher for what a rank has published.
func (r *routes) get(rank int, key string) ([]byte, error) {
	if r.leaving {
		return nil, ErrClosed
	}
	return r.client.Get(rank, key)
}

func (r *routes) card(rank int) (card, error) {
	c, ok := r.cards[rank]
	if ok {
		return c, nil
	}
	value, err := r.get(rank, cardKey)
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

// host numbers the sets of ranks that share memory. A rank that shares none has a negative number of its own.
func (r *routes) host(rank int) (int, error) {
	if r.alone || r.oneHost {
		return 0, nil
	}
	c, err := r.card(rank)
	if err != nil || !c.HasShm {
		return -1 - rank, err
	}
	if _, met := r.hosts[c.Host]; !met {
		r.hosts[c.Host] = len(r.hosts)
	}
	return r.hosts[c.Host], nil
}

func (r *routes) connect(rank int) (transport.Link, error) {
	if r.alone {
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
	if own := r.cards[r.client.Rank()]; own.HasShm && theirs.HasShm && theirs.Host == own.Host {
		return r.shared.Connect(rank)
	}
	if r.network == nil {
		return nil, fmt.Errorf("%w: it is in another container or has shared memory off; try --mca btl tcp,self", transport.ErrPeerLost)
	}
	return r.network.Connect(rank)
}

// crowded reports whether the ranks that may run on this one's CPUs outnumber their CPUs.
func (r *routes) crowded(c Config) (bool, error) {
	switch yield, set := c.yieldWhenIdle(); {
	case set && !r.alone:
		return yield, nil
	case r.alone || c.Getenv("MUSTER_OVERSUBSCRIBED") == "1":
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
