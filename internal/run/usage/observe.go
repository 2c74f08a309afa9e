package usage

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Host is what the meters of one host share. Its zero value is ready.
type Host struct {
	mu        sync.Mutex
	foreign   []foreignThread
	read      chan struct{}
	staleFrom time.Time // zero while they are being read

	counting sync.Once
	nodes    int
}

// foreignThread is one that is ready to run, and no part of this launch.
type foreignThread struct {
	Rival
	cpu int
}

// foreignThreads returns those of the host, and how many threads it has read for that.
func foreignThreads() (found []foreignThread, read int) {
	own := proc.Family(os.Getpid())
	for _, pid := range proc.UserProcesses() {
		if slices.Contains(own, pid) {
			continue
		}
		for _, tid := range proc.Threads(pid) {
			read++
			if thread, err := proc.ReadStat(fmt.Sprintf("%d/task/%d", pid, tid)); err == nil && thread.State == 'R' {
				// It may have ended since, and is then not seen again.
				process, _ := proc.ReadStat(strconv.Itoa(pid))
				mask, _ := proc.Affinity(tid)
				found = append(found, foreignThread{Rival{PID: pid, Name: process.Name, CPUs: mask}, thread.CPU})
			}
		}
	}
	return found, read
}

// refresh starts to read the host's threads, unless that is under way or has been done lately. It returns a channel
// that is closed when they are read.
func (h *Host) refresh() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.read == nil || !h.staleFrom.IsZero() && time.Now().After(h.staleFrom) {
		read := make(chan struct{})
		h.read, h.staleFrom, h.foreign = read, time.Time{}, nil
		go func() {
			defer close(read)
			found, threads := foreignThreads()
			h.mu.Lock()
			defer h.mu.Unlock()
			h.foreign, h.staleFrom = found, time.Now().Add(max(minPause/2, time.Duration(threads)*pausePerThread/4))
		}()
	}
	return h.read
}

// rivalsOn returns the processes that are ready to run on some CPUs. Reading all threads of the host takes a while, so
// it is done only for a rank that lacks CPU time, and once for all of them.
func (h *Host) rivalsOn(cpus cpuset.Set) map[int]Rival {
	select {
	case <-h.refresh():
	case <-time.After(2 * minPause): // a process that hangs in the kernel can hold up whoever reads of it
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	rivals := map[int]Rival{}
	for _, t := range h.foreign {
		if cpus.Has(t.cpu) {
			t.CPUs = t.CPUs.Union(rivals[t.PID].CPUs)
			rivals[t.PID] = t.Rival
		}
	}
	return rivals
}

func (h *Host) hasSeveralNodes() bool {
	h.counting.Do(func() {
		text, _ := proc.ReadFile("/sys/devices/system/node/online") // a kernel without NUMA has none
		nodes, _ := cpuset.Parse(strings.TrimSpace(string(text)))
		h.nodes = nodes.Len()
	})
	return h.nodes > 1
}

// activity is what a thread has done between two looks.
type activity struct {
	pid, tid int
	proc.Schedule
}

// busyAmong returns the threads that wanted a CPU for much of a while. On a loaded host that is also so of a helper
// which often wakes for a moment, so they must have had a fair part of the work too.
func busyAmong(threads []activity, while time.Duration) []activity {
	var most time.Duration
	for _, t := range threads {
		most = max(most, t.Ran)
	}
	return slices.DeleteFunc(threads, func(t activity) bool { return t.Ran+t.Queued < while*2/5 || t.Ran < most/4 })
}

// phase is the part of a rank's life in which so many of its threads were busy, and might use some CPUs.
type phase struct {
	threads int
	cpus    cpuset.Set
}

// observer gathers a Seen.
type observer struct {
	phases    map[phase]time.Duration
	contested time.Duration
	rivals    map[int]Rival
	on        cpuset.Set
	memory    Memory
}

// sample is how a rank has fared in a while.
type sample struct {
	phase
	while, queued time.Duration
	on            cpuset.Set
	rivals        map[int]Rival // nil if they have not been looked for
}

// sample takes what the threads of one of crowd ranks have done in a while.
func (h *Host) sample(crowd int, threads []activity, while time.Duration) sample {
	busy := busyAmong(threads, while)
	s := sample{phase: phase{threads: len(busy)}, while: while}
	for _, t := range busy {
		mask, _ := proc.Affinity(t.tid) // it may have ended
		if s.cpus, s.queued = s.cpus.Union(mask), s.queued+t.Queued; !h.hasSeveralNodes() {
			continue
		}
		if stat, err := proc.ReadStat(fmt.Sprintf("%d/task/%d", t.pid, t.tid)); err == nil {
			s.on = s.on.Union(cpuset.Of(stat.CPU))
		}
	}
	// Ranks or threads that outnumber their CPUs need no rival to explain their waits.
	if s.queued >= while/8 && s.threads <= s.cpus.Len() && crowd <= runtime.NumCPU() {
		s.rivals = h.rivalsOn(s.cpus)
	}
	return s
}

func (o *observer) observe(s sample) {
	if o.phases == nil {
		o.phases, o.rivals = map[phase]time.Duration{}, map[int]Rival{}
	}
	o.phases[s.phase] += s.while
	if o.on = o.on.Union(s.on); s.rivals == nil {
		return
	} else if len(s.rivals) > 0 {
		o.contested += s.queued
	}
	for pid, r := range s.rivals {
		r.During = o.rivals[pid].During + s.queued
		o.rivals[pid] = r
	}
	// One that has gone, and was there for little of the time, can no longer be the worst.
	maps.DeleteFunc(o.rivals, func(pid int, r Rival) bool { return s.rivals[pid].PID == 0 && r.During < o.contested/8 })
}

// readMemory returns where some processes have their memory. The kernel walks all their pages for it.
func readMemory(pids []int) Memory {
	m := Memory{Bytes: map[int]uint64{}}
	for _, pid := range pids {
		text, _ := proc.ReadFile(fmt.Sprintf("/proc/%d/numa_maps", pid)) // it may have ended
		m.add(string(text))
	}
	return m
}

func (m *Memory) add(numaMaps string) {
	for line := range strings.Lines(numaMaps) {
		_, policy, _ := strings.Cut(line, " ")
		// A file's pages lie wherever they were first read, and shared ones where some other rank wants them.
		if strings.Contains(line, " anon=") && !strings.HasPrefix(policy, "interleave") && !strings.HasPrefix(policy, "weighted") {
			proc.AddPages(m.Bytes, line)
			m.Policy = m.Policy || strings.HasPrefix(policy, "bind") || strings.HasPrefix(policy, "prefer")
		}
	}
}

// seen returns nil unless some thread was busy for a third of the time that has been observed.
func (o *observer) seen() *Seen {
	var all, sum time.Duration
	for _, length := range o.phases {
		all += length
	}
	s := &Seen{Contested: o.contested, Memory: o.memory}
	// The most threads come first, and among equals the longest phase, since threads start before they are bound.
	phases := slices.SortedFunc(maps.Keys(o.phases), func(a, b phase) int {
		return cmp.Or(b.threads-a.threads, cmp.Compare(o.phases[b], o.phases[a]))
	})
	for _, p := range phases {
		if p.threads != s.Threads {
			s.Threads, s.CPUs = p.threads, p.cpus
		}
		if sum += o.phases[p]; sum >= all/3 {
			break
		}
	}
	if s.Threads == 0 || s.CPUs.Empty() {
		return nil
	}
	for _, pid := range slices.Sorted(maps.Keys(o.rivals)) {
		// Of two that were always there, the one that could go nowhere else has taken more.
		if r := o.rivals[pid]; r.During > s.Rival.During || r.During == s.Rival.During && r.CPUs.Len() < s.Rival.CPUs.Len() {
			s.Rival = r
		}
	}
	return s
}
