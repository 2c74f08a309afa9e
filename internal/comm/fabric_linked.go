//go:build linux && (amd64 || arm64) && (fabric || libmpi)

package comm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// openFabric returns an endpoint, or an error that ends with its cure.
func (r *routes) openFabric(spread bool) (transport.Fabric, *fabricCard, error) {
	order, err := r.domainOrder(spread)
	if err != nil {
		return nil, nil, err
	}
	patience, err := r.config.fabricPatience()
	if err != nil {
		return nil, nil, err
	}
	var locked unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &locked) // it fails only for wrong arguments
	c, share := r.config, physicalMemory()/uint64(len(r.ranksOn(r.hosts[r.name.Rank])))
	pinned, _ := c.truth("mpi_leave_pinned", "opal_leave_pinned")
	t, err := fabric.Open(fabric.Config{
		Name: r.name, Peers: r.size(), Library: c.Getenv(LibfabricVariable), Getenv: c.Getenv,
		Providers: r.wish.providers, Insist: r.wish.need == fabrics.Required, Order: order,
		CheckReach: spread && r.wish.need != fabrics.WithAdapter, // only a provider that the user names is in doubt
		PinLimit:   int(min(locked.Cur, share) / 4), NoCache: !pinned, Patience: patience, Allocations: c.Allocations,
	}, r.engine)
	if err != nil {
		return nil, nil, fmt.Errorf("%w%s", err, r.cure(err, locked.Cur))
	}
	return t, &fabricCard{Provider: t.Provider, Domain: t.Domain, Protocol: t.Protocol, Address: t.Address()}, nil
}

func (r *routes) listProviders() (version string, providers []Provider, err error) {
	version, found, err := fabric.Survey(fabric.Config{Library: r.config.Getenv(LibfabricVariable), Getenv: r.config.Getenv})
	for _, p := range found {
		providers = append(providers, Provider(p))
	}
	return version, providers, err
}

// domainOrder places libfabric's domains: the adapters, the interfaces that TCP would use, and what is neither.
func (r *routes) domainOrder(spread bool) (func(domain string) int, error) {
	c, own := r.config, int(r.name.Rank)
	all := Adapters(c.root())
	adapters := c.allowedAdapters(all)
	if len(all) > 0 && len(adapters) == 0 && slices.ContainsFunc(r.wish.providers, drivesAdapter) {
		return nil, noAdapterLeft(all)
	}
	sortAdapters(adapters, c.Getenv("MUSTER_NIC"), affinity(), slices.Index(r.ranksOn(r.hosts[own]), own))
	interfaces, others, err := r.tcpConfig(spread).Interfaces()
	return func(domain string) int {
		serves := func(a Adapter) bool { return a.serves(domain) }
		if i := slices.IndexFunc(adapters, serves); i >= 0 {
			return i
		} else if i := slices.Index(interfaces, domain); i >= 0 {
			return len(adapters) + i
		} else if slices.ContainsFunc(all, serves) || slices.Contains(others, domain) {
			return -1
		}
		return len(adapters) + len(interfaces)
	}, err
}

func drivesAdapter(provider string) bool {
	return slices.Contains(rdmaProviders(), strings.Split(provider, ";")[0])
}

func noAdapterLeft(all []Adapter) error {
	if slices.ContainsFunc(all, func(a Adapter) bool { return a.Active }) {
		return fmt.Errorf("btl_openib_if_include, btl_openib_if_exclude or UCX_NET_DEVICES leaves no adapter that is up; "+
			"the host has %v", all)
	}
	return fmt.Errorf("no port is up: %v; check the cable, the switch and, for InfiniBand, the subnet manager", all)
}

func (r *routes) cure(err error, locked uint64) string {
	if _, missing := errors.AsType[*ofi.LoadError](err); missing {
		return "; install libfabric (Debian's libfabric1), or give its path in " + LibfabricVariable
	}
	switch filter := r.config.Getenv("FI_PROVIDER"); {
	case errors.Is(err, fabric.ErrOneHost):
		return "; choose another of the providers that `muster info` lists"
	case !errors.Is(err, fabric.ErrNoProvider) && locked < AmpleLockedMemory:
		return fmt.Sprintf(", and `ulimit -l` allows only %d KiB of locked memory; %s", locked>>10, MoreLockedMemory)
	case !errors.Is(err, fabric.ErrNoProvider):
		return "; FI_LOG_LEVEL=warn makes libfabric say more"
	case filter != "" && r.wish.need != fabrics.Required:
		return " for an adapter under FI_PROVIDER=" + filter + "; unset that"
	case r.wish.need == fabrics.WithAdapter:
		return " for the adapter; verbs needs an IP address on it, and its driver from ibverbs-providers"
	}
	return " of " + strings.Join(r.wish.providers, " or ") + "; choose one of the providers that `muster info` lists"
}
