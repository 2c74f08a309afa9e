package comm

import (
	"testing"
	"time"
)

func TestPaceRestsButKeepsSampling(t *testing.T) {
	p := pace{tick: tick}
	var elapsed, previous time.Duration
	looks := 0
	for ; elapsed < time.Second; looks++ {
		wait := p.next()
		if wait > max(tick, min(elapsed, longestRest)) || wait < tick || wait > tick && previous > tick {
			t.Fatalf("after %v of calls and a wait of %v, the next is %v", elapsed, previous, wait)
		}
		elapsed, previous = elapsed+wait, wait
	}
	if looks > 80 {
		t.Errorf("%d looks in a second of calls", looks)
	}
}
