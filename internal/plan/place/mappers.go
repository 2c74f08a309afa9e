package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/words"
)

func (j *job) mapBySlot(b *batch) error {
	for _, h := range b.hosts {
		for b.left > 0 && h.room > 0 {
			if !j.deal(b, h) {
				break
			}
		}
	}
	j.spill(b)
	return nil
}

func (j *job) mapByNode(b *batch) error {
	room := sum(b.hosts, func(h *host) int { return h.room })
	if !j.rules.dealsInRounds && b.left <= room {
		j.mapInShares(b)
	} else if !j.Oversubscribe {
		inRounds(b, func(h *host) bool { return h.room > 0 && j.deal(b, h) })
	}
	j.spill(b)
	return nil
}

// mapInShares offers each host an even share, the first hosts taking the remainder,
// and divides again what did not fit. As in 4.1, a host that a pass has just filled
// still counts in the next division, so early hosts may get more than rounds would give.
func (j *job) mapInShares(b *batch) {
	for open := len(b.hosts); b.left > 0 && open > 0; {
		each, extra := max(b.left/open, 1), 0
		if b.left > open {
			extra = b.left % open
		}
		open = 0
		for _, h := range b.hosts {
			if h.room <= 0 {
				continue
			}
			share, before := each+min(extra, 1), b.left
			extra = max(extra-1, 0)
			for range min(share, h.room, b.left) {
				j.deal(b, h)
			}
			if b.left < before {
				open++
			}
		}
	}
}

// mapSpanEvenly divides the ranks over the objects of all hosts. As in 4.1,
// only the sum of the slots counts, not each host's own.
func (j *job) mapSpanEvenly(b *batch) error {
	objects := 0
	for _, h := range b.hosts {
		objects += len(h.targets)
	}
	each, extra := b.left/objects, b.left%objects
	for _, h := range b.hosts {
		share := each*len(h.targets) + min(extra, len(h.targets))
		extra -= min(extra, len(h.targets))
		for range share {
			j.deal(b, h)
			j.bookmark = h
		}
	}
	j.spill(b)
	return nil
}

// mapSpanInRounds gives one rank to each object of each host, again and again.
// As in 5.0, slots do not count once oversubscription is allowed.
func (j *job) mapSpanInRounds(b *batch) error {
	inRounds(b, func(h *host) (took bool) {
		for target := range h.targets {
			took = b.left > 0 && (h.room > 0 || j.Oversubscribe) && j.put(b, h, target) || took
		}
		return took
	})
	return nil
}

func (j *job) mapByPattern(b *batch) error {
	m := j.Mapping
	holds := 0
	for _, h := range b.hosts {
		holds += m.PerObject * len(h.targets)
	}
	if holds < b.left {
		return fmt.Errorf("--map-by %v holds %s on %s, not %d",
			m, words.Count(holds, "rank"), words.Count(len(b.hosts), "host"), b.left)
	}
	for _, h := range b.hosts {
		share := min(b.left, m.PerObject*len(h.targets))
		if j.rules.dealsInRounds && !j.Oversubscribe {
			share = min(share, h.room) // 5.0 goes on to the next host
		}
		if share > h.room && !j.Oversubscribe {
			return fmt.Errorf("--map-by %v puts %d ranks on %s, which has %s; give it more with -H %[3]s:%[2]d",
				m, share, h.Name, words.Count(h.room, "slot"))
		}
		for i := range share {
			if !j.put(b, h, i/m.PerObject) {
				return j.outOfRoom(b)
			}
		}
	}
	return nil
}

// mapAcrossFaultGroups deals one rank to each fault group in rounds, and within a
// group round its hosts, so that one failure takes as few ranks as can be.
func (j *job) mapAcrossFaultGroups(b *batch) error {
	var groups [][]*host
	numbers := map[int]int{}
	for _, h := range b.hosts {
		i, known := numbers[h.FaultGroup]
		if !known || h.FaultGroup == 0 {
			i, numbers[h.FaultGroup], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], h)
	}
	for b.left > 0 && len(groups) > 0 {
		for i, hosts := range groups {
			for b.left > 0 && len(hosts) > 0 {
				h := hosts[0]
				if hosts = hosts[1:]; h.room > 0 && j.deal(b, h) {
					hosts = append(hosts, h)
					break
				}
			}
			groups[i] = hosts
		}
		groups = slices.DeleteFunc(groups, func(hosts []*host) bool { return len(hosts) == 0 })
	}
	j.spill(b)
	return nil
}

// sequenceOf returns the lines of a program's host list that may take ranks.
func (j *job) sequenceOf(p Program) []int {
	if !j.NoLocal {
		return p.Sequence
	}
	return slices.DeleteFunc(slices.Clone(p.Sequence), func(host int) bool { return j.hosts[host].Local })
}

func (j *job) mapBySequence(b *batch) error {
	all := j.sequenceOf(b.Program)
	if len(all) == 0 {
		return errors.New("--map-by seq needs a hostfile with a line for each rank")
	}
	lines := all
	if !b.ownList {
		lines = lines[min(j.stage.firstRank()+len(j.procs), len(lines)):] // the programs share one list
	}
	if len(lines) < b.left {
		return fmt.Errorf("--map-by seq needs a line for each of %d ranks, but the host list has %d",
			j.size(), len(all))
	}
	for _, index := range lines[:b.left] {
		if !j.put(b, j.hosts[index], 0) {
			break
		}
	}
	return nil
}

// cycle is the position in a host list that ByCycle goes round.
type cycle struct {
	entries     []Share
	entry, used int // the entry whose turn it is, and the ranks that it has taken
}

func (j *job) mapByCycle(b *batch) error {
	c := &j.cycle
	if b.Cycle != nil {
		*c = cycle{entries: b.Cycle}
	}
	// A caller that keeps the job off other jobs' hosts names the rest, whose slots then count.
	open := map[int]bool{}
	for _, h := range b.hosts {
		open[int(h.index)] = true
	}
	spare := b.Hosts != nil && b.left <= sum(b.hosts, func(h *host) int { return h.room })
	for passed := 0; b.left > 0 && passed <= len(c.entries); {
		entry := c.entries[c.entry]
		h := j.hosts[entry.Host]
		if open[entry.Host] && (h.room > 0 || !spare) && j.put(b, h, 0) {
			c.used, passed = c.used+1, 0
		} else {
			c.used, passed = entry.Slots, passed+1
		}
		if c.used == entry.Slots {
			c.entry, c.used = (c.entry+1)%len(c.entries), 0
		}
	}
	return nil
}
