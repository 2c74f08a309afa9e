package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// These bound what is printed. Further findings are only counted.
const (
	maxErrors   = 50
	maxWarnings = 10
)

// Folder makes one finding of those that have the same Key. The zero value is empty.
type Folder struct {
	byKey    map[string]*folded
	problems map[string]bool // those of the findings that are no symptoms, and those that they cause
	waiting  []*folded

	errors, warnings int // that have been taken
}

type folded struct {
	Finding // that of the lowest rank
	ranks   []int
	taken   bool
}

// Add takes a rank's finding.
func (d *Folder) Add(f Finding) {
	if d.byKey == nil {
		d.byKey, d.problems = map[string]*folded{}, map[string]bool{}
	}
	d.problems[f.Problem] = d.problems[f.Problem] || !f.Symptom
	d.problems[f.Causes] = true
	key, rank := f.Key(), f.Sides[0].Rank
	switch known := d.byKey[key]; {
	case known == nil:
		d.byKey[key] = &folded{Finding: f, ranks: []int{rank}}
		d.waiting = append(d.waiting, d.byKey[key])
	case !known.taken:
		if known.ranks = append(known.ranks, rank); rank < known.Sides[0].Rank {
			known.Finding = f
		}
	}
}

// Waiting reports whether there is anything to Take.
func (d *Folder) Waiting() bool { return len(d.waiting) > 0 }

// Text is a finding as it is printed.
type Text struct {
	Warning bool
	Lines   string
}

// Take returns the findings that it has not returned before, the errors first.
func (d *Folder) Take() (texts []Text) {
	slices.SortStableFunc(d.waiting, func(a, b *folded) int { return cmp.Compare(b.weight(), a.weight()) })
	for _, f := range d.waiting {
		count, limit := &d.errors, maxErrors
		if f.Warning {
			count, limit = &d.warnings, maxWarnings
		}
		if f.taken = true; f.Symptom && d.problems[f.Problem] {
			continue
		}
		if *count++; *count <= limit {
			texts = append(texts, Text{f.Warning, f.text(f.others())})
		}
		f.ranks = nil
	}
	d.waiting = nil
	return texts
}

func (f *folded) weight() int {
	if f.Warning {
		return 0
	}
	return 1
}

// others returns the ranks that have found the same, and are not among the sides.
func (f *folded) others() []int {
	slices.Sort(f.ranks)
	return slices.DeleteFunc(slices.Compact(f.ranks), func(rank int) bool {
		return rank == UnknownRank || slices.ContainsFunc(f.Sides, func(s Side) bool { return s.Rank == rank })
	})
}

// Errors returns how many have been taken.
func (d *Folder) Errors() int { return d.errors }

// Summary counts what has been taken, as in "2 errors and 1 warning". It is empty for nothing.
func (d *Folder) Summary() string {
	var parts []string
	add := func(n, limit int, noun string) {
		switch {
		case n > limit:
			parts = append(parts, fmt.Sprintf("%d %ss (%d shown)", n, noun, limit))
		case n > 1:
			parts = append(parts, fmt.Sprintf("%d %ss", n, noun))
		case n == 1:
			parts = append(parts, "1 "+noun)
		}
	}
	add(d.errors, maxErrors, "error")
	add(d.warnings, maxWarnings, "warning")
	return strings.Join(parts, " and ")
}
