package comm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// Each pair of ranks decides for itself: it uses the fabric if both have endpoints of one protocol, and otherwise TCP.
// So the job needs no round of agreement, and a rank without an adapter does nothing more than look for one.

// fabricCard is what a rank publishes if it has an endpoint, or should have had one.
type fabricCard struct {
	Provider, Domain, Protocol string
	Address                    []byte
	Trouble                    string // why it has none, and the cure
}

func (c *fabricCard) String() string { return c.Provider + " on " + c.Domain }
func (c *fabricCard) works() bool    { return c != nil && c.Trouble == "" }
func (c *fabricCard) troubled() bool { return c != nil && c.Trouble != "" }

func (c *fabricCard) meets(d *fabricCard) bool {
	return c.works() && d.works() && c.Protocol == d.Protocol
}

// fabricRoute is the part of routes that concerns the fabric.
type fabricRoute struct {
	wish      fabricWish
	card      *fabricCard      // nil if it has not tried
	fabric    transport.Fabric // nil unless the card works
	unreached map[int32]bool   // the hosts that have not answered over it
	toldOfOne bool             // rank 0 has warned of such a host
}

func (c Config) root() fs.FS {
	if c.Root != nil {
		return c.Root
	}
	return os.DirFS("/")
}

// tryFabric opens an endpoint, if one is wanted.
func (r *routes) tryFabric(spread bool) {
	if !r.wish.tries(spread, r.config) {
		return
	}
	var err error
	if r.fabric, r.card, err = r.openFabric(spread); err != nil {
		r.card = &fabricCard{Trouble: err.Error()}
	} else {
		r.use(r.fabric)
	}
}

// checkFabric is for a job that has no use for the provider that it names. A mistake shows before the job that has.
func (r *routes) checkFabric() error {
	if r.wish.need != fabrics.Required || r.name.Rank != 0 {
		return nil
	}
	t, _, err := r.openFabric(false)
	if err != nil {
		return r.refusal(err.Error())
	}
	return t.Close()
}

func (r *routes) refusal(why string) error {
	return fmt.Errorf("cannot use the fabric %s on %s: %s", r.wish.providers[0], r.place().Hostname, why)
}

// isFirst reports whether no lower rank's card has some trait. It asks downwards, so if all have, each asks once.
func (r *routes) isFirst(trait func(*fabricCard) bool) (bool, error) {
	for rank := int(r.name.Rank) - 1; rank >= 0; rank-- {
		if a, err := lookUp[portsAddress](r, rank, portsKey); err != nil || trait(a.Fabric) {
			return false, err
		}
	}
	return true, nil
}

// reviewFabric follows the fence after tryFabric. One rank of the job says what is amiss.
func (r *routes) reviewFabric() error {
	if r.card == nil {
		return nil
	} else if r.card.works() {
		return r.reviewHosts()
	}
	if first, err := r.isFirst((*fabricCard).troubled); !first {
		return err
	} else if err := r.stranded(); err != nil {
		return err
	}
	r.config.Warn(fmt.Sprintf("%s cannot use its fabric, so its ranks reach other hosts by TCP, which is slower: %s "+
		"(--fabric off accepts that)", r.place().Hostname, r.card.Trouble))
	return nil
}

// stranded returns the error of a rank whose fabric has failed, and which may not use TCP instead.
func (r *routes) stranded() error {
	switch {
	case !r.card.troubled() || r.tcp != nil:
		return nil
	case r.wish.need == fabrics.Required:
		return r.refusal(r.card.Trouble)
	}
	return fmt.Errorf("btl=%s leaves out tcp, and %s cannot use its fabric: %s", r.config.setting("btl"), r.place().Hostname, r.card.Trouble)
}

// reviewHosts has the first rank with an endpoint look for hosts that it cannot use that for.
func (r *routes) reviewHosts() error {
	if first, err := r.isFirst((*fabricCard).works); !first {
		return err
	}
	var odd string
	seen := map[int32]bool{r.hosts[r.name.Rank]: true}
	for rank, host := range r.hosts {
		if seen[host] {
			continue
		}
		seen[host] = true
		switch a, err := lookUp[portsAddress](r, rank, portsKey); {
		case err != nil || a.Fabric.troubled(): // which speaks for itself
			return err
		case odd != "" || r.card.meets(a.Fabric):
		case a.Fabric == nil:
			odd = a.Hostname + " has no fabric"
		case a.Fabric.Provider != r.card.Provider:
			odd = a.Hostname + " has " + a.Fabric.Provider
		default:
			odd = a.Hostname + " has another protocol or kind of address for it"
		}
	}
	if odd == "" {
		return nil
	} else if r.tcp == nil {
		return r.refusal(odd)
	}
	r.config.Warn(fmt.Sprintf("%s has %s, and %s, so they use TCP, which is slower", r.place().Hostname, r.card.Provider, odd))
	return nil
}

// connectAfar is connect for a rank of this job that shares no memory with this one.
func (r *routes) connectAfar(p *endpoint) (transport.Link, error) {
	if p.ports == nil {
		a, err := lookUp[portsAddress](r, int(p.process), portsKey)
		if err != nil {
			return nil, err
		}
		p.ports, p.hostname = &a, a.Hostname
	}
	// After two hosts the fault is more likely this one's, and each further try would take as long.
	avoided := r.unreached[r.hosts[p.process]] || len(r.unreached) >= 2
	switch hasTCP := r.tcp != nil && p.ports.TCP != nil; {
	case r.card.meets(p.ports.Fabric) && (!avoided || !hasTCP):
		return r.fabric.Connect(p.name, p.ports.Fabric.Address)
	case hasTCP:
		return r.tcp.Connect(p.name, p.ports.TCP)
	}
	return nil, errclass.ProcAborted.Errorf("it has no fabric in common with this rank, and one of them may not use TCP")
}

// reroute takes an error that says that a peer has not answered over the fabric, and reports whether TCP makes up for it.
func (e *Engine) reroute(err error) bool {
	lost, ok := errors.AsType[*transport.PeerError](err)
	if !ok || !errors.Is(err, transport.ErrUnreached) {
		return false
	}
	p := e.named(lost.Peer)
	if p.link != nil && p.rdma == nil {
		return true // the peer was quicker to give up
	} else if !e.avoid(p) {
		return false
	}
	// The peer need not wait as long, and rank 0 speaks for the job.
	if e.sendControl(p, kindUnreached, uint32(p.process), control{}); p.process != 0 {
		e.sendControl(e.endpoint(0), kindUnreached, uint32(p.process), control{})
	}
	return true
}

// avoid uses TCP for a peer's host from now on, and for the peer unless its link has opened.
func (e *Engine) avoid(p *endpoint) bool {
	r := e.routes
	if r.tcp == nil || p.ports != nil && p.ports.TCP == nil {
		return false
	}
	if r.unreached == nil {
		r.unreached = map[int32]bool{}
	}
	if r.unreached[r.hosts[p.process]] = true; p.rdma != nil && !p.rdma.Open() {
		link, err := r.connectAfar(p)
		if err != nil {
			return false
		}
		e.attach(p, link)
	}
	return true
}

// hearOfUnreached takes a peer's word that some rank has not answered it.
func (e *Engine) hearOfUnreached(from *endpoint, silent Process) {
	r := e.routes
	if silent == Process(r.name.Rank) {
		e.avoid(from)
	}
	if r.name.Rank != 0 || r.toldOfOne {
		return
	}
	r.toldOfOne = true
	where := func(p Process) string {
		a, _ := lookUp[portsAddress](r, int(p), portsKey) // the rank alone will do
		return fmt.Sprintf("rank %d on %s", p, a.Hostname)
	}
	r.config.Warn(fmt.Sprintf("%s got no answer from %s over the fabric, so they use TCP, which is slower: check that "+
		"their adapters are on one network (--fabric off spares the wait)", where(from.process), where(silent)))
}

// transfers counts the reads and writes that are under way, which no packet shows.
func (r *routes) transfers() int {
	if r.fabric == nil {
		return 0
	}
	return r.fabric.Transfers()
}
