// Package ps finds the caller's own running ranks on this host, whichever
// launcher started them, and says what is wrong with where they run.
package ps

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/stacks"
)

// sampleTime is long enough for the kernel's ticks of 10 ms to give a fair percentage.
const sampleTime = 300 * time.Millisecond

// Job is the ranks of one job.
type Job struct {
	ID       string `json:"id"`
	Launcher string `json:"launcher"`
	Batch    string `json:"scheduler_id,omitempty"`
	Size     int    `json:"size"` // more than its Ranks if some have ended, or are out of sight
	Ranks    []Rank `json:"ranks"`
	Waiting  bool   `json:"-" cbor:"waiting"` // some rank waits for all to join, as far as its agent knows
	Awaited  bool   `json:"-" cbor:"awaited"` // so does the rank that has spawned it
}

// Rank is a rank's process together with all that it has started.
type Rank struct {
	Rank     int            `json:"rank"`
	Host     string         `json:"host"`
	PID      int            `json:"pid"` // of the process that has done most of the work
	Command  string         `json:"command"`
	CPUs     cpuset.Set     `json:"cpus"` // of that process and any other that is busy, not of an idle wrapper
	On       cpuset.Set     `json:"on_cpus"`
	Threads  int            `json:"threads"`
	Percent  int            `json:"cpu_percent"`
	Memory   map[int]uint64 `json:"numa_bytes"`
	Waits    string         `json:"waits_in,omitempty"`
	Problems []string       `json:"problems,omitempty"`
	Absent   bool           `json:"-" cbor:"absent"` // it has not reached MPI_Init, as far as its agent knows
	Stacks   *stacks.Sample `json:"stacks,omitempty"`

	pids []int // if it has been seen by this process
}

// sighting is a rank while it is being measured.
type sighting struct {
	Rank
	job     Job
	planned cpuset.Set
	before  map[string]times // by thread
	busy    int              // threads
	stopped bool
	queued  time.Duration // how long its threads were ready to run and had no CPU
	ran     time.Duration
}

// times is what a thread has spent on a CPU, and waiting for one.
type times struct{ ran, queued time.Duration }

// find groups the user's processes by rank.
func find() (all []*sighting) {
	type name struct{ job, rank string }
	ranks := map[name]*sighting{}
	for _, pid := range proc.UserProcesses() {
		var owner unix.Stat_t
		if pid == os.Getpid() || unix.Stat("/proc/"+strconv.Itoa(pid), &owner) != nil ||
			int(owner.Uid) != os.Geteuid() {
			continue
		}
		env := proc.Environment(pid)
		job, rank := identify(env, starterOf(pid, env))
		number, err := strconv.Atoi(rank)
		if err != nil {
			continue
		}
		s := ranks[name{job.ID, rank}]
		if s == nil {
			s = &sighting{Rank: Rank{Rank: number, Memory: map[int]uint64{}}, job: job, before: map[string]times{}}
			s.planned, _ = cpuset.Parse(env(PlannedVariable)) // without it, no change can be told
			ranks[name{job.ID, rank}], all = s, append(all, s)
		}
		s.pids = append(s.pids, pid)
	}
	return all
}

func (s *sighting) eachThread(visit func(pid, tid int, path string, stat proc.Stat)) {
	for _, pid := range s.pids {
		for _, tid := range proc.Threads(pid) {
			path := fmt.Sprintf("%d/task/%d", pid, tid)
			if stat, err := proc.ReadStat(path); err == nil {
				visit(pid, tid, path, stat)
			}
		}
	}
}

func (s *sighting) measure(elapsed time.Duration) {
	var used, most time.Duration
	var last cpuset.Set
	masks, working := map[int]cpuset.Set{}, map[int]bool{} // by process
	s.eachThread(func(pid, tid int, path string, stat proc.Stat) {
		mask, _ := proc.Affinity(tid) // it may have ended
		delta := stat.CPUTime - s.before[path].ran
		s.queued += proc.ReadSchedule(pid, tid).Queued - s.before[path].queued
		s.stopped = s.stopped || stat.Stopped()
		s.Threads, masks[pid], used = s.Threads+1, masks[pid].Union(mask), used+delta
		if stat.State == 'R' || delta > elapsed/2 {
			s.busy, s.On, working[pid] = s.busy+1, s.On.Union(cpuset.Of(stat.CPU)), true
		}
		if stat.CPUTime >= most {
			most, last, s.PID = stat.CPUTime, cpuset.Of(stat.CPU), pid
		}
	})
	for pid, mask := range masks {
		if pid == s.PID || working[pid] {
			s.CPUs = s.CPUs.Union(mask)
		}
	}
	if stat, err := proc.ReadStat(strconv.Itoa(s.PID)); err == nil {
		s.Command = stat.Name
	}
	s.On, s.Percent, s.ran = cmp.Or(s.On, last), int(100*used/elapsed), used
	for _, pid := range s.pids {
		text, _ := proc.ReadFile(fmt.Sprintf("/proc/%d/numa_maps", pid)) // a kernel without NUMA has none
		proc.AddPages(s.Memory, string(text))
	}
}

// Host reports the user's jobs on this host, which it watches for a moment, and what other users hold.
func Host() Report {
	usable, _ := proc.Affinity(0) // without it, only claims are seen
	others := ledger.Open().HeldByOthers(usable)
	all := find()
	if len(all) == 0 {
		return Report{Others: others}
	}
	start := time.Now()
	for _, s := range all {
		s.eachThread(func(pid, tid int, path string, stat proc.Stat) {
			s.before[path] = times{stat.CPUTime, proc.ReadSchedule(pid, tid).Queued}
		})
	}
	time.Sleep(sampleTime)
	for _, s := range all {
		s.measure(time.Since(start))
	}
	all = slices.DeleteFunc(all, func(s *sighting) bool { return s.Threads == 0 })
	if machine, err := (topo.Root{FS: proc.Root()}).Topology(); err == nil {
		diagnose(machine, all, others)
	}
	host, _ := os.Hostname() // only a label
	var jobs []Job
	for _, s := range all {
		s.Host = host
		s.job.Ranks = []Rank{s.Rank}
		jobs = append(jobs, s.job)
	}
	return Report{Jobs: Merge(jobs), Others: others}
}

// Merge joins the parts of each job. Of two reports of one rank, the first counts.
func Merge(parts []Job) []Job {
	jobs := []Job{}
	index := map[string]int{}
	for _, part := range parts {
		if i, known := index[part.ID]; known {
			jobs[i].Ranks = append(jobs[i].Ranks, part.Ranks...)
			jobs[i].Waiting, jobs[i].Awaited = jobs[i].Waiting || part.Waiting, jobs[i].Awaited || part.Awaited
		} else {
			index[part.ID], jobs = len(jobs), append(jobs, part)
		}
	}
	for i := range jobs {
		slices.SortStableFunc(jobs[i].Ranks, func(a, b Rank) int { return a.Rank - b.Rank })
		for n := len(jobs[i].Ranks) - 1; n > 0; n-- {
			if first, again := &jobs[i].Ranks[n-1], jobs[i].Ranks[n]; first.Rank == again.Rank {
				first.complete(again)
			}
		}
		jobs[i].Ranks = slices.CompactFunc(jobs[i].Ranks, func(a, b Rank) bool { return a.Rank == b.Rank })
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.ID, b.ID) })
	return jobs
}
