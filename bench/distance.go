package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A hypervisor may move a machine's cores between sharing a cache and not, which changes every short
// message's time severalfold. So a bare flag is timed before and after each run, and only runs at the
// same distance are compared.

// flagTime returns the microseconds in which a flag passes between the first two CPUs, or 0 if there is only one.
func flagTime() (float64, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || allowed.Count() < 2 {
		return 0, err
	}
	const batches, trips = 9, 1000
	var flag struct {
		_ [128]byte
		atomic.Int64
		_ [128]byte
	}
	var times []float64
	var failures [2]error
	var both sync.WaitGroup
	for side, cpu := 0, 0; side < 2; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		own := int64(side)
		side++
		both.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			var set unix.CPUSet
			set.Set(cpu)
			failures[own] = unix.SchedSetaffinity(0, &set)
			for batch := range int64(batches) {
				start := time.Now()
				for turn := 2*trips*batch + own; turn < 2*trips*(batch+1); turn += 2 {
					for flag.Load() != turn {
					}
					flag.Store(turn + 1)
				}
				if own == 0 {
					times = append(times, time.Since(start).Seconds()*1e6/(2*trips))
				}
			}
			failures[own] = errors.Join(failures[own], unix.SchedSetaffinity(0, &allowed))
		})
	}
	both.Wait()
	return cell{samples: times}.median(), errors.Join(failures[:]...)
}

func sameDistance(a, b float64) bool { return a <= 1.6*b && b <= 1.6*a }

// batch is the runs at one distance.
type batch struct {
	flag float64
	rows []row
}

// measureByDistance is measureAll with rows for each distance at which every contender has been
// run. flag times the bare flag. It takes extra rounds until there is such a distance.
func measureByDistance(rows []row, rounds int, flag func() (float64, error), sample func(int) ([]float64, error)) ([]row, error) {
	var batches []*batch
	keep := func(contender int) ([]float64, error) {
		before, err := flag()
		if err != nil {
			return nil, err
		}
		values, err := sample(contender)
		if err != nil {
			return nil, err
		}
		after, err := flag()
		if err != nil || !sameDistance(before, after) || len(values) != len(rows) {
			return values, err
		}
		i := slices.IndexFunc(batches, func(b *batch) bool { return sameDistance(b.flag, before) })
		if i < 0 {
			i, batches = len(batches), append(batches, &batch{flag: before})
			for _, r := range rows {
				batches[i].rows = append(batches[i].rows, newRow(r.name, r.unit, len(r.cells)))
			}
		}
		for j, r := range batches[i].rows {
			r.flag, r.cells[contender].samples = before, append(r.cells[contender].samples, values[j])
			batches[i].rows[j] = r
		}
		return values, nil
	}
	for range max(4, 24/rounds) {
		if err := measureAll(rows, rounds, keep); err != nil {
			return nil, err
		}
		slices.SortFunc(batches, func(a, b *batch) int { return int(1000 * (a.flag - b.flag)) })
		var complete []row
		for _, b := range batches {
			if b.covers(rows) {
				complete = append(complete, b.rows...)
			}
		}
		if complete != nil {
			return complete, nil
		}
	}
	return nil, fmt.Errorf("%s: the cores never stayed at one distance; is something else running?", rows[0].name)
}

// covers reports whether each contender that has figures in all has some in b, and passes on which have failed.
func (b *batch) covers(all []row) bool {
	for i, c := range all[0].cells {
		if len(c.samples) > 0 && len(b.rows[0].cells[i].samples) == 0 {
			return false
		}
		for j := 0; c.failed && j < len(b.rows); j++ {
			b.rows[j].cells[i] = c
		}
	}
	return true
}
