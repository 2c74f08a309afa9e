package agent

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/link"
)

// run is this host's part of one run: a job, and those that it spawns.
type run struct {
	agent  *agent
	number int
	since  time.Time
	ranks  *brood

	mu      sync.Mutex // guards all below
	jobs    map[int]*job
	claimed cpuset.Set
	claim   *ledger.Hold
	place   *ledger.Hold // in the queue for cores
	reached map[syscall.Signal]time.Time
	// The first job sets these.
	dir      string
	output   *relay
	asker    *asker
	profiler *profiler
	findings *findings

	tidying sync.Once
}

func newRun(a *agent, number int) *run {
	return &run{
		agent: a, number: number, since: fileTimeNow(), ranks: a.reaper.newBrood(),
		jobs: map[int]*job{}, reached: map[syscall.Signal]time.Time{},
	}
}

func (r *run) report(report link.Report) {
	report.Run = r.number
	r.agent.link.Send(report)
}

func (r *run) job(number int) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.jobs[number]
}

func (r *run) obey(o link.Order) error {
	switch j := r.job(o.Job); {
	case o.Claim != nil:
		r.claimCores(*o.Claim)
	case o.Prepare != nil:
		return r.prepare(o.Job, o.Prepare)
	case o.Finish != nil:
		if r.output == nil {
			r.release() // nothing has run, and the next order may claim the same cores
		}
		go r.finish(*o.Finish)
	case o.Signal != 0:
		r.signal(o.Signal)
	case o.End != 0:
		r.ranks.ask()
		r.signal(o.End)
		r.ranks.signal(syscall.SIGCONT) // a stopped rank could not act on it
	case o.Interrupt:
		r.report(link.Report{Interrupted: &link.Interrupted{Debugger: r.interruptDebuggers()}})
	case o.Locate != nil && r.findings != nil:
		r.findings.locate(*o.Locate)
	case j == nil: // it could not be prepared
	case o.Start:
		return j.start(j.Ranks, false)
	case o.Task != nil:
		return j.start([]link.Rank{*o.Task}, true)
	case o.Inspect != nil:
		go j.inspect(*o.Inspect)
	case o.Wireup != nil:
		j.store.Receive(*o.Wireup)
	case o.Spawned != nil:
		j.spawned(*o.Spawned)
	}
	return nil
}

// settleIn makes what all jobs of the run share.
func (r *run) settleIn(first *link.Job) error {
	a := r.agent
	r.profiler = newProfiler(r, first.Profile)
	stream, err := a.streams.take(link.Header{Kind: link.Output, Run: uint32(r.number)}, a.link.Closed())
	if err != nil {
		return err
	}
	home, err := a.home()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.output = newRelay(stream, first.Window, &a.widePipes); err != nil {
		return err
	}
	if r.dir = home; !first.Sole { // on a disk, a directory costs half as much as a rank's start
		r.dir = filepath.Join(home, strconv.Itoa(r.number))
		if err := os.Mkdir(r.dir, 0o700); err != nil {
			return err
		}
	}
	if first.Check {
		if r.findings, err = listenForFindings(r); err != nil {
			return err
		}
	}
	r.asker, err = a.askers.take(first.Ranks, func() { r.report(link.Report{Watched: true}) })
	return err
}

// finish ends the run in good order: all output is delivered before Done.
func (r *run) finish(f link.Finish) {
	r.mu.Lock()
	output := r.output
	r.mu.Unlock()
	if output != nil {
		output.linger(f.Linger)
	}
	r.findings.close()
	r.profiler.finish()
	if f.Last {
		r.agent.cleanUp()
	} else {
		r.tidying.Do(r.tidy)
	}
	if output != nil {
		output.flush()
	}
	r.agent.mu.Lock()
	delete(r.agent.runs, r.number)
	r.agent.mu.Unlock()
	r.report(link.Report{Done: true})
}

// tidy ends the run's processes and frees all that it holds, while other runs go on.
func (r *run) tidy() {
	r.mu.Lock()
	jobs, dir, asker := slices.Collect(maps.Values(r.jobs)), r.dir, r.asker
	r.mu.Unlock()
	failed := !r.ranks.allSucceeded()
	if len(jobs) > 0 {
		r.ranks.sweep(link.Family(jobs[0].Wireup.Name))
	}
	r.release()
	for _, j := range jobs {
		j.pmix.Close()
	}
	if asker != nil {
		r.agent.askers.put(asker)
	}
	if dir != "" {
		removeWithLeftovers(dir) // the agent's end takes what is left
	}
	if failed {
		removeOrphanSegments(segmentDir, r.since)
	}
}
