package supervise

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

func found(rank, peer int, theirs site.Site) *link.Finding {
	return &link.Finding{Finding: finding.Finding{Problem: "the types differ", Fix: "make them alike.", Sides: []finding.Side{
		{Rank: rank, Call: "MPI_Recv", Site: site.Site{File: "ring.c", Line: 9}, Does: "receives"},
		{Rank: peer, Call: "MPI_Send", Site: theirs, Does: fmt.Sprint("sends ", peer, " items")},
	}}}
}

// said handles an event at the time that the run waits for, and returns what it prints.
func (b *bench) said(e Event) (texts []string) {
	if _, woken := e.(Woken); woken {
		b.now = b.run.Wake()
	}
	actions := b.run.Handle(b.now, e)
	for _, action := range actions {
		if say, ok := action.(Say); ok {
			texts = append(texts, say.Text)
		}
	}
	b.do(actions)
	return texts
}

func TestTheFindingsOf4096RanksFitAScreen(t *testing.T) {
	const size = 4096
	b := start(t, "-x MUSTER_CHECK=1 --bind-to none -H a:2048,b:2048 app")
	for rank := size - 1; rank >= 0; rank-- {
		if rank%3 != 2 {
			b.report(rank/2048, link.Report{Finding: found(rank, (rank+1)%size, site.Site{File: "ring.c", Line: 7})})
		}
	}
	want := []string{`check: error: the types differ
  rank 0  MPI_Recv  ring.c:9  receives
  rank 1  MPI_Send  ring.c:7  sends 1 items
  The same on ranks 3-4,6-7,9-10,12-13 and 2721 more.
  Fix: make them alike.`}
	if got := b.said(Woken{}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	b.report(0, link.Report{Finding: found(2, 3, site.Site{File: "ring.c", Line: 7})})
	if got := b.said(Woken{}); got != nil {
		t.Errorf("a late rank has had it printed again: %q", got)
	}
	for rank := range size {
		b.exit(rank/2048, link.Exit{Rank: rank})
	}
	b.endsWith(1, "check: 1 error")
}

func TestAFindingOutlivesTheHostThatWasToLocateIt(t *testing.T) {
	b := twoHosts(t, "-x MUSTER_CHECK=1")
	b.report(0, link.Report{Finding: found(0, 1, site.Site{Binary: "/b/app", Offset: 16})})
	b.mute[0] = true
	b.event(Lost{Host: 1, Err: fmt.Errorf("b is gone")})
	b.exit(0, link.Exit{})
	if got := b.said(Reported{0, link.Report{Done: true}}); len(got) != 1 || !strings.Contains(got[0], "app+0x10") {
		t.Errorf("got %q", got)
	}
	b.endsWith(link.StatusInternal, "check: 1 error; b is gone")
}

func TestAFindingOutlivesAHostThatHoldsUpTheEnd(t *testing.T) {
	b := twoHosts(t, "--timeout 5 -x MUSTER_CHECK=1")
	b.mute[1] = true
	b.report(0, link.Report{Finding: found(0, 1, site.Site{Binary: "/b/app", Offset: 16})})
	var got []string
	for !b.run.Over() {
		got = append(got, b.said(Woken{})...)
	}
	if !slices.ContainsFunc(got, func(text string) bool { return strings.Contains(text, "app+0x10") }) {
		t.Errorf("got %q", got)
	}
	b.endsWith(124, "check: 1 error")
}

func TestOnlyARankWithAnErrorIsSaidToEndTheJobAfterOne(t *testing.T) {
	for rank, want := range []string{"after an error, rank 0 on a ended the job with code 7: why", "rank 1 on b aborted the job with code 7: why"} {
		b := twoHosts(t, "-x MUSTER_CHECK=1")
		b.report(0, link.Report{Finding: found(0, 1, site.Site{Function: "main"})})
		b.report(rank, link.Report{Job: 1, Abort: &link.Abort{Rank: rank, Code: 7, Message: "why"}})
		b.exit(0, link.Exit{Asked: true})
		b.exit(1, link.Exit{Rank: 1, Asked: true})
		b.endsWith(7, "check: 1 error; "+want)
	}
}

func TestAWarningLeavesTheStatusAlone(t *testing.T) {
	b, f := twoHosts(t, "-x MUSTER_CHECK=1"), found(0, 1, site.Site{Function: "main"})
	f.Warning = true
	b.report(0, link.Report{Finding: f})
	b.exit(0, link.Exit{})
	b.exit(1, link.Exit{Rank: 1})
	b.endsWith(0, "")
}
