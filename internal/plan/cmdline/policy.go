package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

const (
	levelNames = "package socket numa l3cache l2cache l1cache core hwthread"
	mapNames   = "slot node " + levelNames + " ppr seq rankfile dist gpu pe-list"
	rankNames  = "slot node fill span " + levelNames
	bindNames  = "none " + levelNames + " cpu-list"

	mapQualifiers  = "pe span oversubscribe nooversubscribe nolocal hwtcpus corecpus ordered file device pe-list"
	bindQualifiers = "overload-allowed no-overload if-supported ordered report"
)

// spelledOut returns a policy's word in lower case, and in full if it abbreviates a choice. That
// takes four letters: fewer are as likely a typo, and a later choice could make them ambiguous.
func spelledOut(word, choices string) string {
	if full, err := abbreviationOf(word, choices); err == nil && len(word) >= 4 {
		return full
	} else if single, err := oneOf(strings.TrimSuffix(word, "s"), choices); err == nil { // 5.0 takes "cores" too
		return single
	}
	return strings.ToLower(word)
}

func levelNamed(name string) (topo.Level, bool) {
	level, ok := map[string]topo.Level{
		"node": topo.Machine, "board": topo.Machine, "numa": topo.NUMA,
		"package": topo.Package, "socket": topo.Package, "skt": topo.Package,
		"l3cache": topo.L3, "l2cache": topo.L2, "l1cache": topo.L1, "l3": topo.L3, "l2": topo.L2, "l1": topo.L1,
		"core": topo.Core, "hwthread": topo.Thread, "hwt": topo.Thread, "thread": topo.Thread,
	}[spelledOut(name, levelNames)]
	return level, ok
}

// policyParts splits at colons (5.0) and at commas (4.1), but not inside a list of numbers.
func policyParts(text string) (parts []string) {
	for section := range strings.SplitSeq(text, ":") {
		for i, part := range strings.Split(section, ",") {
			last, isNumber := len(parts)-1, part != "" && part[0] >= '0' && part[0] <= '9'
			if i > 0 && (isNumber || strings.HasPrefix(strings.ToLower(parts[last]), "file=")) {
				parts[last] += "," + part
			} else {
				parts = append(parts, strings.TrimSpace(part))
			}
		}
	}
	return parts
}

// Policies is the values of --map-by, --rank-by and --bind-to, as a spawned job's info keys give them.
type Policies struct{ MapBy, RankBy, BindTo string }

// Apply returns a request with those policies that are not empty.
func (given Policies) Apply(req place.Request) (place.Request, error) {
	p := &parser{}
	p.Placement, p.Hosts.Programs = req, make([]alloc.List, 1)
	for _, policy := range []struct {
		key, value string
		set        func(*parser, []string) error
	}{
		{"map_by", given.MapBy, setMapping}, {"rank_by", given.RankBy, setRanking},
		{"bind_to", given.BindTo, setBinding},
	} {
		if policy.value == "" {
			continue
		}
		if err := policy.set(p, []string{policy.value}); err != nil {
			return req, fmt.Errorf("%s=%s: %w", policy.key, policy.value, err)
		}
	}
	possible := []place.Mapper{place.BySlot, place.ByNode, place.ByLevel, place.ByPattern, place.ByCPUList}
	if !slices.Contains(possible, p.Placement.Mapping.By) || p.Hosts.Rankfile != "" {
		return req, fmt.Errorf("map_by=%s: a spawned job maps by slot, node, a level, ppr or pe-list", given.MapBy)
	}
	return p.Placement, nil
}

func setMapping(p *parser, args []string) error {
	parts := policyParts(args[0])
	m := &p.Placement.Mapping
	name := spelledOut(parts[0], mapNames)
	mapper, isMapper := map[string]place.Mapper{
		"slot": place.BySlot, "node": place.ByNode, "board": place.BySlot, "ppr": place.ByPattern,
		"seq": place.BySequence, "rankfile": place.ByRankfile, "dist": place.ByDistance, "gpu": place.ByGPU,
	}[name]
	level, isLevel := levelNamed(name)
	switch {
	case args[0] == "":
		return errors.New("the value is empty; is a shell variable unset?")
	case isMapper || isLevel:
		if !isMapper {
			mapper = place.ByLevel
		}
		if !m.PEIsSlots {
			m.PE = 0
		}
		m.By, m.Level, m.Span, m.PerObject, parts = mapper, level, false, 0, parts[1:]
		p.mapperStrength = p.strength
	case name != "" && !strings.Contains(name, "="):
		return unknown(parts[0], strings.Fields(mapNames))
	}
	if mapper == place.ByPattern {
		if len(parts) < 2 {
			return errors.New("ppr needs a count and a level, as in ppr:2:package")
		}
		var err error
		if m.PerObject, err = positive(parts[0]); err != nil {
			return fmt.Errorf("the count after ppr %w", err)
		}
		if m.Level, isLevel = levelNamed(parts[1]); !isLevel {
			return unknown(parts[1], strings.Fields("node "+levelNames))
		}
		parts = parts[2:]
	}
	for _, qualifier := range parts {
		if err := p.qualifyMapping(qualifier); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) qualifyMapping(qualifier string) (err error) {
	r := &p.Placement
	written, value, assigned := strings.Cut(qualifier, "=")
	name := spelledOut(written, mapQualifiers)
	switch name {
	case "", "inherit", "noinherit":
	case "pe":
		r.Mapping.PEIsSlots = false
		if r.Mapping.PE, err = positive(value); err != nil {
			return errors.New("pe needs a positive number, as in pe=4")
		}
	case "pe-list":
		r.Mapping.By, r.Mapping.Level, p.mapperStrength = place.ByCPUList, topo.Machine, p.strength
		r.CPUList, err = cpuList(value)
	case "file":
		if r.Mapping.By == place.BySequence {
			return text(func(p *parser) *string { return &p.list().Hostfile })(p, []string{value})
		}
		p.Hosts.Rankfile = value
	case "device":
		r.Device = value
	case "span":
		r.Mapping.Span = true
	case "ordered":
		r.Mapping.Ordered = true
	case "oversubscribe", "nooversubscribe":
		r.OnlySlots = r.OnlySlots || !r.Oversubscribe
		r.Oversubscribe = name == "oversubscribe"
	case "hwtcpus", "corecpus":
		r.Mapping.Threads = name == "hwtcpus"
	case "nolocal":
		r.NoLocal = true
	case "display":
		p.Show.Map = true
	case "displayalloc":
		p.Show.Allocation = true
	case "donotlaunch":
		p.Show.DryRun = true
	default:
		return unknown(written, strings.Fields(mapQualifiers))
	}
	if assigned && !slices.Contains([]string{"pe", "pe-list", "file", "device"}, name) {
		return takesNoValue(qualifier)
	}
	return err
}

func cpuList(text string) ([]int, error) {
	list, err := cpuset.ParseList(text)
	if err == nil && list == nil {
		err = errors.New("the list is empty; write one such as 0-3,8")
	}
	return list, err
}

func setRanking(p *parser, args []string) error {
	parts := policyParts(args[0])
	orders := map[string]place.Order{
		"slot": place.SlotOrder, "board": place.SlotOrder, "node": place.NodeOrder, "fill": place.FillOrder,
		"span": place.SpanOrder,
	}
	r := place.Ranking{By: orders[strings.ToLower(parts[0])]}
	if r.By == place.DefaultOrder {
		level, ok := levelNamed(parts[0])
		if !ok {
			return unknown(parts[0], strings.Fields(rankNames))
		}
		r = place.Ranking{By: place.RoundOrder, Level: level}
	}
	for _, qualifier := range parts[1:] {
		name, err := oneOf(qualifier, "fill span")
		if err != nil {
			return err
		}
		if r.Level != topo.Machine {
			r.By = orders[name]
		}
	}
	p.Placement.Ranking = r
	return nil
}

func setBinding(p *parser, args []string) error {
	parts := policyParts(args[0])
	b := &p.Placement.Binding
	level, isLevel := levelNamed(parts[0])
	switch name := strings.ToLower(parts[0]); {
	case isLevel || name == "none":
		*b = place.Binding{Given: true, Level: level}
	case name == "slot":
		*b = place.Binding{Given: true, Level: topo.Core}
	case name == "cpu-list" || name == "cpulist" || name == "cpu-set":
		*b = place.Binding{Given: true, List: true}
	case name != "" || len(parts) == 1:
		return unknown(parts[0], strings.Fields(bindNames))
	}
	for _, qualifier := range parts[1:] {
		name, err := oneOf(spelledOut(qualifier, bindQualifiers), bindQualifiers)
		if err != nil {
			return err
		}
		switch name {
		case "overload-allowed", "no-overload":
			b.Overload = name != "no-overload"
		case "ordered":
			b.Ordered = true
		case "report":
			p.Show.Bindings = true
		}
	}
	return nil
}
