package supervise

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/stacks"
	"github.com/muster-mpi/muster/internal/run/usage"
)

func TestTheStateAtTheTimeLimit(t *testing.T) {
	b := start(t, "--timeout 5 --report-state-on-timeout -H a:3 app")
	b.report(0, link.Report{Waiting: true})
	b.pass(5 * time.Second)
	b.report(0, link.Report{States: &link.States{Round: 1, Processes: []link.Process{
		{Job: 1, Rank: 0, Joined: true}, {Job: 1, Rank: 1, Joined: true, Stopped: true}, {Job: 1, Rank: 2},
	}}})
	b.pass(time.Minute)
	b.endsWith(124, `
  rank 0 on a (pid 100) is still running
  rank 1 on a (pid 101) is stopped, by a signal or a debugger
  rank 2 on a (pid 102) is still running, and not yet at MPI_Init`)
}

func (b *bench) answer(host int, processes ...link.Process) {
	b.report(host, link.Report{States: &link.States{Round: b.run.hang.round, Processes: processes}})
}

// endedWith checks the lines after the first.
func (b *bench) endedWith(want ...string) {
	b.Helper()
	b.pass(time.Minute)
	o := b.run.Outcome()
	if _, report, _ := strings.Cut(o.Message, "\n"); o.Status != 124 || report != strings.Join(want, "\n") {
		b.Errorf("ended with %d: %s\nwant:\n%s", o.Status, o.Message, strings.Join(want, "\n"))
	}
}

var halfStarved = usage.Usage{Wall: 5 * time.Second, CPU: 2 * time.Second, Queued: 3 * time.Second}

func TestWithNoFlagOnlyTroubleIsNamed(t *testing.T) {
	b := start(t, "--timeout 5 -H a:4,b app")
	b.report(0, link.Report{Waiting: true})
	b.pass(5 * time.Second)
	b.answer(0, link.Process{Job: 1, Rank: 0, Joined: true}, link.Process{Job: 1, Rank: 1, Joined: true, Stopped: true},
		link.Process{Job: 1, Rank: 2}, link.Process{Job: 1, Rank: 3, Joined: true, Usage: halfStarved})
	b.endedWith("  rank 1 on a: stopped, by a signal or a debugger",
		"  rank 2 on a: not yet at MPI_Init, for which the others wait",
		"  rank 3 on a: "+starved,
		"  rank 4 on b: not heard of, as its host has not answered")
}

func TestRanksThatNeedNoMPIAreNotLate(t *testing.T) {
	b := twoHosts(t, "--timeout 5")
	b.exit(1, link.Exit{Rank: 1})
	b.pass(5 * time.Second)
	b.answer(0, link.Process{Job: 1})
	b.expect("a ends 15", "b ends 15") // at once: a host without ranks is not waited for
	b.endedWith()
}

func stackIn(state stacks.State, call, function string, line int) *stacks.Sample {
	frames := []stacks.Frame{{Function: function, File: "app.c", Line: line}, {Function: "main", File: "app.c", Line: 9}}
	return &stacks.Sample{PID: 7, Command: "app", Threads: []stacks.Thread{{State: state, Call: call, Frames: frames}}}
}

func TestStacksMayTakeLongAndComeByJob(t *testing.T) {
	b := start(t, "--timeout 5 --get-stack-traces -H a:3 -n 1 app")
	b.spawn(1)
	b.pass(5*time.Second + stacks.Limit)
	b.answer(0, link.Process{Job: 1, Joined: true, Stacks: stackIn(stacks.InMPI, "MPI_Comm_spawn", "hire", 3)}, link.Process{Job: 2})
	b.endedWith("  rank 0 on a (app, pid 7): in MPI_Comm_spawn", "      hire  app.c:3", "      main  app.c:9",
		"  in spawned job 2:", "    rank 0 on a: not yet at MPI_Init, for which MPI_Comm_spawn waits",
		"    rank 0 on a: no stack, as its host has sent none")
}

func TestTheReportOnAHugeJobFitsAScreen(t *testing.T) {
	const hosts, each = 1024, 4
	b := start(t, "--timeout 5 --report-state-on-timeout --get-stack-traces -H n[1-1024]:4 app")
	b.pass(5 * time.Second)
	for host := range hosts - 1 {
		var here []link.Process
		for rank := host * each; rank < (host+1)*each; rank++ {
			p := link.Process{Job: 1, Rank: rank, Joined: true, Stopped: rank%301 == 7, Stacks: stackIn(stacks.InMPI, "MPI_Recv", "halo", 5)}
			if rank%3 == 0 {
				p.Usage = halfStarved
			}
			if rank%50 == 1 {
				p.Stacks = stackIn(stacks.Blocked, "read", "load", rank)
			}
			here = append(here, p)
		}
		b.answer(host, here...)
	}
	b.pass(time.Minute)
	message := b.run.Outcome().Message
	t.Log(message)
	lines := strings.Split(message, "\n")
	for _, line := range lines {
		if len(line) > 140 || len(lines) > 36 {
			t.Fatalf("%d lines, and one of %d characters", len(lines), len(line))
		}
	}
	for _, want := range []string{"stopped, by", starved, "ranks 4092-4095 on n1024: not heard of", "blocked in read", "in MPI_Recv"} {
		b.endsWith(124, want)
	}
}
