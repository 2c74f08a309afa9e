package ledger

import (
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// claimed is Busy for CPUs that no machine has, so that no foreign process counts.
func claimed(l *Ledger, ticket int64) string {
	return l.Busy(cpuset.Range(5000, 5009), ticket).String()
}

func mustClaim(t *testing.T, l *Ledger, cpus cpuset.Set, ticket int64) *Hold {
	t.Helper()
	h, taken := l.Claim(cpus, ticket)
	if !taken.Empty() {
		t.Fatalf("CPU %v of %v is taken", taken, cpus)
	}
	t.Cleanup(h.Release)
	return h
}

func TestAClaimIsAllOrNothing(t *testing.T) {
	l := named("/w/"+rand.Text(), "") // a name may hold what marks a ticket
	first := mustClaim(t, l, cpuset.Of(5002, 5009), 1)
	if _, taken := l.Claim(cpuset.Range(5000, 5003), 2); taken != cpuset.Of(5002) || claimed(l, 2) != "5002,5009" {
		t.Errorf("taken %q, and then claimed %q", taken, claimed(l, 2))
	}
	if holder, ok := l.entries()[0].holder(); !ok || holder.PID != os.Getpid() || holder.UID != os.Geteuid() {
		t.Errorf("the holder is %+v, %v", holder, ok)
	}
	first.Release()
	mustClaim(t, l, cpuset.Range(5000, 5003), 2)
}

func TestOneOfManyWins(t *testing.T) {
	name := rand.Text()
	won := make(chan *Hold, 16)
	var all sync.WaitGroup
	for range cap(won) {
		all.Go(func() {
			if h, taken := named(name, "").Claim(cpuset.Range(0, 7), 1); taken.Empty() {
				won <- h
			}
		})
	}
	if all.Wait(); len(won) != 1 {
		t.Fatalf("%d claims won", len(won))
	}
	(<-won).Release()
}

func TestLaterJobsLeaveAWaitingOnesCPUs(t *testing.T) {
	l := named(strings.Repeat(rand.Text(), 4), "")
	const now = 1 << 62
	defer l.Await(cpuset.Of(5000, 5001), now).Release()
	if _, taken := l.Claim(cpuset.Of(5001), now+1); taken.Empty() || claimed(l, now+1) != "5000-5001" ||
		claimed(l, now) != "" {
		t.Errorf("taken %q; busy %q for a later job, and %q for itself", taken, claimed(l, now+1), claimed(l, now))
	}
	if holder := l.HolderOf(cpuset.Of(5001), cpuset.Of(5001), Newcomer); !strings.Contains(holder, "waiting") {
		t.Errorf("held by %s", holder)
	}
	mustClaim(t, l, cpuset.Of(5000), now-1).Release()
	mustClaim(t, l, cpuset.Of(5000, 5001), now)
}

func TestANestedLaunchOwnsItsParentsCPUs(t *testing.T) {
	name := rand.Text()
	below := func(l *Ledger, cpus cpuset.Set) *Ledger {
		return named(name, strings.TrimPrefix(l.Bequeath(cpus), OwnedVariable+"="))
	}
	outer := named(name, "")
	mustClaim(t, outer, cpuset.Of(5000, 5001), 1)
	mustClaim(t, outer, cpuset.Of(5005), 1)
	defer outer.Await(cpuset.Of(5000, 5001), 2).Release() // it waits for the parent, and so for the child
	child := below(outer, cpuset.Of(5000, 5001))
	if got := claimed(child, 3); got != "5005" {
		t.Errorf("a child sees %q busy", got)
	}
	mustClaim(t, child, cpuset.Of(5000), 3)
	if sibling, grandchild := claimed(child, 4), claimed(below(child, cpuset.Of(5000)), 1); sibling != "5000,5005" ||
		grandchild != "5001,5005" {
		t.Errorf("its sibling sees %q busy, and its own child %q", sibling, grandchild)
	}
}
