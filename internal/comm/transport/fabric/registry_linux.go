package fabric

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"
	"weak"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
)

// maxCached bounds the registrations that are kept, and so the search for one.
const maxCached = 256

// registrar is an ofi.Endpoint.
type registrar interface {
	Register([]byte, ofi.Access) (ofi.Region, error)
	Deregister(ofi.Region) error
}

// registry makes regions, and keeps them for reuse. A registration holds on to the pages that were there when it was
// made. If the memory is given back and the addresses are used again, the adapter still reaches the old pages, and
// nothing reports that. So a region is kept only with a witness, which can tell that its memory is still the same.
type registry struct {
	registrar
	limit    int  // on each of pinned
	pins     bool // if not, a registration costs nothing and is never kept
	caches   bool
	borrowed bool // libfabric may have a cache of its own, which must not see Go's memory

	allocations *transport.Allocations

	pinned [2]int    // bytes: of messages, and of windows
	cache  []*region // the one that was used last comes first
	open   map[*region]struct{}
	spare  []*region
}

// region is registered memory. It implements transport.Exposure.
type region struct {
	ofi.Region
	registry *registry
	start    uintptr
	size     int
	access   ofi.Access
	users    int
	used     []byte  // keeps Go's memory from being reused while there are any, also after a failure
	witness  witness // nil unless it is in the cache
}

// witness tells whether some memory has kept its pages.
type witness interface{ Lives() bool }

// goWitness is for Go's heap. An object keeps its pages for as long as it lives.
type goWitness struct{ weak.Pointer[byte] }

func (w goWitness) Lives() bool { return w.Value() != nil }

// isGos reports whether Go manages some memory. Making a weak pointer to any other is fatal, where this only panics.
func isGos(b []byte) (is bool) {
	defer func() { is = recover() == nil }()
	runtime.AddCleanup(&b[0], func(struct{}) {}, struct{}{}).Stop()
	return
}

// witnessOf returns nil for memory that the program can free or map anew without the library's knowledge.
func (g *registry) witnessOf(b []byte) witness {
	if a := g.allocations.Around(b); a != nil {
		return a
	} else if isGos(b) {
		return goWitness{weak.Make(&b[0])}
	}
	return nil
}

func startOf(b []byte) uintptr { return uintptr(unsafe.Pointer(&b[0])) }

// account returns the count that a region with some access adds to.
func (g *registry) account(access ofi.Access) *int {
	if access&ofi.RemoteWrite != 0 {
		return &g.pinned[1]
	}
	return &g.pinned[0]
}

// acquire returns a region that covers b, or nil if there can be none.
func (g *registry) acquire(b []byte, access ofi.Access) *region {
	if r := g.find(b, access); r != nil {
		return r
	}
	lasting := access&ofi.RemoteWrite != 0 // a window's, which is registered once anyway
	if g.pins && (g.borrowed && isGos(b) || !g.makeRoom(len(b), g.account(access), lasting)) {
		return nil
	}
	r := g.newRegion()
	*r = region{registry: g, start: startOf(b), size: len(b), access: access, users: 1, used: b}
	if g.pins && g.caches && !lasting && len(g.cache) < maxCached {
		r.witness = g.witnessOf(b)
	}
	var err error
	// The kernel's limit counts what the provider and the program have pinned too.
	if r.Region, err = g.Register(b, access); err != nil && g.evict(func(*region) bool { return true }) {
		r.Region, err = g.Register(b, access)
	}
	if err != nil {
		return nil
	}
	if g.open == nil {
		g.open = map[*region]struct{}{}
	}
	g.open[r] = struct{}{}
	*g.account(access) += r.size
	if r.witness != nil {
		g.cache = slices.Insert(g.cache, 0, r)
	}
	return r
}

func (g *registry) newRegion() (r *region) {
	if last := len(g.spare) - 1; last >= 0 {
		r, g.spare = g.spare[last], g.spare[:last]
		return r
	}
	return new(region)
}

func (g *registry) find(b []byte, access ofi.Access) *region {
	for i, r := range g.cache {
		if offset := startOf(b) - r.start; r.access == access && offset < uintptr(r.size) && len(b) <= r.size-int(offset) && r.witness.Lives() {
			copy(g.cache[1:], g.cache[:i])
			g.cache[0] = r
			r.users, r.used = r.users+1, b
			return r
		}
	}
	return nil
}

// makeRoom closes the regions whose memory has gone, and then those longest unused until there is room for one more.
func (g *registry) makeRoom(size int, pinned *int, lasting bool) bool {
	if size > g.limit {
		return false
	}
	g.evict(func(r *region) bool { return !r.witness.Lives() })
	g.evict(func(*region) bool { return !lasting && (*pinned+size > g.limit || len(g.cache) >= maxCached) })
	return *pinned+size <= g.limit
}

// evict closes those regions of the cache that nobody uses and that are unwanted, the longest unused first.
func (g *registry) evict(unwanted func(*region) bool) (evicted bool) {
	for i := len(g.cache) - 1; i >= 0; i-- {
		if r := g.cache[i]; r.users == 0 && unwanted(r) {
			evicted, g.cache = true, slices.Delete(g.cache, i, i+1)
			r.close()
		}
	}
	return evicted
}

// Release implements transport.Exposure.
func (r *region) Release() {
	if r.users--; r.users > 0 {
		return
	}
	if r.used = nil; r.witness == nil {
		r.close()
	}
}

// close leaves a region that the provider does not let go of to the registry's close, which reports it.
func (r *region) close() {
	g := r.registry
	if _, open := g.open[r]; open && g.Deregister(r.Region) == nil {
		*g.account(r.access) -= r.size
		if delete(g.open, r); len(g.spare) < maxCached {
			g.spare = append(g.spare, r)
		}
	}
}

func (g *registry) close() (err error) {
	for r := range g.open {
		err = errors.Join(err, g.Deregister(r.Region))
	}
	g.open, g.cache = nil, nil
	return err
}
