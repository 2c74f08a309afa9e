package plan

import (
	"slices"
	"sort"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// with plans the job with some flags changed. It returns nil if that is refused.
func (j *Job) with(machines []Machine, flags ...string) *place.Plan {
	c, err := cmdline.Parse(j.Rewrite(flags...), j.Context)
	if err != nil {
		return nil
	}
	p, _ := j.place(c, machines)
	return p
}

// maxCrowding is the most ranks on a CPU that a refusal suggests. More is a typo, and slow to plan.
const maxCrowding = 256

// suggest looks for a small change to a refused command that makes it work.
func (j *Job) suggest(machines []Machine) []string {
	req := j.Placement
	works := func(flags []string) bool { return j.with(machines, flags...) != nil }
	ranks, cpus := 0, 0
	for _, p := range j.Programs {
		ranks += p.Ranks
	}
	for _, m := range machines {
		cpus += m.Topology.CPUs().Len()
	}
	var candidates [][]string
	if pe := req.Mapping.PE; pe > 0 && req.Mapping.By != place.ByPattern {
		candidates = append(candidates, []string{"--map-by", "slot:pe=" + strconv.Itoa(pe)})
	}
	if req.Mapping.PE > 0 && req.Binding.Given {
		candidates = append(candidates, []string{"--bind-to", "core"})
	}
	if req.Mapping.PE == 0 && req.GPUsPerRank == 0 && ranks <= maxCrowding*cpus {
		overload := req.Binding
		overload.Overload = true
		candidates = append(candidates, []string{"--oversubscribe"})
		if req.Binding.Given {
			candidates = append(candidates, []string{"--bind-to", overload.String()}, []string{"--oversubscribe", "--bind-to", overload.String()})
		}
	}
	if i := slices.IndexFunc(candidates, works); i >= 0 {
		return j.Rewrite(candidates[i]...)
	}
	// Else the most ranks that fit, with the same mapping if that can work at all.
	for _, flags := range slices.Concat([][]string{nil}, candidates) {
		withRanks := func(n int) []string { return slices.Concat(flags, []string{"-n", strconv.Itoa(n)}) }
		if len(j.Programs) == 1 && j.Programs[0].Ranks > 1 && works(withRanks(1)) {
			return j.Rewrite(withRanks(sort.Search(min(j.Programs[0].Ranks, 1<<16), func(n int) bool { return !works(withRanks(n + 1)) }))...)
		}
	}
	if req.Compat != place.Native && works([]string{"--compat", "default"}) {
		return j.Rewrite("--compat", "default")
	}
	return nil
}
