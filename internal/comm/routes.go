package comm

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/local"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
	"github.com/muster-mpi/muster/internal/comm/transport/tcp"
	"github.com/muster-mpi/muster/internal/errclass"
)

// routes holds a rank's transports, and picks the one for each peer.
type routes struct {
	// These are fixed once the rank has joined.
	config         Config
	engine         transport.Engine
	name           transport.Name
	hosts          []int32          // of each rank of the job, as the launcher numbers them
	sharers        map[Process]bool // the ranks that share memory with this one; nil if all of its host do
	alone          bool             // all ranks are in this process
	oversubscribed bool
	network        *local.Network
	memory         transport.Memory
	fabricRoute

	// Engine.mu guards the rest. A transport that is not in use is nil.
	all     []transport.Transport
	local   transport.Transport
	shared  *shm.Transport
	tcp     *tcp.Transport
	abroad  *tcp.Transport // TCP to other jobs, which may be on any host
	leaving bool           // the client is in the last fence, or past it
}

func (r *routes) size() int { return len(r.hosts) }

func (r *routes) ranksOn(host int32) (ranks []int) {
	for rank, h := range r.hosts {
		if h == host {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (r *routes) sharesMemory(p Process) bool {
	own := Process(r.name.Rank)
	return p == own || int(p) < r.size() && r.hosts[p] == r.hosts[own] && (r.sharers == nil || r.sharers[p])
}

// use has the engine poll a transport. Calls that are asleep already need it armed, as the others are.
func (r *routes) use(t transport.Transport) transport.Transport {
	r.all = append(r.all, t)
	t.Arm()
	return t
}

func (r *routes) tcpConfig(spread bool) tcp.Config {
	c := r.config
	return tcp.Config{
		Name:    r.name,
		Callers: r.size(),
		Machine: [16]byte(r.place().Machine),
		Spread:  spread && c.Host == "",
		Include: c.setting("btl_tcp_if_include"),
		Exclude: c.setting("btl_tcp_if_exclude"),
	}
}

func (r *routes) openTCP(spread bool) (*tcp.Transport, error) {
	t, err := tcp.Open(r.tcpConfig(spread), r.engine)
	if err != nil {
		return nil, fmt.Errorf("TCP on %s: %w", r.place().Hostname, err)
	}
	r.use(t)
	return t, nil
}

func (r *routes) listen() (c Contact, err error) {
	if r.abroad == nil {
		if r.abroad, err = r.openTCP(true); err != nil {
			return c, err
		}
	}
	return Contact{r.name, r.hosts[r.name.Rank], r.place().Hostname, r.abroad.Address()}, nil
}

func (r *routes) connect(p *endpoint) (transport.Link, error) {
	rank := int(p.name.Rank)
	switch {
	case p.name.Job != r.name.Job:
		if r.abroad == nil {
			return nil, errclass.ProcAborted.Errorf("it has not been introduced")
		}
		return r.abroad.Connect(p.name, p.contact.TCP)
	case r.alone || p.name == r.name:
		if r.local == nil { // few ranks send to themselves, and the others should not pay for polling
			r.local = r.use(r.network.Join(r.name, r.engine))
		}
		return r.local.Connect(p.name, nil)
	case r.sharesMemory(p.process):
		a, err := lookUp[address](r, rank, addressKey)
		if err != nil {
			return nil, err
		}
		return r.shared.Connect(p.name, a.Shm)
	}
	return r.connectAfar(p)
}

func (r *routes) close() (err error) {
	for _, t := range r.all {
		err = errors.Join(err, t.Close())
	}
	return err
}
