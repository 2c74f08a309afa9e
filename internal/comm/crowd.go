package comm

import (
	"runtime"
	"sync/atomic"
	"time"
)

// crowd decides whether a rank that shares its CPU waits by yielding or by sleeping. Among ranks that all wait, a
// yield is far the cheaper. Beside a process that computes it costs a time slice, which a sleeper's waking cuts short.
// Threads may lose each other's updates, which is no harm.
type crowd struct {
	slow   time.Duration // a yield that takes this long has met such a process
	yields atomic.Uint32
	score  atomic.Int32 // rises with slow yields, and falls with quick ones
	sleeps atomic.Int32 // how many waits are to do without yielding
}

const (
	yieldTurns = 256 // times that one wait yields, at most
	timeEvery  = 8   // yields, while none has been slow
	slowScore  = 16  // a slow yield outweighs so many quick ones
	mostScore  = 5 * slowScore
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

// yield gives up the CPU. Each slow yield that stands makes the next spell of sleeping four times as long.
func (c *crowd) yield() {
	score := c.score.Load()
	if score == 0 && c.yields.Add(1)%timeEvery != 0 {
		yieldCPU()
		return
	}
	start := time.Now()
	if yieldCPU(); time.Since(start) < c.slow {
		c.score.Store(max(score-1, 0))
	} else {
		c.wasSlow(score)
	}
}

func (c *crowd) wasSlow(score int32) {
	c.score.Store(min(score+slowScore, mostScore))
	c.sleeps.Store(1 << (2 * min(score/slowScore, 4)))
}

// limitForC returns 0 while a slow yield stands, since only Go's yields can outweigh that.
func (c *crowd) limitForC() time.Duration {
	if c.score.Load() > 0 {
		return 0
	}
	return c.slow
}
