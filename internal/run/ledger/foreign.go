package ledger

import (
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

// Busy returns the CPUs among usable that are claimed, or where a foreign process is pinned and running.
func (l *Ledger) Busy(usable cpuset.Set) cpuset.Set {
	busy := l.Claimed()
	for cpu := range l.foreign(usable, busy) {
		busy = busy.Union(cpuset.Of(cpu))
	}
	return busy.Intersect(usable)
}

// HeldByOthers returns the CPUs that other users have claimed, and those of usable where their pinned programs run.
func (l *Ledger) HeldByOthers(usable cpuset.Set) cpuset.Set {
	claimed := l.Claimed()
	holders := l.foreign(usable, claimed)
	for cpu := range claimed.All() {
		if holder, ok := l.Claimant(cpu); ok {
			holders[cpu] = holder
		}
	}
	maps.DeleteFunc(holders, func(_ int, h Holder) bool { return h.UID == os.Geteuid() })
	return cpuset.Of(slices.Collect(maps.Keys(holders))...)
}

// HolderOf names one holder of some busy CPUs.
func (l *Ledger) HolderOf(cpus, usable cpuset.Set) string {
	for cpu := range cpus.All() {
		if holder, ok := l.Claimant(cpu); ok {
			return holder.String()
		}
	}
	for cpu, holder := range l.foreign(usable, cpuset.Set{}) {
		if cpus.Has(cpu) {
			return holder.String()
		}
	}
	return "another process"
}

// foreign finds the pinned, running threads of programs that keep no ledger, by CPU.
func (l *Ledger) foreign(usable, claimed cpuset.Set) map[int]Holder {
	// A command that has only just started is no reason to move a job.
	const settled = 30 * time.Millisecond
	found := map[int]Holder{}
	var agents map[int]bool
	for _, pid := range proc.UserProcesses() {
		// The mask is far cheaper to get than the state, and few processes are pinned.
		mask, err := proc.Affinity(pid)
		if err != nil || mask.Contains(usable) && mask.Len() > 1 || !mask.Overlaps(usable) && mask.Len() > 1 || pid == os.Getpid() || pid == os.Getppid() {
			continue
		}
		process, err := proc.ReadStat(strconv.Itoa(pid))
		if err != nil || process.Kernel || process.CPUTime < settled {
			continue
		}
		if agents == nil {
			agents = l.claimants(claimed)
		}
		if descends(process, agents) {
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

func (l *Ledger) claimants(claimed cpuset.Set) map[int]bool {
	pids := map[int]bool{}
	for cpu := range claimed.All() {
		if holder, ok := l.Claimant(cpu); ok {
			pids[holder.PID] = true
		}
	}
	return pids
}

func descends(process proc.Stat, from map[int]bool) bool {
	for err := error(nil); err == nil && process.Parent > 1; process, err = proc.ReadStat(strconv.Itoa(process.Parent)) {
		if from[process.Parent] {
			return true
		}
	}
	return false
}
