package comm

import (
	"slices"
	"testing"
	"time"
)

func TestSlowYieldsLengthenTheSleepsAndQuickOnesEndThem(t *testing.T) {
	var c crowd // to which every yield is slow
	spell := func(yields int) (waits int) {
		for range yields {
			c.yield()
		}
		for !c.mayYield(0) {
			waits++
		}
		return waits
	}
	got := []int{spell(timeEvery), spell(1), spell(1), spell(1), spell(1), spell(9)}
	c.slow = time.Hour
	got = append(got, spell(mostScore))
	c.slow = 0
	if got = append(got, spell(timeEvery)); !slices.Equal(got, []int{1, 4, 16, 64, 256, 256, 0, 1}) {
		t.Errorf("the spells were %v", got)
	}
}
