package coll

import "testing"

// The hypervisor may move the two cores while a program runs, and an interrupt may strike any call.
func TestAContestFollowsTheQuickerWay(t *testing.T) {
	var c contest
	for _, quicker := range []pairWay{byPull, bySwap, byPull} {
		const calls = 2000
		slow := 0
		for i := range calls {
			way, cost := c.next(), float32(1)
			if way != quicker {
				slow, cost = slow+1, 2
			}
			if i%100 == 0 {
				cost *= 50
			}
			c.record(way, cost)
		}
		// A change shows at the next trial at the latest, and after that only trials are slow.
		if most := longestRun + calls/50; slow == 0 || slow > most {
			t.Errorf("way %d is the quicker, and %d of %d calls took the other; want 1 to %d", quicker, slow, calls, most)
		}
	}
}
