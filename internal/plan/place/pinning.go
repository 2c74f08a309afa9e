package place

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Pinning is a value of Hydra's -bind-to or -map-by. Unlike Open MPI's, those have no say
// in a rank's host: a host's ranks take its places in turn, and start again when none is left.
type Pinning struct {
	text   string
	kind   pinningKind
	level  topo.Level   // for toLevel
	device string       // for toDevices: a kind, a name or a PCI address
	count  int          // objects for each rank
	lists  []cpuset.Set // for toLists: OS numbers, by local rank
}

type pinningKind int

const (
	toNothing pinningKind = iota
	toLevel
	toDevices
	toEachCPU // rr
	toLists   // user:
)

// maxListed bounds the entries of a user: list, whose multipliers could exhaust memory.
const maxListed = 1 << 16

// String returns the value as it was written.
func (p *Pinning) String() string { return p.text }

// ErrNoPinning says that a value is none of Hydra's, as opposed to a faulty one.
var ErrNoPinning = errors.New("write none, rr, user:LIST, or a level or device with an optional count, as in core:2")

// ParsePinning reads a value of Hydra's -bind-to or -map-by.
func ParsePinning(text string) (*Pinning, error) {
	p := &Pinning{text: text, count: 1}
	name, rest, hasRest := strings.Cut(strings.ToLower(text), ":")
	level, isLevel := map[string]topo.Level{
		"machine": topo.Machine, "socket": topo.Package, "package": topo.Package, "numa": topo.NUMA,
		"numanode": topo.NUMA, "core": topo.Core, "hwthread": topo.Thread,
		"l1cache": topo.L1, "l2cache": topo.L2, "l3cache": topo.L3,
	}[strings.NewReplacer("dcache", "cache", "ucache", "cache").Replace(name)]
	switch {
	case name == "none" && !hasRest:
		return p, nil
	case name == "rr" && !hasRest:
		p.kind = toEachCPU
		return p, nil
	case name == "user":
		p.kind = toLists
		return p, p.parseLists(rest)
	case name == "pci" && rest != "":
		p.kind, p.device = toDevices, rest
		return p, nil
	case isLevel:
		p.kind, p.level = toLevel, level
	case regexp.MustCompile(`^(gpu\d*|(ib|hfi|hsn|eth|en)(\w*\d\w*)?)$`).MatchString(name):
		p.kind, p.device = toDevices, name
	case regexp.MustCompile(`^(die|l[1-3]icache|l[45][du]?cache|gpu-subdev\d*)$`).MatchString(name):
		return nil, fmt.Errorf("muster has no level %s; the nearest are package, l3cache, l2cache, l1cache and gpu",
			name)
	default:
		return nil, ErrNoPinning
	}
	if hasRest {
		var err error
		if p.count, err = strconv.Atoi(rest); err != nil {
			return nil, ErrNoPinning
		} else if p.count < 1 || p.count > cpuset.Limit {
			return nil, fmt.Errorf("the count must be from 1 to %d", cpuset.Limit)
		}
	}
	return p, nil
}

// parseLists reads entries such as "0+2", "4-7" and "3x2", which stands for two ranks.
func (p *Pinning) parseLists(text string) error {
	for entry := range strings.SplitSeq(text, ",") {
		list, multiplier, repeated := strings.Cut(entry, "x")
		times := 1
		if repeated {
			times, _ = strconv.Atoi(multiplier)
		}
		cpus, err := cpuset.Parse(strings.ReplaceAll(list, "+", ","))
		if err != nil || cpus.Empty() || times < 1 {
			return fmt.Errorf("cannot read %q; give each rank its CPUs, as in user:0+2,4-7,3x2", entry)
		} else if times > maxListed-len(p.lists) {
			return fmt.Errorf("the list has more than the limit of %d entries", maxListed)
		}
		p.lists = append(p.lists, slices.Repeat([]cpuset.Set{cpus}, times)...)
	}
	return nil
}

// Binds reports whether the value binds at all. It may be nil.
func (p *Pinning) Binds() bool { return p != nil && p.kind != toNothing }

// IsObjects reports whether the value names a level or devices, as one of -map-by must.
func (p *Pinning) IsObjects() bool { return p.kind == toLevel || p.kind == toDevices }

// NeedsDevices reports whether the value, which may be nil, names devices.
func (p *Pinning) NeedsDevices() bool { return p != nil && p.kind == toDevices }

// cores returns how many cores the value, which may be nil, gives each rank for itself, or 0.
func (p *Pinning) cores() int {
	if p != nil && p.kind == toLevel && p.level == topo.Core {
		return p.count
	}
	return 0
}

// objects returns the CPUs of each object that the value names.
func (p *Pinning) objects(h *host) (objects []cpuset.Set, err error) {
	if p.kind == toLevel {
		// Fast memory reports the CPUs of its neighbour.
		if objects = slices.Compact(cpusOf(h.shape.objects[p.level])); len(objects) == 0 {
			return nil, noSuchLevel(h, p.level)
		}
		return objects, nil
	}
	for _, d := range p.devices(h) {
		if near := d.CPUs.Intersect(h.shape.CPUs()); !near.Empty() {
			objects = append(objects, near)
		}
	}
	if objects == nil {
		return nil, fmt.Errorf("%s has no device %s near its usable CPUs; `muster topo` lists its devices",
			h.Name, p.device)
	}
	return objects, nil
}

func (p *Pinning) devices(h *host) (devices []topo.Device) {
	if number, isGPU := strings.CutPrefix(p.device, "gpu"); isGPU {
		for i, g := range h.gpus() {
			if number == "" || number == strconv.Itoa(i) {
				devices = append(devices, g.Device)
			}
		}
		return devices
	}
	prefixes := map[string][]string{
		"ib": {"ib"}, "hfi": {"hfi"}, "hsn": {"hsn"}, "en": {"en", "eth"}, "eth": {"en", "eth"},
	}[p.device]
	return slices.DeleteFunc(slices.Clone(h.Topology.Devices), func(d topo.Device) bool {
		return d.Name() != p.device && d.Address() != p.device && d.Address() != "0000:"+p.device &&
			!slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(d.Name(), prefix) })
	})
}

// pin binds a host's ranks as Hydra does.
func (j *job) pin(h *host, bind *Pinning) error {
	var places []cpuset.Set
	switch bind.kind {
	case toNothing:
		return nil
	case toLists:
		return j.pinToLists(h, bind)
	case toEachCPU:
		places = singles(h.shape.CPUs())
	case toLevel, toDevices:
		var err error
		if places, err = j.pinnedPlaces(h, bind); err != nil {
			return err
		}
	}
	for i, p := range h.procs {
		j.procs[p].cpus = places[i%len(places)]
	}
	return nil
}

func (j *job) pinToLists(h *host, bind *Pinning) error {
	for i, p := range h.procs[:min(len(h.procs), len(bind.lists))] {
		if missing := bind.lists[i].Minus(h.whole.CPUs()); !missing.Empty() {
			return fmt.Errorf("-bind-to %.80v names CPU %v, but the usable CPUs of %s are %v",
				bind, missing, h.Name, h.whole.CPUs())
		}
		j.procs[p].cpus = bind.lists[i]
	}
	if len(h.procs) > len(bind.lists) && j.warnings == nil {
		j.warn("-bind-to %.80v has CPUs for %d of the %s on %s; the others are not bound",
			bind, len(bind.lists), words.Count(len(h.procs), "rank"), h.Name)
	}
	return nil
}

// pinnedPlaces lists the bindings of a host's first ranks. The mapping cuts the machine into domains, which
// ranks take in turn. A binding starts at its domain's start or, if it is the narrower, where the last one ended.
func (j *job) pinnedPlaces(h *host, bind *Pinning) (places []cpuset.Set, err error) {
	mapping := j.PinningMap
	if mapping == nil {
		mapping = bind
	} else if mapping.kind != bind.kind {
		return nil, fmt.Errorf("-bind-to %v cannot go with -map-by %v; devices go only with devices", bind, mapping)
	}
	targets, err := bind.objects(h)
	if err != nil {
		return nil, err
	}
	mapped, err := mapping.objects(h)
	if err != nil {
		return nil, err
	}
	if mapping.count > len(mapped) {
		return nil, fmt.Errorf("%v needs %d for a rank, but %s has %d", mapping, mapping.count, h.Name, len(mapped))
	}
	s := h.shape
	threads := len(s.objects[topo.Thread])
	step, span := max(threads/len(targets), 1)*bind.count, max(threads/len(mapped), 1)*mapping.count
	domains, turns := len(mapped)/gcd(len(mapped), mapping.count), 1
	if step < span {
		turns = span / gcd(span, step)
	}
	places = make([]cpuset.Set, min(len(h.procs), domains*turns))
	for d := range min(domains, len(places)) {
		first := d * mapping.count % len(mapped)
		domain, choice := joinRun(mapped, first, mapping.count), targets
		if step < span {
			around := s.around(domain)
			choice = slices.DeleteFunc(slices.Clone(targets), func(t cpuset.Set) bool { return !t.Overlaps(around) })
		}
		inside := s.overlapping(topo.Thread, domain)
		start := slices.Index(inside, s.overlapping(topo.Thread, mapped[first])[0])
		for i := d; i < len(places); i, start = i+domains, start+step {
			cpu := s.objects[topo.Thread][inside[start%len(inside)]].CPUs.First()
			at := slices.IndexFunc(choice, func(t cpuset.Set) bool { return t.Has(cpu) })
			if at < 0 {
				return nil, fmt.Errorf("-bind-to %v: CPU %d of %s is in no such object", bind, cpu, h.Name)
			}
			places[i] = joinRun(choice, at, bind.count)
		}
	}
	return places, nil
}

// joinRun unites count sets from first on, going round.
func joinRun(sets []cpuset.Set, first, count int) (all cpuset.Set) {
	for i := range min(count, len(sets)) {
		all = all.Union(sets[(first+i)%len(sets)])
	}
	return all
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// around returns the CPUs of the smallest object that has all of cpus.
func (s *shape) around(cpus cpuset.Set) cpuset.Set {
	smallest := s.CPUs()
	for l := range topo.NumLevels {
		for _, i := range s.having(l, cpus.First()) {
			if o := s.objects[l][i].CPUs; o.Contains(cpus) && smallest.Contains(o) {
				smallest = o
			}
		}
	}
	return smallest
}
