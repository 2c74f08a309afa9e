package comm

import (
	"github.com/muster-mpi/muster/internal/comm/transport"
)

// FabricSurvey is what libfabric offers on a host.
type FabricSurvey struct {
	Version   string // empty if it cannot be loaded
	Missing   string // why not
	Providers []Provider

	// A job of several hosts would either use this provider and domain, or have this trouble, or not try.
	Chosen, Trouble string
}

// Provider is one of libfabric's, with the adapters or network interfaces on which it could serve.
type Provider struct {
	Name    string
	Domains []string
}

// WantsFabric reports whether a rank on this host would try libfabric in a job of several hosts.
func (c Config) WantsFabric() bool { return c.fabricWish().tries(true, c) }

// SurveyFabric tries what a rank would, without a job.
func SurveyFabric(c Config) (s FabricSurvey, err error) {
	r := &routes{config: c, engine: noEngine{}, hosts: []int32{0}}
	r.wish = c.fabricWish()
	if r.tryFabric(true); r.card.works() {
		s.Chosen = r.card.String()
	} else if r.card != nil {
		s.Trouble = r.card.Trouble
	}
	if s.Version, s.Providers, err = r.listProviders(); err != nil {
		s.Missing = err.Error()
	}
	return s, r.close()
}

// noEngine is for a transport that only greets itself.
type noEngine struct{}

func (noEngine) Peer(transport.Name) transport.Peer { return nil }
func (noEngine) Wake()                              {}

// Fabric names the provider and the domain over which this rank reaches a process. It is empty for any other way.
func (e *Engine) Fabric(to Process) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.endpoint(to); e.connect(p) && p.rdma != nil {
		return e.routes.card.String()
	}
	return ""
}
