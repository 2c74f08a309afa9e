package usage

import (
	"os"
	"sync"
	"syscall"
	"time"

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
)

// Meter measures one rank. It is safe for concurrent use.
type Meter struct {
	pid, crowd int
	start      time.Time

	mu      sync.Mutex
	timer   *time.Timer
	end     time.Time
	threads map[int]proc.Schedule // as last seen, by thread id
	seen    proc.Schedule         // by all threads, ended ones too
	peakRSS int64
}

// Start begins to measure a child, which was forked at a time and is one of crowd ranks on this host.
func Start(pid int, forked time.Time, crowd int) *Meter {
	m := &Meter{pid: pid, crowd: crowd, start: forked}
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
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.end.IsZero() {
		m.look()
		m.timer.Reset(m.pause())
	}
}

// Look takes an extra look, as is wise when the rank's threads are about to end.
func (m *Meter) Look() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.end.IsZero() && time.Since(m.start) >= minPause {
		m.look()
	}
}

func (m *Meter) look() {
	living := make(map[int]proc.Schedule, len(m.threads))
	for _, pid := range proc.Family(m.pid) {
		m.peakRSS = max(m.peakRSS, proc.PeakRSS(pid))
		for _, tid := range proc.Threads(pid) {
			living[tid] = m.account(pid, tid)
		}
	}
	m.threads = living
}

// account adds what a thread has done since it was last seen.
func (m *Meter) account(pid, tid int) proc.Schedule {
	now, before := proc.ReadSchedule(pid, tid), m.threads[tid]
	if now.Ran < before.Ran { // it has just ended
		return before
	}
	m.seen.Ran += now.Ran - before.Ran
	m.seen.Queued += now.Queued - before.Queued
	return now
}

// Stop notes that the child has ended. It must not have been reaped yet, so that its first thread can still be read.
func (m *Meter) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer.Stop()
	if m.end = time.Now(); m.end.Sub(m.start) >= brief {
		m.account(m.pid, m.pid)
	}
}

// Usage completes the figures of a stopped meter with those that reaping the child has given.
func (m *Meter) Usage(reaped *syscall.Rusage) Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The kernel's sum lacks the children that nobody has waited for.
	u := Usage{Wall: m.end.Sub(m.start), CPU: max(time.Duration(reaped.Utime.Nano()+reaped.Stime.Nano()), m.seen.Ran)}
	u.Queued = estimateQueued(m.seen, u.CPU)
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
