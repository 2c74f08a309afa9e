package alloc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

// readFaultGroups reads hosts that fail together: a group on each line, separated
// by commas. It may describe a whole cluster, so hosts outside the job are passed over.
func (a *Allocation) readFaultGroups(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("fault groups: %w", err)
	}
	index := map[string]int{}
	for i, h := range slices.Backward(a.Hosts) {
		index[shortName(h.Name)] = i
	}
	for i, h := range a.Hosts {
		index[a.sameAs(h.Name)] = i
	}
	a.FaultGroups = make([][]int, len(a.Hosts))
	listed, matched := 0, false
	for _, line := range textfile.Lines(text) {
		names, err := Expand(strings.Join(line.Fields(), ","))
		if listed += len(names); listed > MaxHosts {
			err = fmt.Errorf("more than the limit of %d hosts", MaxHosts)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, line.Number, err)
		}
		for _, name := range names {
			i, ok := index[a.sameAs(name)]
			if !ok {
				i, ok = index[shortName(name)]
			}
			if ok {
				a.FaultGroups[i], matched = append(a.FaultGroups[i], line.Number), true
			}
		}
	}
	if !matched {
		a.Warnings = append(a.Warnings, fmt.Sprintf("%s names none of the job's hosts, such as %s, so each is a fault group of its own", path, a.Hosts[0].Name))
	}
	return nil
}

// InOtherFaultGroups reports whether there are fault groups, and two hosts share none.
func (a *Allocation) InOtherFaultGroups(x, y int) bool {
	return a.FaultGroups != nil && x != y && !slices.ContainsFunc(a.FaultGroups[x], func(g int) bool { return slices.Contains(a.FaultGroups[y], g) })
}
