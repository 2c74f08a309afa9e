package stall

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/site"
)

func receive(peer, tag int) Wait {
	return Wait{Call: "MPI_Recv", Peer: peer, Tag: tag, Site: site.Site{File: "halo.c", Line: 9}}
}

func TestReportsOfLargeJobsFitAScreen(t *testing.T) {
	const size = 4096
	for name, c := range map[string]struct {
		state func(rank int) State
		want  string
	}{
		"a ring": {
			func(rank int) State { return State{Waits: []Wait{receive((rank+1)%size, 7)}} },
			`ranks 0-4094 +MPI_Recv from its own rank \+1, tag 7 +halo.c:9\n.*\n +cycle: 0 -> 1 .* \.\.\. -> 4095 -> 0$`,
		},
		"all for one": {
			func(rank int) State { return State{Waits: []Wait{receive(min(rank, 1)^1, 7)}} },
			`ranks 1-4095 +MPI_Recv from rank 0, tag 7`,
		},
		"no pattern": {
			func(rank int) State { return State{Waits: []Wait{receive(rank*rank*rank%4093, rank)}} },
			`ranks 0-4095 +MPI_Recv from another rank +halo.c:9`,
		},
		"a near miss among many lines": {
			func(rank int) State {
				s := State{Waits: []Wait{receive(rank^1, 7)}}
				if s.Waits[0].Line = rank % 100; rank == 4000 {
					s.Unreceived = []Message{{From: 4001, Tag: 8}}
				}
				return s
			},
			`ranks 0,100,200,300 and 37 more .*\n(?s:.*)rank 4000 +has not received a message from rank 4001, tag 8\n +and 85 more rows`,
		},
	} {
		states := make([]State, size)
		for rank := range states {
			states[rank] = c.state(rank)
			states[rank].Rank = rank
		}
		report := Report(states)
		if !regexp.MustCompile(c.want).MatchString(report) || strings.Count(report, "\n") > 20 ||
			regexp.MustCompile(`.{101}`).MatchString(report) {
			t.Errorf("%s: want a screen with %s, got\n%s", name, c.want, report)
		}
	}
}

func TestOtherJobsCountOnlyWhileTheyMaySend(t *testing.T) {
	parent := func(abroad Traffic) State { return State{Job: 1, Stuck: true, Abroad: []Traffic{abroad}} }
	child := State{Job: 2, Spawn: 2, Stuck: true, Abroad: []Traffic{{Job: 1, Sent: 3, Received: 5, Connected: true}}}
	for name, c := range map[string]struct {
		states []State
		want   bool
	}{
		"both stuck":                {[]State{parent(Traffic{Job: 2, Sent: 5, Received: 3, Connected: true}), child}, true},
		"a packet on its way":       {[]State{parent(Traffic{Job: 2, Sent: 6, Received: 3, Connected: true}), child}, false},
		"another launcher's":        {[]State{parent(Traffic{Job: 9, Connected: true})}, false},
		"a job that has parted":     {[]State{parent(Traffic{Job: 2, Sent: 5, Received: 3})}, true},
		"a run that has just ended": {nil, false},
	} {
		var d Detector
		if first, second := d.Deadlocked(c.states, len(c.states)), d.Deadlocked(c.states, len(c.states)); first || second != c.want {
			t.Errorf("%s: got %v and then %v", name, first, second)
		}
	}
}
