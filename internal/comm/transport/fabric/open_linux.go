package fabric

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
)

// ErrNoProvider says that libfabric has none of the providers, or none that can work on this host.
var ErrNoProvider = errors.New("no endpoint")

// ErrOneHost says that a provider cannot serve a job with several hosts.
var ErrOneHost = errors.New("reaches only the processes of one host")

// expected is how many peers libfabric is to make room for at once. It multiplies the lengths of queues, which are
// pinned, so it stops at the library's own default. Tables grow beyond that as they are used.
func (c Config) expected() int { return min(max(c.Peers, 16), 1024) }

// variables are what libfabric is to find in the environment.
func (c Config) variables() map[string]string {
	set := map[string]string{
		"FI_UNIVERSE_SIZE":                strconv.Itoa(c.expected()),
		"FI_OFI_RXM_MSG_RX_SIZE":          "128",  // as for verbs; tcp's own costs 50 MB
		"FI_OFI_RXM_CM_PROGRESS_INTERVAL": "1000", // or each connection waits for 10 ms
		// PSM and UCX would take signals while they load, and PSM would bind the rank.
		"IPATH_NO_BACKTRACE": "1", "HFI_NO_BACKTRACE": "1", "UCX_HANDLE_ERRORS": "none",
		"IPATH_NO_CPUAFFINITY": "1", "HFI_NO_CPUAFFINITY": "1",
	}
	for name := range set {
		if c.Getenv(name) != "" {
			delete(set, name)
		}
	}
	// The library's own cache misses the pages that Go returns to the kernel, and then delivers wrong data.
	set["FI_MR_CACHE_MAX_COUNT"] = "0"
	if c.Insist {
		set["FI_PROVIDER"] = ""
	}
	return set
}

func (c Config) use(f func(*ofi.Library) error) error {
	return ofi.Use(cmp.Or(c.Library, ofi.DefaultPath), c.variables(), f)
}

// Open makes an endpoint with the first of the providers that has one, and proves it by a packet to itself.
// Without one, the error is an [*ofi.LoadError], [ErrNoProvider], [ErrOneHost] or that of the first provider tried.
func Open(c Config, e transport.Engine) (t *Transport, err error) {
	err = c.use(func(l *ofi.Library) (first error) {
		for _, provider := range c.Providers {
			err := l.Offers(provider, func(offers []ofi.Offer) (err error) {
				o, ok := c.choose(offers)
				if !ok {
					return nil
				} else if err := c.checkReach(l, provider); err != nil {
					return err
				}
				if t, err = open(c, e, o, l.Borrowed); err != nil {
					return fmt.Errorf("%s on %s: %w", o.Provider, o.Domain, err)
				}
				return nil
			})
			if first = cmp.Or(first, err); t != nil {
				return nil
			}
		}
		return cmp.Or(first, fmt.Errorf("libfabric %s has %w", l.Version, ErrNoProvider))
	})
	return t, err
}

func (c Config) checkReach(l *ofi.Library, provider string) error {
	if !c.CheckReach {
		return nil
	}
	reaches, err := l.ReachesOtherHosts(provider)
	if err != nil || reaches {
		return err
	}
	return fmt.Errorf("%s %w", provider, ErrOneHost)
}

func (c Config) choose(offers []ofi.Offer) (ofi.Offer, bool) {
	offers = slices.DeleteFunc(offers, func(o ofi.Offer) bool { return o.MaxMessage < slotSize || c.Order(o.Domain) < 0 })
	if len(offers) == 0 {
		return ofi.Offer{}, false
	}
	place := func(o ofi.Offer) int {
		if o.IPv6 { // which is most often link-local
			return 2*c.Order(o.Domain) + 1
		}
		return 2 * c.Order(o.Domain)
	}
	return slices.MinFunc(offers, func(a, b ofi.Offer) int { return place(a) - place(b) }), true
}

// softPart divides a transfer for a provider that copies by CPU. Over sockets such parts go a fifth faster than whole MiBs.
const softPart = 256 << 10

func open(c Config, e transport.Engine, o ofi.Offer, borrowed bool) (_ *Transport, err error) {
	t := &Transport{
		Provider: o.Provider, Domain: o.Domain, Protocol: o.Protocol,
		config: c, engine: e, named: map[transport.Name]*link{}, reviewed: time.Now(),
		injectSize: min(o.InjectSize, longestInjected), maxTransfer: o.MaxMessage, needsLocal: o.NeedsLocal,
	}
	if !o.Pins {
		t.maxTransfer = min(t.maxTransfer, softPart)
	}
	_, _ = rand.Read(t.secret[:]) // it never fails
	if t.endpoint, err = o.Open(c.expected(), 2*numSlots); err != nil {
		return nil, err
	}
	t.registry = registry{
		registrar: t.endpoint, limit: c.PinLimit, pins: o.Pins, caches: !c.NoCache, borrowed: borrowed, allocations: c.Allocations,
	}
	if err = t.slots.open(t.endpoint); err == nil {
		t.bell, err = newBell(t.endpoint.WaitFD, e.Wake)
	}
	if err == nil {
		err = t.prove()
	}
	if err != nil {
		_ = t.Close() // the first error says more
		return nil, err
	}
	return t, nil
}

// prove has the endpoint greet itself. A provider pins most of its memory only for the first connection.
func (t *Transport) prove() error {
	l := t.link(t.config.Name, nil)
	if err := l.dial(t.Address()); err != nil {
		return err
	}
	for !l.open || t.slots.sending() {
		found, err := t.Poll()
		if lost, ok := errors.AsType[*transport.PeerError](err); ok {
			return fmt.Errorf("a packet to the rank itself: %w", lost.Err)
		} else if err != nil {
			return err
		} else if !found {
			time.Sleep(100 * time.Microsecond)
		}
	}
	return nil
}

// Provider is one of libfabric's, with the adapters or network interfaces on which it could serve.
type Provider struct {
	Name    string
	Domains []string
}

// Survey returns libfabric's release, and the providers that have what this transport needs.
func Survey(c Config) (version string, providers []Provider, err error) {
	err = c.use(func(l *ofi.Library) error {
		version = l.Version
		return l.Offers("", func(offers []ofi.Offer) error {
			for _, o := range offers {
				i := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == o.Provider })
				if i < 0 {
					i, providers = len(providers), append(providers, Provider{Name: o.Provider})
				}
				if p := &providers[i]; !slices.Contains(p.Domains, o.Domain) {
					p.Domains = append(p.Domains, o.Domain)
				}
			}
			return nil
		})
	})
	return version, providers, err
}
