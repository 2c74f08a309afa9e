package topo

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// MaxSyntheticCPUs bounds a described machine, at twice what Linux supports.
const MaxSyntheticCPUs = 16384

// tier is one word of a description: a level and how many such objects the machine has.
type tier struct {
	level Level // Machine for a grouping that placement ignores, such as a die
	total int
}

// Synthetic builds a machine from a description in hwloc's syntax, such as
// "pack:2 numa:2 core:8 pu:2". "[numa]" gives each object of the level before
// it a NUMA node, and "pu:2(indexes=0,2,1,3)" lists the threads' OS numbers.
func Synthetic(description string) (*Topology, error) {
	syntax := regexp.MustCompile(`^(?:\[(\w+)(?:\(.*\))?\]|(\w+):(\d+)(?:\((.*)\))?)$`)
	var tiers []tier
	var indexes string
	total, lowest := 1, Machine
	for _, word := range regexp.MustCompile(`(?:[^\s(]|\([^)]*\)?)+`).FindAllString(strings.ToLower(description), -1) {
		m := syntax.FindStringSubmatch(word)
		if m == nil {
			return nil, fmt.Errorf("%q should be LEVEL:COUNT, as in \"pack:2 core:8 pu:2\"", word)
		}
		level, ok := syntheticLevel(m[1] + m[2])
		count := 1
		if m[3] != "" {
			count, _ = strconv.Atoi(m[3]) // too large a number saturates
		}
		switch {
		case !ok:
			return nil, fmt.Errorf("unknown level in %q; the levels are pack, numa, l3, l2, l1, core and pu", word)
		case count < 1:
			return nil, fmt.Errorf("%q needs a count of 1 or more", word)
		case count > MaxSyntheticCPUs/total:
			return nil, fmt.Errorf("more than the limit of %d CPUs", MaxSyntheticCPUs)
		case lowest == Thread || level <= lowest && level != Machine && level != NUMA:
			return nil, fmt.Errorf("%q cannot be inside a %s; list levels from the largest down", word, lowest.Noun())
		}
		if level != Machine && level != NUMA {
			lowest = level
		}
		total *= count
		tiers = append(tiers, tier{level, total})
		if _, list, found := strings.Cut(m[4], "indexes="); found && level == Thread {
			indexes, _, _ = strings.Cut(list, " ")
		}
	}
	if len(tiers) == 0 {
		return nil, errors.New("the description is empty")
	}
	if lowest != Thread {
		tiers = append(tiers, tier{Thread, total})
	}
	cpus, err := syntheticIndexes(indexes, total)
	if err != nil {
		return nil, err
	}
	t := &Topology{}
	for _, tier := range tiers {
		each := total / tier.total
		for i := range tier.total {
			o := Object{OS: len(t.Levels[tier.level]), CPUs: cpuset.Of(cpus[i*each : (i+1)*each]...)}
			if tier.level == Thread {
				o.OS = cpus[i]
			}
			t.Levels[tier.level] = append(t.Levels[tier.level], o)
		}
	}
	return t, t.finish()
}

func syntheticLevel(name string) (Level, bool) {
	l, ok := map[string]Level{
		"machine": Machine, "group": Machine, "die": Machine, "l1i": Machine,
		"pack": Package, "package": Package, "socket": Package, "numa": NUMA, "numanode": NUMA, "node": NUMA,
		"l3": L3, "l2": L2, "l1": L1, "l1d": L1, "core": Core, "pu": Thread, "thread": Thread, "hwthread": Thread,
	}[strings.TrimSuffix(name, "cache")]
	return l, ok
}

// syntheticIndexes returns each thread's OS number, from a plain list or from
// loops such as "2*4:1*2" (step times count, innermost first).
func syntheticIndexes(text string, total int) ([]int, error) {
	cpus := make([]int, total)
	if text == "" {
		text = "1*" + strconv.Itoa(total)
	}
	if !strings.Contains(text, "*") {
		cpus, _ = cpuset.ParseList(text) // the check below covers a bad list
	} else {
		weight := 1
		for loop := range strings.SplitSeq(text, ":") {
			var step, count int
			if _, err := fmt.Sscanf(loop, "%d*%d", &step, &count); err != nil || step < 1 || count < 1 ||
				count > total/weight {
				return nil, fmt.Errorf("%q in indexes= should be STEP*COUNT", loop)
			}
			for i := range cpus {
				cpus[i] += i / step % count * weight
			}
			weight *= count
		}
	}
	if len(cpus) != total || cpuset.Of(cpus...).Len() != total {
		return nil, fmt.Errorf("indexes= must give %d different numbers, as a list or as STEP*COUNT loops", total)
	}
	return cpus, nil
}

// Flat returns a machine of which nothing is known but its CPUs, which must not be empty.
func Flat(cpus cpuset.Set) *Topology {
	t := &Topology{}
	for cpu := range cpus.All() {
		t.Levels[Thread] = append(t.Levels[Thread], Object{OS: cpu, CPUs: cpuset.Of(cpu)})
	}
	_ = t.finish() // threads alone cannot contradict each other
	return t
}
