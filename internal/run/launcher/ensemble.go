package launcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/fit"
	"github.com/muster-mpi/muster/internal/run/joblog"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

// lookAhead is how many jobs wait at a time, and so how far down the file one is looked for that fits the free cores.
const lookAhead = 256

// dispatcher starts the jobs of an ensemble as cores come free. Each then runs on a goroutine of its own.
type dispatcher struct {
	*Launcher
	pool    *fit.Pool
	read    int                // members
	repeats map[joblog.Key]int // of each command so far
	waiting []*fit.Request
	members map[*fit.Request]*member
	active  int
	ended   chan *member
	watch   *run         // keeps the place in the queue for other launches' cores
	spawned atomic.Int64 // jobs, which are numbered after the file's
	lost    map[int]bool

	skipped, started int
	first            supervise.Outcome // the first failure
	failed           []int             // lines
}

// member is one job of the ensemble, from when it is read.
type member struct {
	run
	request *fit.Request
	ticket  int64 // its place in the queue for other launches' cores, once it waits for them
	outcome supervise.Outcome
}

func (l *Launcher) runEnsemble(ctx context.Context) supervise.Outcome {
	var slots, all []int
	for i, h := range l.ensemble.hosts {
		slots, all = append(slots, h.Slots), append(all, i)
	}
	d := &dispatcher{
		Launcher: l, pool: fit.NewPool(l.hosts.Machines(), slots), repeats: map[joblog.Key]int{}, lost: map[int]bool{},
		members: map[*fit.Request]*member{}, ended: make(chan *member), watch: &run{session: l.hosts.Open(all)},
	}
	defer d.watch.session.Close()
	poll := time.NewTicker(waitPoll)
	defer poll.Stop()
	for stopped := ctx.Done(); ; {
		for ctx.Err() == nil && d.startNext(ctx) {
		}
		if d.active == 0 && (ctx.Err() != nil || len(d.waiting) == 0) {
			return d.outcome(context.Cause(ctx))
		}
		select {
		case m := <-d.ended:
			d.active--
			d.pool.Release(m.request, m.plan)
			d.count(m)
		case <-poll.C:
			d.watchOthers(ctx)
		case <-stopped:
			stopped = nil
		}
	}
}

// admit reads on in the file, past the jobs that have succeeded before.
func (d *dispatcher) admit() {
	for e := d.ensemble; len(d.waiting) < lookAhead && d.read < len(e.Members); {
		line := e.Members[d.read]
		d.read++
		work := joblog.Work{Command: line.Args}
		if d.log != nil {
			key := work.Key()
			work.Repeat, d.repeats[key] = d.repeats[key], d.repeats[key]+1
		}
		if d.log.Succeeded(work) {
			d.skipped++
			continue
		}
		m := &member{run: run{launcher: d.Launcher, label: e.label(line),
			record: joblog.Record{Job: d.read, Line: line.Line, Work: work}}}
		var err error
		if m.request, err = e.request(line); err != nil { // a file that it names has changed since it was checked
			d.refuse(m, link.AsFailure(err, link.StatusUsage))
			continue
		}
		m.job, m.number = m.request.Job, d.numbering(m.request.Job.Output, d.read)
		d.waiting, d.members[m.request] = append(d.waiting, m.request), m
	}
}

// numbering gives a job its place in the file for its number in tags and file names, unless it has files of its own.
func (d *dispatcher) numbering(own cmdline.Output, place int) func(job int) int {
	if own.Dir != d.job.Output.Dir || own.File != d.job.Output.File {
		return nil
	}
	var mu sync.Mutex
	numbers := []int{place}
	return func(job int) int {
		mu.Lock()
		defer mu.Unlock()
		for len(numbers) < job {
			numbers = append(numbers, len(d.ensemble.Members)+int(d.spawned.Add(1)))
		}
		return numbers[job-1]
	}
}

// startNext starts or refuses one job, and reports false if all must wait.
func (d *dispatcher) startNext(ctx context.Context) bool {
	d.noteLosses()
	if err := d.console.Err(); err != nil {
		d.stop(supervise.LostOutput(err))
		return false
	}
	d.admit()
	i, chosen, err := d.pool.Next(d.waiting)
	if i < 0 {
		return false
	}
	m := d.members[d.waiting[i]]
	if err == nil {
		var again bool
		if again, err = d.claim(ctx, m, chosen); again {
			return true
		}
	}
	d.waiting = slices.Delete(d.waiting, i, i+1)
	delete(d.members, m.request)
	if err != nil {
		d.refuse(m, err)
		return true
	}
	d.pool.Take(m.request, chosen)
	d.active, d.started = d.active+1, d.started+1
	d.notes.warn(m.job, slices.Concat(m.job.Warnings, m.job.Allocation.Warnings)...)
	go func() {
		m.outcome = m.execute(ctx)
		d.ended <- m
	}()
	return true
}

// claim opens a member's session and claims its cores. again says that things have changed, and it must be placed anew.
func (d *dispatcher) claim(ctx context.Context, m *member, chosen *place.Plan) (again bool, err error) {
	m.plan, m.machines, m.session, m.backlog = chosen, d.pool.Machines(m.request), d.hosts.Open(m.request.Hosts), nil
	overlap, won, err := m.claim(ctx, cmp.Or(m.ticket, time.Now().UnixNano()))
	if again = err != nil || !won && m.job.Busy != cmdline.BusyIgnore; !again {
		if err = m.accept(overlap); err == nil {
			return false, nil
		}
	} else if err == nil {
		for i, host := range m.request.Hosts {
			d.pool.SetBusy(host, m.machines[i].Busy)
		}
	}
	m.session.Close()
	return again, err
}

func (d *dispatcher) noteLosses() {
	for host, err := range d.hosts.Lost() {
		if !d.lost[host] {
			d.lost[host] = true
			d.pool.Lose(host)
			d.notes.warn(d.job, fmt.Sprintf("%v; the ensemble goes on without it", err))
		}
	}
}

// watchOthers learns what other launches have let go of, and keeps the place of the first job that waits for them.
func (d *dispatcher) watchOthers(ctx context.Context) {
	if len(d.waiting) == 0 {
		return
	}
	claims, ticket := map[int]link.Claim{}, time.Now().UnixNano()
	if i := slices.IndexFunc(d.waiting, func(r *fit.Request) bool { return r.Awaits() != nil }); i >= 0 {
		m := d.members[d.waiting[i]]
		m.ticket = cmp.Or(m.ticket, ticket)
		ticket = m.ticket
		for _, own := range supervise.HostsOf(m.request.Awaits()) {
			claims[m.request.Hosts[own]] = link.Claim{Await: m.request.Awaits().Claim(own), Ticket: ticket}
		}
		m.sayWaiting("the job needs cores that other launches hold")
	}
	for _, host := range d.pool.Contended() {
		claims[host] = link.Claim{Await: claims[host].Await, Ticket: ticket}
	}
	maps.DeleteFunc(claims, func(host int, _ link.Claim) bool { return d.lost[host] })
	answers, _ := d.watch.ask(ctx, claims) // a loss, or the end of the launch, shows in the next round
	for host, a := range answers {
		d.pool.SetBusy(host, a.Busy)
	}
}

// refuse ends a job that has never started.
func (d *dispatcher) refuse(m *member, err error) {
	d.started++
	m.record.Start = time.Now()
	m.outcome = m.recordEnd(supervise.Failed(err))
	d.count(m)
}

func (d *dispatcher) count(m *member) {
	o := m.outcome
	// What ends the whole launch is said once, at its end.
	stopped := d.starting.Err() != nil || d.limit.Length > 0 && !time.Now().Before(d.limit.End)
	if o.Message != "" && (!o.Impatient || !stopped) {
		d.notes.say(m.label + o.Message)
	}
	if o.Status != 0 {
		if d.failed = append(d.failed, m.record.Line); len(d.failed) == 1 {
			d.first = o
		}
	}
}

// outcome is the first failure's, unless the launch as a whole has been stopped.
func (d *dispatcher) outcome(stopped error) supervise.Outcome {
	total := len(d.ensemble.Members)
	if d.skipped > 0 {
		d.notes.inform(d.job, fmt.Sprintf("--resume skipped %d of %s, which had succeeded", d.skipped,
			words.Count(total, "job")))
	}
	o := supervise.Outcome{Failure: link.Failure{Status: d.first.Status}}
	unstarted := total - d.skipped - d.started
	var parts []string
	if stopped != nil && (unstarted > 0 || d.failed != nil) {
		if o = supervise.Failed(stopped); o.Message == "" {
			return o
		}
		parts = append(parts, strings.Replace(o.Message, "the job ", "the ensemble ", 1))
	}
	if d.failed != nil {
		slices.Sort(d.failed)
		const maxNamed = 100
		lines := render.Numbers(d.failed[:min(len(d.failed), maxNamed)])
		if len(d.failed) > maxNamed {
			lines += " and more"
		}
		parts = append(parts, fmt.Sprintf("%d of %s failed (%s:%s)", len(d.failed), words.Count(total, "job"),
			d.job.Many.Ensemble, lines))
	}
	if unstarted > 0 {
		parts = append(parts, fmt.Sprintf("%d never started", unstarted))
	}
	o.Message = strings.Join(parts, "; ")
	return o
}
