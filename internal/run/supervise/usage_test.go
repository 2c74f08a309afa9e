package supervise

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/usage"
)

func TestARunKeepsWhatEachRankHasUsed(t *testing.T) {
	b := start(t, "-H a,b app")
	slow, quick := usage.Usage{Wall: time.Minute}, usage.Usage{Wall: time.Second}
	b.exit(1, link.Exit{Rank: 1, Usage: quick})
	b.exit(0, link.Exit{Rank: 0, Usage: slow})
	want := []usage.Rank{{Job: 1, Rank: 1, Host: 1, Usage: quick}, {Job: 1, Rank: 0, Host: 0, Usage: slow}}
	if got := b.run.usages; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
