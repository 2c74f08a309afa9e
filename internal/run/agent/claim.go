package agent

import (
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/link"
)

// placeLasts is how long a place in the queue is kept. A launcher that waits asks
// again well before, so only one that has been stopped loses it, and holds nobody up.
const placeLasts = 3 * time.Second

// busy returns the CPUs that other launches keep from the holder of a ticket.
func (a *agent) busy(ticket int64) cpuset.Set {
	if !a.surveyed.Ledger {
		return cpuset.Set{}
	}
	// Ours are read first: one that is released meanwhile must not pass for another's.
	var own cpuset.Set
	a.eachRun(func(r *run) {
		r.mu.Lock()
		defer r.mu.Unlock()
		own = own.Union(r.claimed)
	})
	return a.ledger.Busy(a.usable, ticket).Minus(own)
}

func (r *run) claimCores(c link.Claim) {
	a := r.agent
	r.mu.Lock()
	r.claim.Release()
	var taken cpuset.Set
	if r.claim, taken = a.ledger.Claim(c.CPUs, c.Ticket); taken.Empty() {
		r.claimed = c.CPUs
	} else {
		r.claimed = cpuset.Set{}
	}
	r.place.Release()
	if r.place = nil; !c.Await.Empty() {
		r.place = a.ledger.Await(c.Await, c.Ticket)
		time.AfterFunc(placeLasts, r.place.Release)
	}
	r.mu.Unlock()
	answer := link.Claimed{OK: taken.Empty()}
	if !c.Shared.Empty() {
		answer.Holder = a.ledger.HolderOf(c.Shared, a.usable, c.Ticket)
	}
	if !answer.OK || c.CPUs.Empty() || !c.Shared.Empty() {
		answer.Busy = a.busy(c.Ticket).Union(taken)
		answer.OK = answer.OK && answer.Busy.Contains(c.Shared) // if some have come free, the job should have them
	}
	r.report(link.Report{Claimed: &answer})
}

// release gives up the run's cores.
func (r *run) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claim.Release()
	r.place.Release()
	r.claimed = cpuset.Set{}
}
