package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Diff is what changes between two releases' placements of one job.
type Diff struct {
	From, To      place.Compat
	Before, After *place.Plan
	Refusal       error    // To's, in which case After is nil
	Moved         []int    // the ranks that differ
	Keep          []string // flags that give Before under To; nil if none was found
}

// Compare places the job under two releases.
func (j *Job) Compare(machines []Machine, from, to place.Compat) (*Diff, error) {
	under := func(release place.Compat, flags ...string) (*place.Plan, error) {
		return j.placeWith(machines, slices.Concat(flags, []string{"--compat", release.Flag()})...)
	}
	d := &Diff{From: from, To: to}
	var err error
	if d.Before, err = under(from); err != nil {
		return nil, fmt.Errorf("%v refuses this job: %w", from, err)
	}
	if d.After, d.Refusal = under(to); d.Refusal == nil {
		if d.Moved = moved(d.Before, d.After); d.Moved == nil {
			return d, nil
		}
	}
	for _, flags := range keepCandidates(d.Before, to) {
		if p, err := under(to, flags...); err == nil && moved(d.Before, p) == nil {
			d.Keep = flags
			break
		}
	}
	return d, nil
}

func moved(a, b *place.Plan) (ranks []int) {
	for rank := range max(len(a.Ranks), len(b.Ranks)) {
		if rank >= min(len(a.Ranks), len(b.Ranks)) || a.Ranks[rank].Host != b.Ranks[rank].Host ||
			a.Ranks[rank].CPUs != b.Ranks[rank].CPUs {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// keepCandidates lists flags that might spell out a plan, the fewest first, in
// spellings that the release itself has.
func keepCandidates(p *place.Plan, release place.Compat) (candidates [][]string) {
	spell := func(l topo.Level) string {
		if l == topo.Package && release != place.V5 && release != place.Native {
			return "socket"
		}
		return l.String()
	}
	pe := ""
	if p.Mapping.PE > 0 {
		pe = ":pe=" + strconv.Itoa(p.Mapping.PE)
	}
	mappings, rankings := []string{"", "slot" + pe, "node" + pe}, []string{"", "slot", "node"}
	for _, l := range []topo.Level{topo.Core, topo.NUMA, topo.Package} {
		mappings = append(mappings, spell(l)+pe)
	}
	if m := p.Mapping; m.By == place.ByLevel {
		mappings = slices.Insert(mappings, 1, spell(m.Level)+pe, spell(m.Level)+":span"+pe)
		if release != place.V5 {
			rankings = append(rankings, spell(m.Level)+":fill", spell(m.Level)+":span")
		}
	}
	if release == place.V5 {
		rankings = append(rankings, "fill", "span")
	}
	binding := "none"
	if p.Binding.Level != topo.Machine {
		binding = spell(p.Binding.Level)
	}
	flag := func(name, value string) []string {
		if value == "" {
			return nil
		}
		return []string{name, value}
	}
	for _, m := range mappings {
		for _, r := range rankings {
			for _, b := range []string{"", binding} {
				candidates = append(candidates,
					slices.Concat(flag("--map-by", m), flag("--rank-by", r), flag("--bind-to", b)))
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b []string) int { return len(a) - len(b) })
	return candidates[1:]
}
