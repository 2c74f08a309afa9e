package comm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// lock is the engine's mutex, which C's fast path takes too. Alone, a caller spends one atomic instruction on it where
// a sync.Mutex takes two, and those are a third of a short message's time. In return an Unlock cannot wake anyone.
// So callers that meet each other line up in a sync.Mutex, and only the first in line has to keep looking.
type lock struct {
	held   atomic.Uint32
	inLine atomic.Int32 // callers that wait for line, or hold it
	line   sync.Mutex

	// held guards these.
	lined  bool // the holder has line too
	lender *lender
}

const (
	lockYields = 100 // a holder that outlasts these is in a long copy or a system call
	lockNap    = 50 * time.Microsecond
)

func (l *lock) Lock() {
	if l.inLine.Load() != 0 || l.held.Swap(1) != 0 {
		l.queue()
	}
	if l.lender != nil {
		l.lender.reclaim()
	}
}

func (l *lock) queue() {
	l.inLine.Add(1)
	l.line.Lock()
	for tries := 0; l.busy() || l.held.Swap(1) != 0; tries++ {
		if tries >= lockYields {
			time.Sleep(lockNap)
		} else if runtime.Gosched(); l.busy() {
			yieldCPU() // this thread may have taken the holder's CPU
		}
	}
	l.lined = true
}

func (l *lock) TryLock() bool {
	ok := l.inLine.Load() == 0 && l.held.Swap(1) == 0
	if ok && l.lender != nil {
		l.lender.reclaim()
	}
	return ok
}

// busy reports whether the lock is held at the moment.
func (l *lock) busy() bool { return l.held.Load() != 0 }

func (l *lock) Unlock() {
	if l.lender != nil {
		l.lender.lend()
	}
	if !l.lined {
		release(&l.held)
		return
	}
	l.lined = false
	l.held.Store(0)
	l.inLine.Add(-1)
	l.line.Unlock()
}
