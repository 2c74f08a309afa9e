package comm

import (
	"math"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A rank that only sends in a collective, as a broadcast's root does, does not wait to hear that
// the others made the same call. If none of them takes its message, that is a stray, and is found
// in one of two ways: by its receiver at the end of a later collective, or by counting in Finalize.

// notAfter reports whether collective m is n or an earlier one. Their numbers wrap, and a tag has 31 bits of one.
func notAfter(m, n uint32) bool { return (n-m)&math.MaxInt32 < 1<<30 }

// excuse notes that a collective has failed, so that what it leaves behind is no news.
func (c *Context) excuse(number uint32) {
	if c.engine.mismatched = true; c.excused == 0 || notAfter(c.excused, number) {
		c.excused = number
	}
}

// Excuse is for a collective that has failed outside its schedule.
func (c *Context) Excuse(number uint32) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.excuse(number)
}

// Strays drops the messages of collectives that this rank has finished, up to a number,
// and returns an error for one whose collective seemed to go well.
func (c *Context) Strays(number uint32) error {
	if !c.MayHaveStrays() {
		return nil
	}
	return c.dropStrays(number)
}

// MayHaveStrays reports whether any message of a collective waits for its receive.
func (c *Context) MayHaveStrays() bool { return c.early.Load() != 0 }

func (c *Context) dropStrays(number uint32) (err error) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	pattern := match.Key{Context: c.id + collectives, Source: Any, Tag: Any}
	for c.schedules == 0 {
		// Strays come to the front, since all other messages get taken.
		if first := e.unexpected.Find(pattern); first == nil || !notAfter(uint32(first.Key.Tag), number) {
			break
		}
		m := e.claim(pattern)
		if theirs := m.signature(); c.excused == 0 || !notAfter(theirs.Number, c.excused) {
			c.excuse(theirs.Number)
			err = errclass.NotSame.Errorf("rank %d called %v with root %d as the communicator's collective number %d, "+
				"and this rank's call, which has returned, was another", m.header.Key.Source, theirs.Kind, theirs.Root, theirs.Number)
		}
		e.drop(&m.arrival)
		e.pool.put(m)
	}
	return err
}

// Unmatched returns the messages that this rank has sent in collectives that block or stream, less those that
// it has received, and whether it has reported a collective's failure. Unless some rank has, the
// job's counts must add up to 0.
func (e *Engine) Unmatched() (count int, reported bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.unmatched, e.mismatched
}
