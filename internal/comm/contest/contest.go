// Package contest chooses, by timing both, between the two ways for long data to get from one process of a host to
// another. Which is quicker depends on whether the cores share a cache, and on what the kernel takes to pin a page. It
// can be either, by a factor of two, and on a virtual machine it changes while a job runs.
package contest

import (
	"math/bits"
	"time"
)

// Way is how the data goes.
type Way uint8

// The ways.
const (
	Direct Way = iota // in one copy, from buffer to buffer
	Staged            // in two, through shared memory
)

// Shortest is the least length that has a contest. Shorter data is always staged.
const Shortest = 16 << 10

// ByLength has a contest for each power of two. The last is for all data that fits no cache.
type ByLength [12]Contest

// For returns the contest for a length from Shortest on.
func (all *ByLength) For(n int) *Contest { return &all[min(bits.Len(uint(n/Shortest)), len(all))-1] }

const (
	trialCalls = 2   // the first of them warms the caches
	longestRun = 256 // of calls between two trials; the first runs are short, since the first calls are cold
)

// Contest keeps what each way has cost. It takes the quicker way for a run of calls, and then gives the other a trial.
type Contest struct {
	cost      [2]float32 // nanoseconds a byte, or 0 before the first try
	run, done int16
	tried     Way
}

// Next returns the way for a call.
func (c *Contest) Next() Way {
	best := Direct
	if c.cost[Staged] != 0 && c.cost[Staged] < c.cost[Direct] {
		best = Staged
	}
	if c.run == 0 || c.done == c.run+trialCalls {
		c.run, c.done = min(max(2*c.run, trialCalls), longestRun), 0
	}
	if c.done++; c.done <= c.run {
		c.tried = 1 - best
		return best
	}
	return c.tried
}

// Record notes what a way took for n bytes. A cost falls at once but rises only slowly, since an interrupt can make
// any one call slow.
func (c *Contest) Record(way Way, took time.Duration, n int) {
	cost := float32(took) / float32(n)
	if known := c.cost[way]; known != 0 {
		cost = min(cost, known*1.125)
	}
	c.cost[way] = cost
}
