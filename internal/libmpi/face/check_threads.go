package face

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/check"
)

// callers is which threads are in MPI, under --check.
type callers struct {
	finalizer atomic.Pointer[check.Call]
	several   atomic.Bool // a thread other than the main one has called

	mu     sync.Mutex
	inside map[int]callKey // by thread, its outermost call
}

// enterThread holds a call against the level of thread support.
func (f *Frame) enterThread(finalizes bool) {
	l, c, thread := f.l, &f.l.callers, unix.Gettid()
	key := callKey{function: f.function, at: CallSite(f.call.Caller)}
	if thread != l.mainThread {
		c.several.Store(true)
	}
	if c.several.Load() { // to look past the bindings takes time, and most programs have no use for it
		key.at = f.Caller()
	}
	c.mu.Lock()
	if _, nested := c.inside[thread]; nested {
		c.mu.Unlock()
		return
	} else if c.inside == nil {
		c.inside = map[int]callKey{}
	}
	var other callKey
	for _, other = range c.inside {
		break
	}
	c.inside[thread], f.thread = key, thread
	c.mu.Unlock()

	k, atOnce := l.check, other != callKey{}
	switch level := l.levelOf(l.threadLevel); {
	case finalizes && thread != l.mainThread:
		k.Report(check.FinalizeInThread, k.Side(k.Here(), "is called on another thread"), k.Side(l.initCall.Load(), "was called on the main one"))
	case finalizes && atOnce:
		k.Report(check.FinalizeInThread, k.Side(k.Here(), "begins"), k.Side(l.callAt(other), "has not returned on another thread"))
	case level < serialized && thread != l.mainThread:
		k.Report(check.OtherThread, k.Side(k.Here(), "is called on another thread than the main one"),
			k.Side(l.initCall.Load(), "has granted MPI_%s", threadLevels[level]))
	case level == serialized && atOnce:
		k.Report(check.ThreadsAtOnce, k.Side(k.Here(), "begins"),
			k.Side(l.callAt(other), "has not returned on another thread, and the level is MPI_%s", threadLevels[level]))
	}
}

// serialized is the place of that level in threadLevels.
const serialized = 2

func (f *Frame) leaveThread() {
	c := &f.l.callers
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inside, f.thread)
}
