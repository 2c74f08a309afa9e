package launcher

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/fit"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

const (
	// maxRaces bounds how often a job plans again because another was quicker.
	maxRaces = 200
	waitPoll = 250 * time.Millisecond
)

// placeAndClaim plans, and claims the cores. If another job got one first, it
// lets go of every host and plans again, so two jobs never hold each other up.
func (r *run) placeAndClaim(ctx context.Context) (err error) {
	ticket := time.Now().UnixNano()
	for races := 0; ; {
		if r.plan, err = fit.Place(r.job, r.machines); err != nil {
			return link.AsFailure(err, link.StatusUsage)
		} else if r.job.Show.DryRun {
			return nil
		}
		overlap, won, err := r.claim(ctx, ticket)
		pause := rand.N(time.Duration(min(races+1, 20)) * time.Millisecond)
		waits := overlap != "" && r.job.Busy == cmdline.BusyWait
		switch {
		case err != nil:
			return err
		case waits && won:
			r.sayWaiting(overlap)
			pause += waitPoll
		case won || races >= maxRaces && !waits || r.job.Busy == cmdline.BusyIgnore:
			return r.accept(overlap)
		default:
			races++
		}
		// One that has lost a race keeps its place in the queue too.
		queues := r.job.Busy == cmdline.BusyWait
		if err := r.release(ctx, ticket, queues); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
		if err := r.release(ctx, ticket, queues); err != nil {
			return err
		}
	}
}

func (r *run) sayWaiting(overlap string) {
	if notes := r.launcher.notes; notes.first("waiting") {
		notes.inform(r.job, r.label+"waiting: "+overlap)
	}
}

// accept runs a job beside those that hold some of its cores, unless it is to fail then.
func (r *run) accept(overlap string) error {
	switch {
	case overlap == "" || r.job.Busy == cmdline.BusyIgnore:
	case r.job.Busy == cmdline.BusyFail:
		return &link.Failure{Status: link.StatusUsage,
			Message: overlap + "; --busy=wait waits for them, and --busy=share runs beside it"}
	case r.launcher.notes.first("sharing"):
		r.launcher.notes.warn(r.job, r.label+overlap+", so both will run slower; --busy=wait waits for them")
	}
	return nil
}

// claim asks for the plan's free cores. overlap describes any that others hold.
func (r *run) claim(ctx context.Context, ticket int64) (overlap string, won bool, err error) {
	claims := map[int]link.Claim{}
	for _, host := range supervise.HostsOf(r.plan) {
		want, shared := r.plan.Claim(host), fit.Shared(r.plan, r.machines, host)
		c := link.Claim{CPUs: want.Minus(shared), Shared: shared, Ticket: ticket}
		if r.job.Busy == cmdline.BusyWait && !shared.Empty() {
			c.Await = want
		}
		claims[host] = c
	}
	answers, err := r.ask(ctx, claims)
	won = true
	for _, host := range supervise.HostsOf(r.plan) {
		if a := answers[host]; !a.OK {
			won, r.machines[host].Busy = false, a.Busy
		}
		if shared := claims[host].Shared; overlap == "" && !shared.Empty() {
			overlap = fmt.Sprintf("the job needs CPUs %v of %s, which are held by %s", shared, r.plan.Hosts[host].Name,
				answers[host].Holder)
		}
	}
	return overlap, won, err
}

// release gives up all claims, and learns what is busy now. It may keep a place in the queue for the plan's cores.
func (r *run) release(ctx context.Context, ticket int64, queue bool) error {
	claims := map[int]link.Claim{}
	for host := range r.machines {
		c := link.Claim{Ticket: ticket}
		if queue {
			c.Await = r.plan.Claim(host)
		}
		claims[host] = c
	}
	answers, err := r.ask(ctx, claims)
	for host, a := range answers {
		r.machines[host].Busy = a.Busy
	}
	return err
}

// ask sends some hosts a claim each, and waits for all their answers.
func (r *run) ask(ctx context.Context, claims map[int]link.Claim) (map[int]link.Claimed, error) {
	for _, e := range r.backlog {
		if lost, ok := e.(supervise.Lost); ok {
			if _, asked := claims[lost.Host]; asked {
				return nil, lost.Err
			}
		}
	}
	for host, c := range claims {
		r.session.Send(host, link.Order{Claim: &c})
	}
	answers := map[int]link.Claimed{}
	for len(answers) < len(claims) {
		select {
		case <-ctx.Done():
			return answers, context.Cause(ctx)
		case e := <-r.session.Events():
			_, asked := claims[e.Host]
			switch {
			case e.Loss != nil && asked:
				return answers, e.Loss.Err
			case e.Loss != nil:
				r.backlog = append(r.backlog, translate(e))
			case e.Report.Claimed != nil:
				answers[e.Host] = *e.Report.Claimed
			}
		}
	}
	return answers, nil
}
