package alloc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// readFaultGroups reads hosts that fail together: a group on each line, separated
// by commas. It may describe a whole cluster, so hosts outside the job are passed over.
func (a *Allocation) readFaultGroups(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("fault groups: %w", err)
	}
	a.FaultGroups = make([][]int, len(a.Hosts))
	listed := 0
	for _, line := range textfile.Lines(text) {
		names, err := Expand(strings.Join(line.Fields(), ","))
		if listed += len(names); listed > MaxHosts {
			err = fmt.Errorf("more than the limit of %d hosts", MaxHosts)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, line.Number, err)
		}
		for _, name := range names {
			if i, ok := a.Find(name); ok {
				a.FaultGroups[i] = append(a.FaultGroups[i], line.Number)
			}
		}
	}
	var alone []string
	for i, h := range a.Hosts {
		if a.FaultGroups[i] == nil {
			alone = append(alone, h.Name)
		}
	}
	if len(alone) == len(a.Hosts) {
		a.Warnings = append(a.Warnings, fmt.Sprintf("%s names none of the job's hosts, such as %s, "+
			"so each is a fault group of its own", path, alone[0]))
	} else if alone != nil {
		a.Warnings = append(a.Warnings, fmt.Sprintf("%s leaves out %s; a host that it does not name is a fault "+
			"group of its own", path, words.List(alone)))
	}
	return nil
}

// InOtherFaultGroups reports whether there are fault groups, and two hosts share none.
func (a *Allocation) InOtherFaultGroups(x, y int) bool {
	return a.FaultGroups != nil && x != y &&
		!slices.ContainsFunc(a.FaultGroups[x], func(g int) bool { return slices.Contains(a.FaultGroups[y], g) })
}
