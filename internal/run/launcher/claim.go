package launcher

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/run/link"
)

const (
	// maxRaces bounds how often a job plans again because another was quicker.
	maxRaces = 200
	waitPoll = 250 * time.Millisecond
)

// placeAndClaim plans, and claims the cores. If another job got one first, it
// lets go of every host and plans again, so two jobs never hold each other up.
func (l *launch) placeAndClaim(machines []plan.Machine) (err error) {
	for races := 0; ; {
		if l.plan, err = l.Place(machines); err != nil {
			return link.AsFailure(err, link.StatusUsage)
		}
		if l.Show.DryRun {
			return nil
		}
		overlap, won, err := l.claim(machines)
		pause := rand.N(time.Duration(min(races+1, 20)) * time.Millisecond)
		switch {
		case err != nil:
			return err
		case overlap != "" && l.Busy == cmdline.BusyFail:
			return &link.Failure{Status: link.StatusUsage, Message: overlap + "; --busy=wait waits for them, and --busy=share runs beside it"}
		case overlap != "" && l.Busy == cmdline.BusyWait:
			if !l.warned["waiting"] && !l.Output.Quiet {
				l.warned["waiting"] = true
				l.say("waiting: " + overlap)
			}
			pause += waitPoll
		case won || races >= maxRaces || l.Busy == cmdline.BusyIgnore:
			if overlap != "" {
				l.warn(overlap + ", so both will run slower; --busy=wait waits for them")
			}
			return nil
		default:
			races++
		}
		if err := l.releaseAndPause(machines, pause); err != nil {
			return err
		}
	}
}

// claim asks for the plan's free cores. overlap describes any that others hold.
func (l *launch) claim(machines []plan.Machine) (overlap string, won bool, err error) {
	hosts := l.hostsOf(l.plan)
	shared := make([]cpuset.Set, len(l.hosts))
	for _, h := range hosts {
		want := l.plan.Claim(h.index)
		shared[h.index] = want.Intersect(machines[h.index].Busy)
		h.link.Send(link.Order{Claim: &link.Claim{CPUs: want.Minus(shared[h.index]), Shared: shared[h.index]}})
	}
	won = true
	err = l.gather(hosts, func(h *host, r link.Report) bool {
		if r.Claimed == nil {
			return false
		}
		won = won && r.Claimed.OK
		if overlap == "" && !shared[h.index].Empty() {
			overlap = fmt.Sprintf("the job needs CPUs %v of %s, which are held by %s", shared[h.index], h.Name, r.Claimed.Holder)
		}
		return true
	})
	return overlap, won, err
}

// releaseAndPause gives up all claims, waits, and then learns what is busy now.
func (l *launch) releaseAndPause(machines []plan.Machine, pause time.Duration) error {
	release := func() error {
		for _, h := range l.hosts {
			h.link.Send(link.Order{Claim: &link.Claim{}})
		}
		return l.gather(l.hosts, func(h *host, r link.Report) bool {
			if r.Claimed != nil {
				machines[h.index].Busy = r.Claimed.Busy
			}
			return r.Claimed != nil
		})
	}
	if err := release(); err != nil {
		return err
	}
	if _, err := l.next(time.After(pause)); err != nil {
		return err
	}
	return release()
}

// hostsOf returns the hosts that have ranks.
func (l *launch) hostsOf(p *place.Plan) (hosts []*host) {
	for i, h := range p.Hosts {
		if len(h.Ranks) > 0 {
			hosts = append(hosts, l.hosts[i])
		}
	}
	return hosts
}
