package usage

import (
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// The kernel sums up a rank's CPU time and peak memory, but forgets how long a thread has waited for a CPU
// when the thread ends. So a meter looks at the living threads from time to time, and ever more rarely.
const (
	// brief is the life below which a rank is not worth a look.
	brief = 50 * time.Millisecond
	// The bounds of the pause between two looks, which is otherwise a quarter of the rank's age.
	minPause, maxPause = 200 * time.Millisecond, time.Minute
	// pausePerThread keeps all looks on a host to about a hundredth of one CPU.
	pausePerThread = 2500 * time.Microsecond
	// usualThreads stands for a rank's threads before the first look.
	usualThreads = 4
	// pausePerGiB does for the looks at where memory lies what pausePerThread does for the others.
	pausePerGiB = time.Second
)

// Meter measures one rank. It is safe for concurrent use.
type Meter struct {
	host       *Host
	pid, crowd int
	start      time.Time

	// A look can take long, and the reaper must not wait for it. So it holds looking, and mu only to note what it has read.
	looking sync.Mutex
	mu      sync.Mutex
	timer   *time.Timer
	end     time.Time
	threads map[int]proc.Schedule // as last seen, by thread id
	sum     proc.Schedule         // by all threads, ended ones too
	peakRSS int64

	looked, memoryRead time.Duration // the rank's age at the last look, and at the last one at its memory
	observer
}

// Start begins to measure a child, which was forked at a time and is one of crowd ranks on this host.
func (h *Host) Start(pid int, forked time.Time, crowd int) *Meter {
	m := &Meter{host: h, pid: pid, crowd: crowd, start: forked}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer = time.AfterFunc(m.pause(), m.tick)
	return m
}

func (m *Meter) pause() time.Duration {
	cost := time.Duration(m.crowd*max(len(m.threads), usualThreads)) * pausePerThread
	return max(minPause, min(time.Since(m.start)/4, maxPause), cost)
}

func (m *Meter) tick() {
	m.look()
	m.mu.Lock()
	if !m.end.IsZero() {
		m.mu.Unlock()
		return
	}
	m.timer.Reset(m.pause())
	wanted, on := m.wantsMemory(), m.on
	if wanted {
		m.memoryRead, m.on = m.looked, cpuset.Set{}
	}
	m.mu.Unlock()
	if wanted {
		memory := readMemory(proc.Family(m.pid))
		m.mu.Lock()
		defer m.mu.Unlock()
		if memory.On = on; len(memory.Bytes) > 0 {
			m.memory = memory
		}
	}
}

func (m *Meter) wantsMemory() bool {
	cost := time.Duration(m.peakRSS>>20) * time.Duration(m.crowd) * pausePerGiB >> 10
	return !m.on.Empty() && m.peakRSS >= leastFarMemory && m.looked-m.memoryRead >= max(time.Second, m.memoryRead/2, cost)
}

// Look takes an extra look, as is wise when the rank's threads are about to end.
func (m *Meter) Look() {
	if time.Since(m.start) >= minPause {
		m.look()
	}
}

func (m *Meter) look() {
	m.looking.Lock()
	defer m.looking.Unlock()
	if !m.whileAlive(func() {}) {
		return
	}
	age, peakRSS := time.Since(m.start), int64(0)
	var threads []activity
	for _, pid := range proc.Family(m.pid) {
		peakRSS = max(peakRSS, proc.PeakRSS(pid))
		for _, tid := range proc.Threads(pid) {
			threads = append(threads, activity{pid, tid, proc.ReadSchedule(pid, tid)})
		}
	}
	var while time.Duration
	m.whileAlive(func() {
		living := make(map[int]proc.Schedule, len(threads))
		for i, t := range threads {
			now, before := m.account(t.tid, t.Schedule), m.threads[t.tid]
			living[t.tid], threads[i].Schedule = now, proc.Schedule{Ran: now.Ran - before.Ran, Queued: now.Queued - before.Queued}
		}
		m.threads, m.peakRSS, m.looked, while = living, max(m.peakRSS, peakRSS), age, age-m.looked
	})
	if while >= brief { // the kernel's figures lag by some milliseconds
		s := m.host.sample(m.crowd, threads, while)
		m.whileAlive(func() { m.observe(s) })
	}
}

// whileAlive calls note under the lock, unless the rank has ended: its process id may be another's by now.
func (m *Meter) whileAlive(note func()) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.end.IsZero() {
		note()
	}
	return m.end.IsZero()
}

// account adds what a thread has done since it was last seen.
func (m *Meter) account(tid int, now proc.Schedule) proc.Schedule {
	before := m.threads[tid]
	if now.Ran < before.Ran { // it has just ended
		return before
	}
	m.sum.Ran += now.Ran - before.Ran
	m.sum.Queued += now.Queued - before.Queued
	return now
}

// SoFar returns the times of a rank that still runs.
func (m *Meter) SoFar() Usage {
	m.Look()
	m.mu.Lock()
	defer m.mu.Unlock()
	return Usage{Wall: time.Since(m.start), CPU: m.sum.Ran, Queued: m.sum.Queued}
}

// Stop notes that the child has ended. It must not have been reaped yet, so that its first thread can still be read.
func (m *Meter) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer.Stop()
	if m.end = time.Now(); m.end.Sub(m.start) >= brief {
		m.account(m.pid, proc.ReadSchedule(m.pid, m.pid))
	}
}

// Usage completes the figures of a stopped meter with those that reaping the child has given.
func (m *Meter) Usage(reaped *syscall.Rusage) Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The kernel's sum lacks the children that nobody has waited for.
	u := Usage{Wall: m.end.Sub(m.start), CPU: max(time.Duration(reaped.Utime.Nano()+reaped.Stime.Nano()), m.sum.Ran)}
	u.Queued, u.Seen = estimateQueued(m.sum, u.CPU), m.seen()
	// A child starts with the peak of the process that has forked it.
	if u.MaxRSS = reaped.Maxrss << 10; u.MaxRSS < m.peakRSS || m.peakRSS > 0 && u.MaxRSS <= proc.PeakRSS(os.Getpid()) {
		u.MaxRSS = m.peakRSS
	}
	return u
}

// estimateQueued takes the work that no look has seen to have waited as much as the rest did.
// A wrapper's few milliseconds say little about its program, so they count for little.
func estimateQueued(seen proc.Schedule, cpu time.Duration) time.Duration {
	return seen.Queued + time.Duration(float64(cpu-seen.Ran)*float64(seen.Queued)/float64(max(seen.Ran, brief)))
}
