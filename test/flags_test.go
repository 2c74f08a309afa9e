package test

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

func TestOutputFiles(t *testing.T) {
	s := newSandbox(t)
	const job = ` -n 11 sh -c 'echo out $MUSTER_RANK; echo err >&2'`
	s.run(`mpirun --output-filename 'a,b:nocopy'`+job+` && cat a,b/1/rank.07/std*`).succeeds().prints("out 7", "err")
	s.run(`mpirun --output tag,merge-stderr-to-stdout,file=log`+job+` | grep -c '^\[1,.*]<stdout>:' && cat log.1.10.out`).succeeds().
		prints("22", "[1,10]<stdout>:out 10", "[1,10]<stdout>:err")
	s.run(`mpirun --output-filename a,copy:x -n 1 echo hi >/dev/null && cat a,copy:x/1/rank.0/stdout`).succeeds().prints("hi")
	s.run(`mpirun --output dir=d:nocopy,time -n 1 echo hi && cat d/1/rank.0/stdout`).succeeds().shows(`\A.* \d{4}<stdout>:hi\n\z`)
	s.run(`mpirun --output dir=d:nocpy true`).exits(2).saysOnly("did you mean nocopy")
	s.run(`ulimit -n 128; mpirun --staged -H localhost:2 -n 200 --output-filename many:nocopy echo x && cat many/1/*/stdout | wc -l`).succeeds().prints("200")
	s.run(`mpirun --output-filename /dev/null/x touch started; echo $?; ls started`).prints("2").says("cannot make the output files")
}

func TestOtherFlags(t *testing.T) {
	s := newSandbox(t)
	s.run(`mpirun -n 1 --mca orte_fork_agent 'echo via' sh -c x`).succeeds().shows(`^via /.*/sh -c x$`)
	s.run(`mpirun -n 0 -H localhost:2 -l echo x`).succeeds().prints("[0] x", "[1] x")
	s.run(`mpirun -n 2 --rtos error-nonzero=false,timeout=1:00 false`).exits(0).saysOnly("status 1, which the settings allow")
	s.run(`mpirun -n 1 --mca orte_abort_on_non_zero_status 0 sh -c 'kill -SEGV $$'`).exits(139)
	s.run(`mpirun -n 1 --mca orte_xml_output 1 true`).exits(0).saysOnly(`orte_xml_output \(from --mca\) is ignored. There is no XML`)
	s.run(`mpirun -n 1 --display-comm --stream-buffering 2 sh -c 'echo $OMPI_MCA_ompi_display_comm $OMPI_MCA_ompi_stream_buffering'`).succeeds().prints("mpi_init 2")
	s.run(`mpirun -overs true`).exits(2).saysOnly("did you mean --oversubscribe")
	s.run(`mpirun --time 1 true`).exits(2).saysOnly("unknown option --time")
	s.run(`mpirun -n 1 --oversub --report-binding -vv --output filename=old --map-by cores true && ls old.*.out`).
		exits(0).says("MCW rank 0").shows("^mapping: +by core").shows("^old.1.0.out$")
	s.run(`mpirun -n 1 -- echo a : b`).succeeds().prints("a : b")
	s.run(`mpirun -launcher=fork -hosts elsewhere true`).exits(2).saysOnly("but -launcher fork forbids")
	s.run(`truncate -s 300M big; mpirun --hostfile big true`).exits(2).saysOnly("larger than the limit")
	s.run(`mpirun --hostfile /dev/zero true`).exits(2).saysOnly("not plain text")
	s.run(`mpirun --report-pid pid -n 1 true & wait; echo $! | cmp - pid`).succeeds()
	s.run(`mpirun -n 1 --output-proctable --report-state-on-timeout --timeout 2 sleep 999`).exits(124).
		says(`\(i, host, exe, pid\) = \(0, \S+, sleep, \d+\)(?s:.*)rank 0 on \S+ \(pid \d+\) is still running`)
	s.run(`mpirun --xterm 0 true`).exits(2).saysOnly("xterm -e")
}

// An ensemble's line may replace the command line's flags, and leaves the other hosts to the other lines.
func TestEnsembleLinesGetNoFalseWarnings(t *testing.T) {
	s := newSandbox(t)
	s.write("jobs", "--bind-to none -n 1 echo a\n-n 1 echo b\n")
	s.write("near", "#!/bin/sh\nexec sh -c \"$2\"\n")
	s.run(`mpirun --ssh ./near -hosts localhost:2,other --bind-to core --ensemble jobs`).
		succeeds().prints("a", "b")
}

func TestPlanWarnsOfHeldCores(t *testing.T) {
	s := newSandbox(t)
	holder := s.start(`mpirun --busy share --bind-to core sh -c 'echo up; exec sleep 999'`)
	holder.lines(1)
	s.run(`muster plan --busy share -n 1`).exits(0).shows("held").saysOnly("held by another job, so both would run slower")
	s.run(`muster plan --busy ignore -n 1`).succeeds()
	holder.signal(syscall.SIGTERM)
	holder.wait()
}

// TestEveryFlagOfOpenMPIIsKnown takes the flags, and how many values each has, from the real help.
func TestEveryFlagOfOpenMPIIsKnown(t *testing.T) {
	needCommand(t, "mpirun.openmpi", "openmpi-bin")
	values := map[string]int{}
	for _, group := range cmdline.Table() {
		for _, o := range group.Options {
			if o.Help == "" {
				t.Errorf("%s has no help, or no reason", o.Usage())
			}
			for _, name := range o.Names() {
				if _, twice := values[strings.TrimLeft(name, "-")]; twice {
					t.Errorf("%s is in the table twice", name)
				}
				values[strings.TrimLeft(name, "-")] = len(strings.Fields(o.Value))
			}
		}
	}
	flags := regexp.MustCompile(`(?m)^ {0,3}(-[-\w|]+)((?: <arg\d>)*)`).FindAllStringSubmatch(newSandbox(t).run("mpirun.openmpi --help all").stdout, -1)
	for _, flag := range flags {
		for name := range strings.SplitSeq(flag[1], "|") {
			name = strings.TrimLeft(name, "-")
			if n, known := values[name]; !known || n != strings.Count(flag[2], "<") && name != "h" && name != "help" {
				t.Errorf("%s%s: known %v, with %d values", name, flag[2], known, n)
			}
		}
	}
	if len(flags) < 80 {
		t.Errorf("found only %d flags", len(flags))
	}
}
