package contest

import (
	"testing"
	"time"
)

// The hypervisor may move the two cores while a program runs, and an interrupt may strike any call.
func TestAContestFollowsTheQuickerWay(t *testing.T) {
	var c Contest
	for _, quicker := range []Way{Direct, Staged, Direct} {
		const calls = 2000
		slow := 0
		for i := range calls {
			way, cost := c.Next(), time.Microsecond
			if way != quicker {
				slow, cost = slow+1, 2*cost
			}
			if i%100 == 0 {
				cost *= 50
			}
			c.Record(way, cost, Shortest)
		}
		// A change shows at the next trial at the latest, and after that only trials are slow.
		if most := longestRun + calls/50; slow == 0 || slow > most {
			t.Errorf("way %d is the quicker, and %d of %d calls took the other; want 1 to %d", quicker, slow, calls, most)
		}
	}
}

func TestEachLengthHasAContest(t *testing.T) {
	var all ByLength
	if all.For(Shortest) != &all[0] || all.For(2*Shortest-1) != &all[0] || all.For(1<<40) != &all[len(all)-1] {
		t.Error("the lengths do not cover the contests")
	}
}
