package comm

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestLockExcludes(t *testing.T) {
	const goroutines, rounds = 8, 5000
	var l lock
	var count int
	var all sync.WaitGroup
	for g := range goroutines {
		all.Go(func() {
			for i := range rounds {
				if g%2 == 0 || !l.TryLock() {
					l.Lock()
				}
				seen := count
				if i%1000 == g {
					time.Sleep(time.Millisecond) // which sends the first in line to sleep too
				} else if i%10 == 0 {
					runtime.Gosched()
				}
				count = seen + 1
				l.Unlock()
			}
		})
	}
	all.Wait()
	if count != goroutines*rounds || l.busy() || l.inLine.Load() != 0 {
		t.Errorf("counted %d of %d; held %t, with %d in line", count, goroutines*rounds, l.busy(), l.inLine.Load())
	}
}

// A wait lets go of the lock only for an instant between its polls.
func TestLockGoesToTheOneInLine(t *testing.T) {
	var l lock
	var served bool
	l.Lock()
	go func() {
		l.Lock()
		served = true
		l.Unlock()
	}()
	for l.line.TryLock() {
		l.line.Unlock()
		runtime.Gosched()
	}
	l.Unlock()
	if l.Lock(); !served {
		t.Error("the holder has taken the lock again, ahead of a caller that was in line")
	}
	l.Unlock()
}
