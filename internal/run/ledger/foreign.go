package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Busy returns the CPUs among usable that are claimed, that a lower ticket waits
// for, or where a foreign process is pinned and running.
func (l *Ledger) Busy(usable cpuset.Set, ticket int64) cpuset.Set {
	entries := l.wholeEntries()
	busy := slices.Collect(maps.Keys(foreign(usable, entries)))
	for _, e := range entries {
		if e.precedes(ticket) {
			busy = append(busy, e.cpu)
		}
	}
	return cpuset.Of(busy...).Intersect(usable)
}

// HeldByOthers returns the CPUs that other users have claimed, and those of usable where their pinned programs run.
func (l *Ledger) HeldByOthers(usable cpuset.Set) cpuset.Set {
	entries := l.wholeEntries()
	holders := foreign(usable, entries)
	for _, e := range entries {
		if holder, ok := e.holder(); ok && !holder.Waiting {
			holders[e.cpu] = holder
		}
	}
	maps.DeleteFunc(holders, func(_ int, h Holder) bool { return h.UID == os.Geteuid() })
	return cpuset.Of(slices.Collect(maps.Keys(holders))...)
}

// HolderOf names one holder of some busy CPUs: one that runs, before one that waits.
func (l *Ledger) HolderOf(cpus, usable cpuset.Set, ticket int64) string {
	entries := l.wholeEntries()
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.ticket, b.ticket), a.cpu-b.cpu) })
	for _, e := range entries {
		if !e.precedes(ticket) || !cpus.Has(e.cpu) {
			continue
		}
		if holder, ok := e.holder(); ok {
			return holder.String()
		}
	}
	for cpu, holder := range foreign(usable, entries) {
		if cpus.Has(cpu) {
			return holder.String()
		}
	}
	return "another process"
}

// foreign finds the pinned, running threads of programs that keep no ledger, by CPU.
func foreign(usable cpuset.Set, entries []entry) map[int]Holder {
	// A command that has only just started is no reason to move a job.
	const settled = 30 * time.Millisecond
	found := map[int]Holder{}
	var agents map[int]bool
	for _, pid := range proc.UserProcesses() {
		// The mask is far cheaper to get than the state, and few processes are pinned.
		mask, err := proc.Affinity(pid)
		unpinned := mask.Len() > 1 && (mask.Contains(usable) || !mask.Overlaps(usable))
		if err != nil || unpinned || pid == os.Getpid() || pid == os.Getppid() {
			continue
		}
		process, err := proc.ReadStat(strconv.Itoa(pid))
		if err != nil || process.Kernel || process.CPUTime < settled {
			continue
		}
		if agents == nil {
			agents = claimants(entries)
		}
		if agents[pid] || descends(process, agents) {
			continue // its claims speak for it
		}
		for _, tid := range proc.Threads(pid) {
			var owner unix.Stat_t
			if thread, err := proc.ReadStat(fmt.Sprintf("%d/task/%d", pid, tid)); err == nil && thread.State == 'R' &&
				unix.Stat("/proc/"+strconv.Itoa(pid), &owner) == nil {
				found[thread.CPU] = Holder{PID: pid, UID: int(owner.Uid), Name: process.Name}
			}
		}
	}
	return found
}

// claimants returns the agents: those in the ledger, and this process.
func claimants(entries []entry) map[int]bool {
	pids := map[int]bool{os.Getpid(): true}
	for _, e := range entries {
		if holder, ok := e.holder(); ok {
			pids[holder.PID] = true
		}
	}
	return pids
}

func descends(process proc.Stat, from map[int]bool) bool {
	for process.Parent > 1 && !from[process.Parent] {
		var err error
		if process, err = proc.ReadStat(strconv.Itoa(process.Parent)); err != nil {
			return false
		}
	}
	return process.Parent > 1
}
