package comm

import (
	"encoding/binary"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm/contest"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
	"github.com/muster-mpi/muster/internal/comm/transport/tcp"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Process is an engine's own number for a process, which everywhere else is named by its job and
// rank. The ranks of the engine's job keep their numbers, and other jobs' follow as they are met.
type Process int32

// endpoint is a process, perhaps this one, with which packets have been exchanged. Engine.mu guards it.
type endpoint struct {
	link   transport.Link // nil until the first packet to it
	ring   *shm.Link      // the same, if it is in shared memory
	limits transport.Limits
	copier transport.Copier // nil if direct copies do not work
	rdma   transport.RDMA   // nil unless the link is a fabric's

	contests *contest.ByLength // nil until a long message from it has had a choice of ways

	credit      int // what we may still send eagerly
	owed        int // credit to give back
	creditLimit int // what each side starts with

	sent, received uint64 // packets, to tell whether any is on its way

	backlog []outgoing // waiting for room, from head on
	head    int

	engine   *Engine
	process  Process
	name     transport.Name
	hostname string        // for messages, once it is known
	ports    *portsAddress // of a rank of this job that shares no memory with this one, once they are known

	// The rest is for a process of another job.
	contact Contact // empty until it has been introduced
	ties    int     // the contexts that connect it with this process
	hungUp  bool    // since the last tie was made, a connection has ended in good order, or none was left to end
	left    bool    // it has said goodbye
}

// foreignCredit is fixed, since the two ends must agree and their jobs differ in size.
const foreignCredit = 1 << 20

// creditLimit divides a rank's memory for unexpected messages among its peers.
func creditLimit(ranks int) int {
	const total, most, least = 96 << 20, 32 << 20, 64 << 10
	return max(least, min(most, total/ranks))
}

func (e *Engine) endpoint(p Process) *endpoint {
	if e.endpoints[p] == nil {
		e.addEndpoint(p, transport.Name{Job: e.routes.name.Job, Rank: int32(p)}, creditLimit(e.routes.size()))
	}
	return e.endpoints[p]
}

func (e *Engine) addEndpoint(p Process, name transport.Name, credit int) {
	e.endpoints[p] = &endpoint{engine: e, process: p, name: name, credit: credit, creditLimit: credit}
}

func (e *Engine) named(name transport.Name) *endpoint {
	if name.Job == e.routes.name.Job {
		return e.endpoint(Process(name.Rank))
	}
	if e.foreign[name] == nil {
		p := Process(len(e.endpoints))
		e.endpoints = append(e.endpoints, nil)
		e.addEndpoint(p, name, foreignCredit)
		e.foreign[name] = e.endpoints[p]
	}
	return e.foreign[name]
}

// transportEngine is the face that an Engine shows its transports.
type transportEngine Engine

func (t *transportEngine) Peer(name transport.Name) transport.Peer { return (*Engine)(t).named(name) }
func (t *transportEngine) Wake()                                   { (*Engine)(t).wake() }

// connect makes sure that p has a link, and reports whether the engine still works.
func (e *Engine) connect(p *endpoint) bool {
	if p.link == nil && e.err == nil {
		link, err := e.routes.connect(p)
		if err != nil {
			e.fail(fmt.Errorf("%v: %w", p, err))
			return false
		}
		e.attach(p, link)
	}
	return e.err == nil
}

func (e *Engine) attach(p *endpoint, link transport.Link) {
	p.link, p.limits, p.copier = link, link.Limits(), link.Copier()
	p.limits.Offer = max(p.limits.Offer, p.limits.Eager)
	p.ring, _ = link.(*shm.Link)
	p.rdma, _ = link.(transport.RDMA)
	if l := e.mu.lender; l != nil {
		l.addLink(p)
	}
}

func (p *endpoint) String() string {
	s := fmt.Sprint("rank ", p.name.Rank)
	if p.name.Job != p.engine.routes.name.Job {
		s += " of another job"
	}
	if p.hostname != "" {
		s += " on " + p.hostname
	}
	return s
}

// Contact is what a process of another job needs to reach this one. It holds a secret.
type Contact struct {
	Name     transport.Name
	Host     int32 // the launcher's number for it, within the job
	Hostname string
	TCP      []byte
}

// briefHead is the name in a brief contact.
const briefHead = 8 + 4

// AppendBrief appends at most limit bytes that are enough to reach the process.
func (c Contact) AppendBrief(b []byte, limit int) []byte {
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b, c.Name.Job), uint32(c.Name.Rank))
	return append(b, tcp.Shorten(c.TCP, limit-briefHead)...)
}

// ParseBrief reads what AppendBrief has appended.
func ParseBrief(b []byte) (c Contact, ok bool) {
	if len(b) <= briefHead {
		return c, false
	}
	c.Name = transport.Name{Job: binary.LittleEndian.Uint64(b), Rank: int32(binary.LittleEndian.Uint32(b[8:]))}
	c.TCP = b[briefHead:]
	return c, true
}

// Listen opens a port for other jobs, if that is still to do, and returns this process's contact.
func (e *Engine) Listen() (Contact, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err != nil {
		return Contact{}, e.err
	}
	return e.routes.listen()
}

// Introduce returns the number of a process. One of this job needs only its name.
func (e *Engine) Introduce(c Contact) (Process, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.Name.Job == e.routes.name.Job {
		if c.Name.Rank < 0 || int(c.Name.Rank) >= e.routes.size() {
			return 0, errclass.Port.Errorf("this job has no rank %d", c.Name.Rank)
		}
		return Process(c.Name.Rank), nil
	}
	p := e.named(c.Name)
	if p.contact.Hostname != "" { // only what a port's name holds has none, and can be bettered
		return p.process, nil
	}
	if e.routes.abroad != nil {
		if err := e.routes.abroad.SetAddress(c.Name, c.TCP); err != nil {
			return 0, err
		}
	}
	p.contact, p.hostname = c, c.Hostname
	return p.process, nil
}

// Name returns a process's job and rank.
func (e *Engine) Name(p Process) transport.Name {
	if e.InJob(p) {
		return transport.Name{Job: e.routes.name.Job, Rank: int32(p)}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.endpoints[p].name
}

// InJob reports whether a process is of this job. Its number is then its rank in the world.
func (e *Engine) InJob(p Process) bool { return int(p) < e.routes.size() }

// Host is equal for the processes that a launcher put on one host.
type Host struct {
	job    uint64
	number int32
}

// Host returns where a process runs. It asks nobody.
func (e *Engine) Host(p Process) Host {
	if e.InJob(p) {
		return Host{e.routes.name.Job, e.routes.hosts[p]}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	peer := e.endpoints[p]
	if peer.contact.Hostname == "" {
		return Host{peer.name.Job, -1 - peer.name.Rank}
	}
	return Host{peer.name.Job, peer.contact.Host}
}
