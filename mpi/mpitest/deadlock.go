package mpitest

import (
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// label marks a job's goroutines. Those that a rank starts inherit it.
const label = "mpitest"

// watch fails the test if the job deadlocks before done is closed.
func (j *job) watch(done <-chan struct{}, fail func(report string)) {
	var detector stall.Detector
	var trial stall.Trial
	defer func() {
		if j.buffered.Load() {
			fail(trial.Verdict())
		}
	}()
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		states := j.survey()
		if states != nil && !j.idle() {
			states = nil
		}
		switch {
		case !detector.Deadlocked(states, len(j.engines)) || j.stopped.Load():
		case trial.Begins(states):
			for rank := range j.engines {
				j.engines[rank].Load().BufferSends()
			}
		default:
			report := "every rank waits, and no message is on its way\n" + stall.Report(states)
			if j.strict {
				report += stall.Advice(states)
			}
			fail(report)
			for _, s := range states {
				panicking := slices.ContainsFunc(s.Waits, func(w stall.Wait) bool { return w.Panic != "" })
				j.panicking[s.Rank].Store(panicking)
			}
			j.stop()
			return
		}
	}
}

// survey returns all ranks' states, or nil if one is not stuck.
func (j *job) survey() (states []stall.State) {
	for rank := range j.engines {
		e := j.engines[rank].Load()
		if e == nil {
			return nil
		}
		s := e.State()
		if s.Rank = rank; !s.Stuck {
			return nil
		}
		states = append(states, s)
	}
	return states
}

// idle reports whether none of the job's goroutines can move by itself.
func (j *job) idle() bool {
	var profile strings.Builder
	if pprof.Lookup("goroutine").WriteTo(&profile, 1) != nil {
		return false
	}
	return !slices.ContainsFunc(strings.Split(profile.String(), "\n\n"), func(record string) bool {
		var stack []stall.Frame
		for line := range strings.Lines(record) {
			// A frame is "#", an address, the function with an offset, and a file.
			if fields := strings.Fields(line); len(fields) > 2 && strings.HasPrefix(line, "#\t") {
				function, _, _ := strings.Cut(fields[2], "+0x")
				pc, _ := strconv.ParseUint(fields[1], 0, 64) // 0 is no function's, and makes none harmless
				stack = append(stack, stall.Frame{Function: function, PC: uintptr(pc)})
			}
		}
		return strings.Contains(record, j.id) && !stall.Harmless(stack)
	})
}
