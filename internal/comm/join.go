package comm

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/local"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// The keys carry a version, so that ranks with different protocols do not meet.
const (
	machineKey = "muster.machine.4"
	hostsKey   = "muster.hosts.4"
	addressKey = "muster.address.4"
	portsKey   = "muster.tcp.4"
)

// place is where a process runs.
type place struct {
	Hostname string
	Machine  []byte // equal for processes that share a loopback interface and name each other by the same pids
	User     string // equal for those that may open each other's files, as far as that can be told
}

func digest(traits ...string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", traits))
	return sum[:16]
}

// address is what a rank publishes first.
type address struct {
	place
	Job     uint64           // only rank 0's counts
	Shm     []byte           // nil if it has no shared memory
	Trouble string           // why not, unless the user chose so
	Roll    transport.Handle // from the first rank of a host
	Checked bool             `json:",omitempty"`
	CPUs    []byte           // its affinity mask
	Insists bool             `json:",omitempty"` // it needs a fabric; only rank 0's counts
}

// portsAddress is what a rank publishes if shared memory does not reach all others.
type portsAddress struct {
	Hostname string
	TCP      []byte      // nil if it may not use that
	Fabric   *fabricCard `json:",omitempty"`
}

func newJobID() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return binary.LittleEndian.Uint64(b[:])
}

// join is wire-up. However large the job, a rank asks the launcher for a few addresses now,
// and later for one for each peer that it sends to.
func join(c Config, e transport.Engine) (*routes, error) {
	client := c.Client
	r := &routes{config: c, engine: e, network: c.Network, alone: c.Network != nil || client.Size() == 1}
	if r.network == nil {
		r.network = new(local.Network)
	}
	r.name, r.memory = transport.Name{Job: r.network.Job(newJobID()), Rank: int32(client.Rank())}, r.network
	var err error
	if r.alone {
		r.hosts, r.oversubscribed = make([]int32, client.Size()), true
		r.local = r.use(r.network.Join(r.name, e))
		err = client.Fence()
	} else {
		r.wish = c.fabricWish()
		err = r.joinProcesses()
	}
	if err == nil {
		err = r.display("MPI_Init", r.ways)
	}
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *routes) place() place {
	p := thisPlace()
	if r.config.Host != "" {
		p.Hostname, p.Machine = r.config.Host, digest(r.config.Host)
	}
	return p
}

func (r *routes) joinProcesses() (err error) {
	client := r.config.Client
	own := address{place: r.place(), Job: r.name.Job, CPUs: affinity().Bytes(), Checked: r.config.Checked}
	if r.hosts = client.Hosts(); r.hosts == nil {
		if r.hosts, err = r.gatherHosts(own.Machine); err != nil {
			return err
		}
	}
	h := newRollCall(r, &own)
	defer func() { err = errors.Join(err, h.close()) }()
	severalHosts := len(h.ranks) < len(r.hosts)
	own.Insists = r.wish.need == fabrics.Required || severalHosts && !r.config.allows("tcp")
	if hasSharedMemory && r.config.allows("vader", "sm") {
		if err := h.openShared(); err != nil {
			own.Trouble = err.Error()
		}
	}
	if err := r.publish(addressKey, own); err != nil {
		return err
	}
	first, err := h.address(0)
	if err != nil {
		return err
	}
	if r.name.Job = first.Job; first.Checked != own.Checked {
		return errors.New("only some ranks of the job are checked; set MUSTER_CHECK for all of them, or for none")
	}
	if err := h.answerRoll(); err != nil {
		return err
	}
	// A port is opened only if the job needs it. On one host that takes a fence to find out.
	if severalHosts {
		err = r.publishPorts(true)
	} else {
		err = client.Fence()
	}
	if err != nil {
		return err
	}
	if err := h.conclude(); err != nil {
		return err
	}
	switch {
	case severalHosts:
	case r.sharers != nil:
		err = r.publishPorts(h.otherMachines)
	default:
		err = r.checkFabric()
	}
	if err == nil && first.Insists {
		err = client.Fence() // if one rank refuses the job, the others end here, and its message stands alone
	}
	return cmp.Or(err, r.stranded())
}

// publish puts a value, and returns when all ranks have got as far.
func (r *routes) publish(key string, value any) error {
	b, err := json.Marshal(value)
	if err == nil {
		err = r.config.Client.Put(key, b)
	}
	if err != nil {
		return err
	}
	return r.config.Client.Fence()
}

// lookUp asks the launcher for what a rank has published.
func lookUp[T any](r *routes, rank int, key string) (value T, err error) {
	if r.leaving {
		return value, errFinalized
	}
	err = r.fetch(rank, key, &value)
	return value, err
}

// fetch is lookUp for the one goroutine that may still use the launcher.
func (r *routes) fetch(rank int, key string, value any) error {
	b, err := r.config.Client.Get(rank, key)
	if err == nil {
		err = json.Unmarshal(b, value)
	}
	if err != nil {
		err = errclass.ProcAborted.Errorf("rank %d gave no address; all ranks must use one release of this library: %w", rank, err)
	}
	return err
}

// gatherHosts is for a launcher that does not say where the ranks are. Rank 0 finds out, and tells the others.
func (r *routes) gatherHosts(machine []byte) ([]int32, error) {
	if err := r.publish(machineKey, machine); err != nil {
		return nil, err
	}
	if r.name.Rank != 0 {
		if err := r.config.Client.Fence(); err != nil {
			return nil, err
		}
		return lookUp[[]int32](r, 0, hostsKey)
	}
	hosts, numbers := make([]int32, r.config.Client.Size()), map[string]int32{}
	for rank := range hosts {
		theirs, err := lookUp[[]byte](r, rank, machineKey)
		if err != nil {
			return nil, err
		}
		if _, met := numbers[string(theirs)]; !met {
			numbers[string(theirs)] = int32(len(numbers))
		}
		hosts[rank] = numbers[string(theirs)]
	}
	return hosts, r.publish(hostsKey, hosts)
}

// publishPorts opens the ways to the ranks that share no memory with this one.
func (r *routes) publishPorts(spread bool) (err error) {
	r.tryFabric(spread)
	own := portsAddress{Hostname: r.place().Hostname, Fabric: r.card}
	if r.wish.need != fabrics.Required && r.config.allows("tcp") {
		if r.tcp, err = r.openTCP(spread); err != nil {
			return err
		}
		own.TCP = r.tcp.Address()
	} else if r.card == nil {
		return fmt.Errorf("btl=%s leaves out tcp, and shared memory does not reach all ranks of this job, nor is a fabric in use; "+
			"allow tcp, or name a provider with --fabric", r.config.setting("btl"))
	}
	if err := r.publish(portsKey, own); err != nil {
		return err
	}
	return r.reviewFabric()
}

// useShared makes an open transport the way to the ranks that share memory.
func (r *routes) useShared(t *shm.Transport) {
	r.use(t)
	r.shared, r.memory = t, shm.Memory{}
}

// closeShared undoes useShared.
func (r *routes) closeShared() error {
	t := r.shared
	r.all = slices.DeleteFunc(r.all, func(u transport.Transport) bool { return u == t })
	r.shared, r.memory = nil, r.network
	return t.Close()
}
