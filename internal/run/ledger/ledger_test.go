package ledger

import (
	"crypto/rand"
	"os"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

func TestAClaimIsAllOrNothing(t *testing.T) {
	name := rand.Text()
	first, second := named(name), named(name)
	defer first.Release()
	defer second.Release()
	if taken := first.Claim(cpuset.Of(2, 2000)); !taken.Empty() {
		t.Fatalf("CPUs %v are taken in a new ledger", taken)
	}
	if taken := second.Claim(cpuset.Range(0, 3)); taken != cpuset.Of(2) || second.Claimed() != cpuset.Of(2, 2000) {
		t.Errorf("taken %q, and then claimed %q", taken, second.Claimed())
	}
	if holder, ok := second.Claimant(2000); !ok || holder.PID != os.Getpid() || holder.UID != os.Geteuid() {
		t.Errorf("the holder is %+v, %v", holder, ok)
	}
	if first.Release(); !second.Claim(cpuset.Range(0, 3)).Empty() {
		t.Error("a released CPU is not free")
	}
}

func TestOneOfManyWins(t *testing.T) {
	name := rand.Text()
	won := make(chan *Ledger, 16)
	var all sync.WaitGroup
	for range cap(won) {
		all.Go(func() {
			if l := named(name); l.Claim(cpuset.Range(0, 7)).Empty() {
				won <- l
			}
		})
	}
	if all.Wait(); len(won) != 1 {
		t.Fatalf("%d claims won", len(won))
	}
	(<-won).Release()
}
