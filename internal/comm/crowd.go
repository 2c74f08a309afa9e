package comm

import (
	"runtime"
	"sync/atomic"
	"time"
)

// crowd decides whether a rank that shares its CPU waits by yielding or by sleeping. Among ranks that all wait, a
// yield is far the cheaper. Beside a process that computes it costs a time slice, which a sleeper's waking cuts short.
type crowd struct {
	slow   time.Duration // a yield that takes this long has met such a process
	score  atomic.Int32  // rises with slow yields, and falls with quick ones
	sleeps atomic.Int32  // how many waits are to do without yielding
}

const (
	yieldTurns = 256 // times that one wait yields, at most
	slowScore  = 16  // a slow yield outweighs so many quick ones
	sleepSpell = 200 // waits, once three slow yields stand
)

// slowYield allows for each of a host's ranks that may have a turn first.
func slowYield(ranks int) time.Duration {
	return time.Duration(max(2, ranks/runtime.NumCPU())) * time.Millisecond / 2
}

// mayYield reports whether a wait that has yielded some times should do so again.
func (c *crowd) mayYield(turns int) bool {
	if c.sleeps.Load() > 0 {
		c.sleeps.Add(-1)
		return false
	}
	return turns <= yieldTurns
}

// yield gives up the CPU. Threads may lose each other's updates, which is no harm.
func (c *crowd) yield() {
	start := time.Now()
	yieldCPU()
	switch score := c.score.Load(); {
	case time.Since(start) < c.slow:
		c.score.Store(max(score-1, 0))
	case score < 2*slowScore:
		c.score.Store(score + slowScore)
		c.sleeps.Store(1)
	default:
		c.sleeps.Store(sleepSpell)
	}
}
