// Package finding is what --check has found, on its way from a rank to the user. A rank tells its agent of each
// mistake once, and the launcher folds those of all ranks.
package finding

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Switch is the variable that turns the check on.
const Switch = "MUSTER_CHECK"

// Truth reads Switch, or another of the check's switches, as the launcher does.
func Truth(name, value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "t", "yes", "y", "on", "enabled":
		return true, nil
	case "false", "f", "no", "n", "off", "disabled", "":
		return false, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil {
		return false, fmt.Errorf("%s=%q: needs 1 or 0", name, value)
	}
	return n != 0, nil
}

// On reports whether a value of Switch asks for the check. One that Truth refuses does not.
func On(value string) bool {
	on, _ := Truth(Switch, value)
	return on
}

// UnknownRank is the rank of a process that has not joined its job.
const UnknownRank = -1

// Finding is one misuse of MPI.
type Finding struct {
	Warning bool   `json:",omitempty"` // the program's results do not depend on it
	Problem string // the same words wherever this kind of mistake is made
	Sides   []Side // the first is on the rank that has found it
	Fix     string
	// Symptom says that this may be how another finding looks from afar: one of the same Problem, or one that Causes it.
	Symptom bool   `json:",omitempty"`
	Causes  string `json:",omitempty"`
	// Deadlock says that this only settles a stall.Trial, whose verdict is printed in its place.
	Deadlock bool `json:",omitempty"`
}

// Side is a call that has a part in a mistake.
type Side struct {
	Rank int // in the world
	Call string
	Site site.Site
	Does string // what follows the rank, the call and its place in a sentence
}

// Key is equal for the same mistake at the same lines, whatever the ranks and the numbers.
func (f Finding) Key() string {
	places := make([]string, len(f.Sides))
	for i, s := range f.Sides {
		if places[i] = fmt.Sprint(s.Call, " ", s.Site.File, ":", s.Site.Line); s.Site.File == "" {
			places[i] += fmt.Sprint(s.Site, s.Site.Offset)
		}
	}
	slices.Sort(places)
	return f.Problem + "\n" + strings.Join(places, "\n")
}

// Resolved returns f with what its binaries tell of its sites.
func (f Finding) Resolved(resolve func(site.Site) site.Site) Finding {
	f.Sides = slices.Clone(f.Sides)
	for i := range f.Sides {
		f.Sides[i].Site = resolve(f.Sides[i].Site)
	}
	return f
}

// String returns a few lines, without an end to the last.
func (f Finding) String() string { return f.text(nil) }

func (f Finding) text(others []int) string {
	var out strings.Builder
	severity := "error"
	if f.Warning {
		severity = "warning"
	}
	fmt.Fprintf(&out, "check: %s: %s\n", severity, f.Problem)
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, s := range f.Sides {
		who := "this process"
		if s.Rank != UnknownRank {
			who = fmt.Sprint("rank ", s.Rank)
		}
		fmt.Fprintf(table, "  %s\t%s\t%v\t%s\n", who, s.Call, s.Site, s.Does)
	}
	_ = table.Flush() // a Builder cannot fail
	if len(others) > 0 {
		fmt.Fprintf(&out, "  The same on %s.\n", stall.Ranks(others))
	}
	return out.String() + "  Fix: " + f.Fix
}
