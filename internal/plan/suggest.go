package plan

import (
	"errors"
	"slices"
	"sort"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// placeWith plans the job with some flags changed.
func (j *Job) placeWith(machines []Machine, flags ...string) (*place.Plan, error) {
	c, err := cmdline.Parse(j.Rewrite(flags...), j.Context)
	if err != nil {
		return nil, err
	}
	if j.Allocation.ByHydra && c.Hosts.Dialect != j.Hosts.Dialect {
		return nil, errors.New("the hosts would be read by other rules")
	}
	return j.place(c, machines)
}

// maxCrowding is the most ranks on a CPU that a refusal suggests. More is a typo, and slow to plan.
const maxCrowding = 256

// suggest looks for a small change to a refused command that makes it work.
func (j *Job) suggest(machines []Machine) []string {
	req := j.Placement
	works := func(flags []string) bool {
		_, err := j.placeWith(machines, flags...)
		return err == nil
	}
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
			bind := []string{"--bind-to", overload.String()}
			candidates = append(candidates, bind, append([]string{"--oversubscribe"}, bind...))
		}
	}
	if i := slices.IndexFunc(candidates, works); i >= 0 {
		return j.Rewrite(candidates[i]...)
	}
	// Else the most ranks that fit, with the same mapping if that can work at all.
	for _, flags := range slices.Concat([][]string{nil}, candidates) {
		withRanks := func(n int) []string { return slices.Concat(flags, []string{"-n", strconv.Itoa(n)}) }
		if len(j.Programs) == 1 && j.Programs[0].Ranks > 1 && works(withRanks(1)) {
			most := sort.Search(min(j.Programs[0].Ranks, 1<<16), func(n int) bool { return !works(withRanks(n + 1)) })
			return j.Rewrite(withRanks(most)...)
		}
	}
	if req.Compat != place.Native && works([]string{"--compat", "default"}) {
		return j.Rewrite("--compat", "default")
	}
	return nil
}
