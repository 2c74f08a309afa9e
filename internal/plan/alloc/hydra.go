package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Dialect is whose rules for slots and order a command line asks for.
type Dialect int

// The dialects.
const (
	Unspecified Dialect = iota // Open MPI's, unless a host file has Hydra's binding=
	Hydra                      // unless a host list has something that only Open MPI knows
	OpenMPI
)

// Order is the value of -order-nodes.
type Order int

// The orders, as factors of a comparison.
const (
	AsListed   Order = 0
	Ascending  Order = 1
	Descending Order = -1
)

// Run is some ranks in a row that -rankmap gives to one entry of the host list.
type Run struct{ Entry, Ranks int }

func followsHydra(w Wish, lists [][]mention) bool {
	has := func(wanted func(mention) bool) bool {
		return slices.ContainsFunc(lists, func(l []mention) bool { return slices.ContainsFunc(l, wanted) })
	}
	asked := w.Dialect == Hydra || w.Dialect == Unspecified && has(func(m mention) bool { return m.pinning != nil })
	narrowed := slices.ContainsFunc(w.Programs, func(l List) bool { return l.Names != "" && l.Hostfile != "" })
	return asked && !narrowed && !has(func(m mention) bool { return m.openMPI })
}

// addCycles reads the lists as Hydra does. A program without one goes on round the
// list before it, and the first list holds from the first program on.
func (r *resolver) addCycles(w Wish, lists [][]mention) error {
	if first := slices.IndexFunc(lists, func(l []mention) bool { return l != nil }); first >= 0 {
		lists[0], lists[first] = lists[first], lists[0]
	} else if r.pool == nil {
		lists[0] = []mention{{Host: Host{Name: r.Hostname}}}
	} else {
		for _, h := range r.pool {
			lists[0] = append(lists[0], mention{Host: h})
		}
	}
	round := 0
	for i, list := range lists {
		p := &r.Programs[i]
		if list != nil {
			if p.Cycle = r.addEntries(w, list); p.Cycle == nil {
				return errors.New("--nolocal leaves no host; name others with -hosts or -f")
			}
			round = 0
			for _, entry := range p.Cycle {
				round += entry.Slots
			}
			if w.RankMap != nil {
				var err error
				if p.Cycle, err = applyRankMap(w.RankMap, p.Cycle); err != nil {
					return err
				}
			}
		}
		p.Ranks = round
	}
	return nil
}

// addEntries enters a list's hosts into the job. Lines in a row for one host are one entry.
func (r *resolver) addEntries(w Wish, list []mention) (entries []place.Share) {
	for _, m := range list {
		if w.NoLocal && r.key(m.Name) == "" {
			continue
		}
		host, known := r.index[r.key(m.Name)]
		if !known {
			host = r.add(m.Host, false)
			r.Hosts[host].Slots = 0 // the sum of its entries, whatever the scheduler grants
		}
		r.notePinning(host, m)
		if last := len(entries) - 1; last < 0 || entries[last].Host != host {
			entries = append(entries, place.Share{Host: host})
		}
		entry := &entries[len(entries)-1]
		entry.Slots = cmp.Or(w.PerHost, entry.Slots+max(m.Slots, 1))
	}
	for _, entry := range entries {
		r.Hosts[entry.Host].Slots += entry.Slots
	}
	slices.SortStableFunc(entries, func(a, b place.Share) int { return (a.Slots - b.Slots) * int(w.Order) })
	return entries
}

func (r *resolver) notePinning(host int, m mention) {
	if m.pinning == nil {
		return
	}
	if r.Pinnings == nil {
		r.Pinnings = map[int]*place.Pinning{}
	}
	if earlier := r.Pinnings[host]; earlier != nil && earlier.String() != m.pinning.String() {
		r.Warnings = append(r.Warnings,
			fmt.Sprintf("%s: binding=%v overrides binding=%v for %s", m.where, m.pinning, earlier, m.Name))
	}
	r.Pinnings[host] = m.pinning
}

func applyRankMap(runs []Run, entries []place.Share) (cycle []place.Share, err error) {
	for _, run := range runs {
		if run.Entry >= len(entries) {
			return nil, fmt.Errorf("-rankmap names entry %d, but the host list has %s, numbered from 0",
				run.Entry, words.Count(len(entries), "host"))
		}
		cycle = append(cycle, place.Share{Host: entries[run.Entry].Host, Slots: run.Ranks})
	}
	return cycle, nil
}

// ParseRankMap reads the value of -rankmap: entries' numbers, blocks (FIRST,ENTRIES,RANKS), and repeats [LIST]xN.
func ParseRankMap(text string) (runs []Run, err error) {
	text = strings.Join(strings.Fields(text), "")
	if inner, ok := strings.CutPrefix(text, "(vector,"); ok {
		text = strings.TrimSuffix(inner, ")")
	}
	item := regexp.MustCompile(`^(\[)?(?:(\d{1,7})|\((\d{1,7}),(\d{1,7}),(\d{1,7})\))(?:\]x(\d{1,7}))?(?:,|$)`)
	number := func(digits string) int {
		n, _ := strconv.Atoi(cmp.Or(digits, "1"))
		return n
	}
	malformed := errors.New("write a list such as 0,0,1,1, (0,2,2) or [0,1]x4")
	for bracket := -1; text != "" || bracket >= 0 || runs == nil; {
		m := item.FindStringSubmatch(text)
		if m == nil || m[1] != "" && bracket >= 0 || m[6] != "" && m[1] == "" && bracket < 0 {
			return nil, malformed
		}
		if text = text[len(m[0]):]; m[1] != "" {
			bracket = len(runs)
		}
		first, entries, ranks, times := number(m[2]+m[3]), number(m[4]), number(m[5]), number(m[6])
		if min(entries, ranks, times) == 0 {
			return nil, malformed
		}
		if (len(runs)+entries-max(bracket, 0))*times > MaxHosts {
			return nil, fmt.Errorf("it is longer than the limit of %d entries; a shorter list repeats", MaxHosts)
		}
		for i := range entries {
			runs = append(runs, Run{first + i, ranks})
		}
		if m[6] != "" {
			runs, bracket = append(runs, slices.Repeat(runs[bracket:], times-1)...), -1
		}
	}
	return runs, nil
}
