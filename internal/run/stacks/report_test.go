package stacks

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/muster-mpi/muster/internal/site"
)

// traceOf takes frames such as "libmpi.so.40:PMPI_Recv", the innermost first. Those of "go" are a Go program's.
func traceOf(running bool, frames string) trace {
	t := trace{running: running}
	for word := range strings.FieldsSeq(strings.ReplaceAll(frames, "~", site.Module)) {
		binary, function, _ := strings.Cut(word, ":")
		f := frame{Frame{Function: function, Binary: "/lib/" + binary}, ownerOfBinary(binary)}
		if binary == "go" {
			f.owner = ownerOfGo(function)
		} else if f.owner == ofProgram {
			f.owner = ownerOfC(function)
		}
		t.native = append(t.native, f)
	}
	return t
}

func TestOnlyTheProgramsFramesStay(t *testing.T) {
	const main = " app:main libc.so.6:__libc_start_main app:_start"
	for frames, want := range map[string]string{
		"libc.so.6:sched_yield libopen-pal.so:opal_progress libmpi.so.40:wait libmpi.so.40:PMPI_Recv app:f" + main: "mpi in MPI_Recv: f main",
		"libuct.so: libucp.so:progress libmpich.so.12:MPI_Recv libmpichfort.so:pmpi_recv_ app:f" + main:            "mpi in MPI_Recv: f main",
		"libmpi_mpifh.so:ompi_comm_split_f libmpi_usempif08.so:mpi_comm_split_f08_" + main:                         "mpi in MPI_Comm_split: main",
		"libmpi_mpifh.so:PMPI_BARRIER" + main:                                                                                                  "mpi in MPI_Barrier: main",
		"libuct.so:poll libmpi.so.12:" + main:                                                                                                  "mpi in MPI: main",
		"app:MPIDI_progress app:PMPI_Wait app:mpi_helper" + main:                                                                               "mpi in MPI_Wait: mpi_helper main",
		"libc.so.6:sleep app:my_op libmpi.so.40:reduce libmpi.so.40:PMPI_Reduce" + main:                                                        "blocked in sleep: my_op main",
		"libc.so.6:futex libgomp.so.1:GOMP_barrier app:loop libgomp.so.1:GOMP_parallel" + main:                                                 "blocked in GOMP_barrier: loop main",
		"go:runtime.gopark go:~/internal/comm.(*Engine).wait go:~/mpi.(*Comm).Barrier go:sim/x.Run go:~/mpi.Main go:main.main go:runtime.main": "mpi in mpi.Barrier: sim/x.Run main.main",
		"go:runtime.gopark go:time.Sleep go:main.f go:~/mpi.Main go:main.main":                                                                 "blocked in time.Sleep: main.f main.main",
		"go:runtime.gopark go:~/internal/core.Init go:~/mpi.Init go:~/mpi.Main go:main.main":                                                   "mpi in mpi.Main: main.main",
	} {
		if got := brief(Sample{Threads: trim([]trace{traceOf(false, frames)})}); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", frames, got, want)
		}
	}
}

func TestLibrariesHelperThreadsAreLeftOut(t *testing.T) {
	got := brief(Sample{Threads: trim([]trace{
		traceOf(true, "libsim.so:force libgomp.so.1:GOMP_parallel libsim.so:step app:main"),
		traceOf(false, "libc.so.6:epoll_wait libevent.so:loop libpmix.so:progress libc.so.6:"),
		traceOf(true, "libgomp.so.1: libc.so.6:"),
		traceOf(true, "libsim.so:force libgomp.so.1: libc.so.6:"),
	})})
	if want := "computing in : force step main; computing in : force"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func rankAt(rank int, state State, call string, frames ...Frame) Rank {
	return Rank{rank, fmt.Sprint("node", rank/64), Sample{100 + rank, "app", []Thread{{state, call, frames}}, ""}}
}

func at(function string, line int) Frame {
	return Frame{Function: function, File: "/src/a.c", Line: line}
}

func TestTheOddRankComesFirst(t *testing.T) {
	got := Report([]Rank{
		rankAt(0, InMPI, "MPI_Barrier", at("main", 9)), rankAt(1, InMPI, "MPI_Barrier", at("main", 9)),
		rankAt(2, InMPI, "MPI_Barrier", at("main", 7)), rankAt(3, InMPI, "MPI_Barrier", at("main", 9)),
		rankAt(4, Computing, "cos", at("relax", 3), at("main", 8)), rankAt(5, Computing, "", at("relax", 5), at("main", 8)),
		rankAt(6, Blocked, "read", Frame{Function: "\x1b[2J"}, Frame{Binary: "/bin/app", Offset: 0x12}),
		{7, "node0", Sample{Failure: "it has just ended"}},
	})
	const want = `  rank 6 on node0 (app, pid 106): blocked in read
      \x1b[2J
      ?     app+0x12
  rank 7 on node0: no stack, as it has just ended
  rank 2 on node0 (app, pid 102): in MPI_Barrier
      main  a.c:7
  ranks 4-5 on node0: computing
      relax  a.c:3-5
      main   a.c:8
  ranks 0-1,3 on node0: in MPI_Barrier
      main  a.c:9
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAnyReportFitsAScreen(t *testing.T) {
	deep := slices.Repeat([]Frame{at(strings.Repeat("std::vector::", 10), 1)}, 40)
	for name, c := range map[string]struct {
		odd  func(rank int) bool
		want []string
	}{
		"one odd rank": {func(r int) bool { return r == 3000 },
			[]string{"  rank 3000 on node46 ", "more frames", "ranks 0-2999,3001-4095 on 64 hosts: in MPI_Wait"}},
		"every other": {func(r int) bool { return r%2 == 1 },
			[]string{"  rank 1 on node0 ", "2048 ranks (0,2,4,...,4094) on 64 hosts: in MPI_Wait", "more stacks, of 20"}},
		"all": {func(int) bool { return true }, []string{"  rank 0 on node0 ", "--json has all"}},
	} {
		var ranks []Rank
		for r := range 4096 {
			if ranks = append(ranks, rankAt(r, InMPI, "MPI_Wait", deep...)); c.odd(r) {
				ranks[r] = rankAt(r, Blocked, "read", append([]Frame{at("f", r+1)}, deep...)...)
			}
		}
		got := Report(ranks)
		lines := slices.Collect(strings.Lines(got))
		tooWide := func(line string) bool { return utf8.RuneCountInString(line) > 100 }
		missing := func(want string) bool { return !strings.Contains(got, want) }
		if len(lines) > maxLines || slices.ContainsFunc(lines, tooWide) || slices.ContainsFunc(c.want, missing) ||
			!strings.HasPrefix(got, c.want[0]) {
			t.Errorf("%s: want %q in at most %d lines of\n%s", name, c.want, maxLines, got)
		}
	}
}
