package comm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// These variables are the user's word on the fabric, and libfabric's path.
const (
	FabricVariable    = "MUSTER_FABRIC"
	LibfabricVariable = "MUSTER_LIBFABRIC"
)

// A limit on locked memory below AmpleLockedMemory may fail a fabric, and MoreLockedMemory is the cure.
const (
	AmpleLockedMemory = 256 << 20
	MoreLockedMemory  = "make it unlimited, as memlock in /etc/security/limits.conf, or as LimitMEMLOCK for the scheduler's daemon"
)

// fabricWish is what the user's settings say.
type fabricWish struct {
	need      fabrics.Need
	providers []string
}

// tries reports whether a rank is to open an endpoint, in a job that has several hosts or not.
func (w fabricWish) tries(spread bool, c Config) bool {
	return w.need.Holds(spread, func() bool { return fabrics.HasAdapter(c.root()) })
}

// rdmaProviders are those that drive an adapter, the most particular first: EFA and Omni-Path have verbs devices too.
func rdmaProviders() []string { return []string{"cxi", "efa", "opx", "psm2", "verbs"} }

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func (c Config) fabricWish() fabricWish {
	choice := strings.TrimSpace(c.Getenv(FabricVariable))
	named, excluded := items(c.setting(fabrics.IncludeSettings()...)), items(c.setting(fabrics.ExcludeSettings()...))
	wish := fabricWish{need: fabrics.NeedOf(choice, len(named) > 0)}
	switch wish.need {
	case fabrics.Required:
		return fabricWish{wish.need, []string{choice}}
	case fabrics.Preferred:
		wish.providers = named
	case fabrics.WithAdapter:
		wish.providers = slices.DeleteFunc(rdmaProviders(), func(p string) bool { return slices.Contains(excluded, p) })
	}
	if c.rulesOutFabrics() || len(wish.providers) == 0 {
		return fabricWish{}
	}
	return wish
}

// components is the value of one of Open MPI's frameworks: those to use, or after ^ those not to.
type components struct {
	list    []string
	negated bool
}

// components leaves out what a parameter file excludes. Distributions use that to silence Open MPI on hosts
// that have no fabric, and say nothing of ours by it.
func (c Config) components(framework string) components {
	list, negated := strings.CutPrefix(c.setting(framework), "^")
	if negated && strings.TrimSpace(c.Getenv(userPrefix+framework)) == "" {
		return components{}
	}
	return components{items(list), negated}
}

func (c components) lists(names ...string) bool {
	return slices.ContainsFunc(c.list, func(item string) bool { return slices.Contains(names, item) })
}

func (c components) names(names ...string) bool { return !c.negated && c.lists(names...) }
func (c components) bars(name string) bool      { return len(c.list) > 0 && c.negated == c.lists(name) }

// rulesOutFabrics reports whether Open MPI's settings clearly ask for TCP, or for no libfabric.
func (c Config) rulesOutFabrics() bool {
	pml, mtl, btl := c.components("pml"), c.components("mtl"), c.components("btl")
	if btl.names("ofi", "openib", "uct", "usnic") || pml.names("ucx", "cm") || len(mtl.list) > 0 && !mtl.negated {
		return false
	}
	// "^openib" alone only leaves the adapter to UCX.
	return btl.names("tcp") || btl.negated && btl.lists("ofi") || mtl.bars("ofi") || pml.bars("ucx") && btl.bars("openib")
}

// FabricTimeout is the setting for the seconds that a peer may take to answer a first packet.
const FabricTimeout = "fabric_connect_timeout"

func (c Config) fabricPatience() (time.Duration, error) {
	const usual, forever = "20", 1 << 30
	value := cmp.Or(c.setting(FabricTimeout), usual)
	seconds, err := strconv.ParseUint(value, 10, 30)
	if err != nil {
		return 0, fmt.Errorf("%s is %q; give whole seconds, or 0 for no limit", FabricTimeout, value)
	}
	return time.Duration(cmp.Or(seconds, forever)) * time.Second, nil
}
