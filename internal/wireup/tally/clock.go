package tally

import (
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// clock gives ticks that are the same for all processes of a host. The processor's counter takes half the time of the
// kernel's clock to read.
type clock struct {
	counter bool
	born    time.Time
	offset  time.Duration // CLOCK_MONOTONIC at born
}

func newClock(counter bool) clock {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has it
	return clock{counter, time.Now(), time.Duration(now.Nano())}
}

func (c *clock) now() uint64 {
	if c.counter {
		return readCounter()
	}
	return uint64(c.offset + time.Since(c.born))
}

// counterIsSteady reports whether the counter runs evenly and alike on all cores. On x86 the kernel checks that before
// it goes by the counter itself.
func counterIsSteady() bool {
	source, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource") // or it is not known to be
	return runtime.GOARCH == "arm64" || runtime.GOARCH == "amd64" && string(source) == "tsc\n"
}

// moment is a time on both clocks.
type moment struct {
	tick uint64
	time time.Time
}

// moment takes the quickest of a few tries, since the thread may lose its CPU between the two readings.
func (c *clock) moment() (best moment) {
	least := ^uint64(0)
	for range 4 {
		before, now, after := c.now(), time.Now(), c.now()
		if after-before < least {
			best, least = moment{before + (after-before)/2, now}, after-before
		}
	}
	return best
}

// scale turns ticks into time, by two moments.
type scale struct{ from, to moment }

func (s scale) length(ticks uint64) time.Duration {
	return time.Duration(float64(ticks) * float64(s.to.time.Sub(s.from.time)) / float64(max(s.to.tick-s.from.tick, 1)))
}

// at returns the time since the first moment.
func (s scale) at(tick uint64) time.Duration {
	return s.length(min(max(tick, s.from.tick), s.to.tick) - s.from.tick)
}
