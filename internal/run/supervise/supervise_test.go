package supervise

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// bench drives a run with a clock of its own. Its agents answer Prepare, Start, Task and Finish at once; the
// rest is the test's.
type bench struct {
	*testing.T
	run     *Run
	now     time.Time
	log     []string // the actions that tests look for, in words
	records []RecordTask
	specs   map[[2]int]*link.Job // by job and host
	mute    map[int]bool         // hosts that answer nothing
}

func start(t *testing.T, line string, changes ...func(*Config)) *bench {
	t.Helper()
	system := alloc.System{Getenv: func(string) string { return "" }, Hostname: "login"}
	job, err := plan.Read(nil, strings.Fields(line), cmdline.Context{}, system.Resolve)
	if err != nil {
		t.Fatal(err)
	}
	machine, _ := topo.Synthetic("core:4")
	n := len(job.Allocation.Hosts)
	b := &bench{T: t, now: time.Unix(1, 0), specs: map[[2]int]*link.Job{}, mute: map[int]bool{}}
	c := Config{
		Job: job, Machines: slices.Repeat([]plan.Machine{{Topology: machine}}, n), Networks: make([]link.Network, n),
		Images: make([]*link.Image, len(job.Programs)), Family: "test", SharedInput: -1,
	}
	if limit := job.Launch.Timeout; limit > 0 {
		c.Limit = Limit{limit, b.now.Add(limit)}
	}
	if c.Plan, err = job.Place(c.Machines); err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		change(&c)
	}
	var actions []Action
	if b.run, actions, err = Begin(b.now, c); err != nil {
		t.Fatal(err)
	}
	b.do(actions)
	return b
}

func (b *bench) note(format string, args ...any) { b.log = append(b.log, fmt.Sprintf(format, args...)) }

func (b *bench) do(actions []Action) {
	var answers []Event
	for _, action := range actions {
		switch a := action.(type) {
		case Send:
			if report, ok := b.obey(a.Host, a.Order); ok && !b.mute[a.Host] {
				answers = append(answers, Reported{a.Host, report})
			}
		case RecordTask:
			b.records = append(b.records, a)
		case Drain:
			answers = append(answers, Drained{})
		}
	}
	for _, e := range answers {
		b.event(e)
	}
}

func (b *bench) obey(host int, o link.Order) (link.Report, bool) {
	name, report := b.run.hostName(host), link.Report{Job: o.Job}
	started := func(ranks ...link.Rank) {
		report.Started = &link.Starts{}
		for _, r := range ranks {
			b.note("%s starts %d.%d", name, o.Job, r.Rank)
			report.Started.Ranks = append(report.Started.Ranks, link.Started{Rank: r.Rank, PID: 100 + r.Rank})
		}
	}
	switch {
	case o.Prepare != nil:
		b.specs[[2]int{o.Job, host}], report.Prepared = o.Prepare, true
	case o.Start:
		started(b.specs[[2]int{o.Job, host}].Ranks...)
	case o.Task != nil:
		started(*o.Task)
	case o.Finish != nil:
		b.note("%s finishes", name)
		report.Done = true
	case o.Signal != 0:
		b.note("%s signals %d", name, o.Signal)
	case o.End != 0:
		b.note("%s ends %d", name, o.End)
	case o.Interrupt:
		b.note("%s interrupts", name)
	case o.Spawned != nil:
		b.note("spawned %q, refused %t", o.Spawned.Name, o.Spawned.Refusal != "")
	}
	return report, report.Prepared || report.Done || report.Started != nil
}

func (b *bench) event(e Event) { b.do(b.run.Handle(b.now, e)) }

func (b *bench) report(host int, r link.Report) {
	r.Job = max(r.Job, 1)
	b.event(Reported{host, r})
}

func (b *bench) exit(host int, e link.Exit) { b.report(host, link.Report{Exit: &e}) }

func (b *bench) pass(d time.Duration) {
	end := b.now.Add(d)
	for wake := b.run.Wake(); !wake.IsZero() && !wake.After(end) && !b.run.Over(); wake = b.run.Wake() {
		b.now = wake
		b.event(Woken{})
	}
	b.now = end
}

// expect checks all that has been done since it was last called.
func (b *bench) expect(want ...string) {
	if b.Helper(); !slices.Equal(b.log, want) {
		b.Errorf("done: %q\nwant: %q", b.log, want)
	}
	b.log = nil
}

func (b *bench) endsWith(status int, message string) {
	b.Helper()
	if o := b.run.Outcome(); !b.run.Over() || o.Status != status || !strings.Contains(o.Message, message) ||
		message == "" && o.Message != "" {
		b.Errorf("over %t with %d %q, want %d %q", b.run.Over(), o.Status, o.Message, status, message)
	}
}

func twoHosts(t *testing.T, flags string, changes ...func(*Config)) *bench {
	b := start(t, flags+" -H a,b app", changes...)
	b.expect("a starts 1.0", "b starts 1.1")
	return b
}

func inBatch(c *Config) { c.Batch = true }

func TestAJobRunsToItsEnd(t *testing.T) {
	b := twoHosts(t, "")
	b.exit(1, link.Exit{Rank: 1})
	b.pass(1000 * time.Hour)
	b.expect()
	b.exit(0, link.Exit{})
	b.expect("a finishes", "b finishes")
	b.endsWith(0, "")
}

func TestNoRankStartsUnlessAllCan(t *testing.T) {
	config := start(t, "-H a,b app").run.Config
	b := &bench{T: t, specs: map[[2]int]*link.Job{}, mute: map[int]bool{1: true}}
	var actions []Action
	b.run, actions, _ = Begin(b.now, config)
	b.do(actions)
	b.expect()
	b.mute[1] = false
	b.report(1, link.Report{Failure: &link.Failure{Status: 127, Message: "no app"}})
	b.expect("a ends 15", "b ends 15", "a finishes", "b finishes")
	b.endsWith(127, "on b: no app")
}

func TestTheGracePeriodHolds(t *testing.T) {
	b := twoHosts(t, "--grace 30")
	b.exit(1, link.Exit{Rank: 1, Code: 3})
	b.pass(30*time.Second - 1)
	b.expect("a ends 15", "b ends 15")
	b.pass(1)
	b.expect("a finishes", "b finishes")
	b.endsWith(3, "rank 1 on b")
}

func TestTheFirstCauseIsBlamed(t *testing.T) {
	abort := Reported{0, link.Report{Job: 1, Abort: &link.Abort{Code: 1}}}
	failure := Reported{0, link.Report{Job: 1, Exit: &link.Exit{Code: 4}}}
	lost := func(ago time.Duration) func(*bench) {
		return func(b *bench) { b.event(Lost{1, errors.New("lost b"), b.now.Add(-ago)}) }
	}
	crash := func(b *bench) { b.exit(1, link.Exit{Rank: 1, Signal: syscall.SIGSEGV}) }
	for name, c := range map[string]struct {
		first   Event
		after   time.Duration
		then    func(*bench)
		status  int
		message string
	}{
		"a rank aborts while a host is silent":  {abort, 8 * time.Second, lost(20 * time.Second), 125, "lost b"},
		"a rank exits while a host is silent":   {failure, 8 * time.Second, lost(20 * time.Second), 125, "lost b"},
		"a rank notices a killed agent first":   {failure, time.Millisecond, lost(0), 125, "lost b"},
		"a host is lost well after the failure": {failure, 22 * time.Second, lost(20 * time.Second), 4, "rank 0"},
		"the user ends a job with a dead host": {Signalled{Signal: syscall.SIGTERM}, time.Second,
			lost(20 * time.Second), 143, "SIGTERM"},
		"a rank notices another's crash first": {abort, time.Millisecond, crash, 139, "rank 1"},
		"a rank crashes on its way out":        {abort, 2 * time.Second, crash, 1, "rank 0"},
	} {
		t.Run(name, func(t *testing.T) {
			b := twoHosts(t, "--grace 60")
			b.event(c.first)
			b.pass(c.after)
			c.then(b)
			b.pass(time.Hour)
			b.endsWith(c.status, c.message)
		})
	}
}

func TestOneSignalIsPassedOnOnce(t *testing.T) {
	b := twoHosts(t, "", inBatch)
	for _, relayed := range []bool{false, true, true, true} {
		b.event(Signalled{syscall.SIGUSR1, relayed})
		b.pass(300 * time.Millisecond)
	}
	b.pass(time.Second)
	b.expect("a signals 10", "b signals 10")
	// One that keeps coming is not held back for ever.
	for range 20 {
		b.event(Signalled{Signal: syscall.SIGUSR2})
		b.pass(100 * time.Millisecond)
	}
	b.expect("a signals 12", "b signals 12")
}

func TestAWarningIsNotOvertakenByTheEnd(t *testing.T) {
	b := twoHosts(t, "")
	b.event(Signalled{Signal: syscall.SIGUSR1})
	b.event(Signalled{Signal: syscall.SIGTERM})
	b.expect("a signals 10", "b signals 10", "a ends 15", "b ends 15")
}

func TestASchedulersEndLeavesTheWholeGracePeriod(t *testing.T) {
	b := twoHosts(t, "--grace 10", inBatch)
	b.event(Signalled{syscall.SIGTERM, true})
	b.exit(1, link.Exit{Rank: 1})
	b.pass(batchSettle + 10*time.Second - 1)
	b.expect("a ends 15", "b ends 15")
	b.pass(1)
	b.endsWith(143, "SIGTERM")
}

func TestCtrlC(t *testing.T) {
	b := twoHosts(t, "", func(c *Config) { c.Keyboard = true })
	for _, debugger := range []bool{true, true, false} {
		b.pass(time.Second)
		b.event(Signalled{Signal: syscall.SIGINT})
		b.event(Signalled{Signal: syscall.SIGINT}) // as timeout(1) echoes it
		b.expect("a interrupts")
		b.report(0, link.Report{Interrupted: &link.Interrupted{Debugger: debugger}})
	}
	b.expect("a ends 2", "b ends 2")
	b.pass(time.Second)
	b.event(Signalled{Signal: syscall.SIGINT})
	b.endsWith(130, "SIGINT")
}

func TestAStoppedReaderDoesNotOutlastTheTimeLimit(t *testing.T) {
	b := twoHosts(t, "--timeout 5")
	b.mute[0] = true
	b.pass(time.Minute)
	b.endsWith(124, "time limit of 5s")
}

func TestNorDoesItOutlastRepeatedCtrlC(t *testing.T) {
	b := twoHosts(t, "--grace 1h")
	b.mute[0] = true
	for range 6 {
		b.event(Signalled{Signal: syscall.SIGINT})
		b.pass(time.Second)
	}
	b.endsWith(130, "SIGINT")
}

func (b *bench) spawn(ranks int) {
	programs := []wireup.SpawnProgram{{Args: []string{"child"}, Ranks: ranks}}
	b.report(0, link.Report{Spawn: &link.Spawn{Spawn: wireup.Spawn{Programs: programs}}})
}

func (b *bench) childExits(job, rank int) {
	b.report(0, link.Report{Job: job, Exit: &link.Exit{Rank: rank, Joined: true, Finalized: true}})
}

func TestASpawnWaitsForTheSlotsOfAnEarlierOne(t *testing.T) {
	b := start(t, "-H a:3 -n 1 app")
	b.spawn(2)
	b.expect("a starts 1.0", "a starts 2.0", "a starts 2.1", `spawned "test@2", refused false`)
	b.spawn(3)
	b.expect(`spawned "", refused true`) // no wait could help
	b.spawn(2)
	b.pass(time.Second)
	b.childExits(2, 0)
	b.expect()
	b.childExits(2, 1)
	b.expect("a starts 3.0", "a starts 3.1", `spawned "test@3", refused false`)
	b.spawn(1)
	b.pass(slotPatience)
	b.expect(`spawned "", refused true`)
}

func TestASpawnedProgramThatIsNoMPIProgramEndsTheWait(t *testing.T) {
	b := start(t, "-H a:2 -n 1 app")
	b.spawn(1)
	b.report(0, link.Report{Job: 2, Exit: &link.Exit{}})
	b.pass(time.Minute)
	b.endsWith(1, "rank 0 of spawned job 2 on a (pid 0) exited without calling MPI_Init")
}

func TestTasksThatHaveSucceededAreSkipped(t *testing.T) {
	b := start(t, "--staged --enable-recovery -H a:2 -n 6 app", func(c *Config) {
		c.Succeeded = func(task int, _ []string) bool { return task == 0 || task == 3 || task == 5 }
	})
	b.expect("a starts 1.1", "a starts 1.2")
	b.pass(time.Second)
	b.exit(0, link.Exit{Rank: 2, Code: 7})
	b.expect("a starts 1.4")
	b.exit(0, link.Exit{Rank: 4})
	b.exit(0, link.Exit{Rank: 1, Code: 8})
	b.endsWith(7, "2 failed in all: ranks 1-2")
	var got []string
	for _, r := range b.records {
		got = append(got, fmt.Sprint(r.Task, r.Status, r.End.Sub(r.Start)))
	}
	if want := []string{"2 7 1s", "4 0 0s", "1 8 1s"}; !slices.Equal(got, want) {
		t.Errorf("recorded %q, want %q", got, want)
	}
}

func TestATaskThatIsToldToEndHasNotSucceeded(t *testing.T) {
	b := start(t, "--staged -H a -n 2 app")
	b.event(Signalled{Signal: syscall.SIGTERM})
	b.exit(0, link.Exit{Asked: true})
	b.endsWith(143, "the tasks from 1 on, of 2, never started")
	if len(b.records) != 1 || b.records[0].Status != 143 {
		t.Errorf("recorded %+v", b.records)
	}
}

func TestJAXIsSentToRankZerosAddressOnTheCommonNetwork(t *testing.T) {
	network := func(management, cluster string) link.Network {
		return link.Network{Interfaces: map[string][]string{"bmc": {management}, "docker0": {"172.17.0.1"},
			"eth": {cluster}}}
	}
	b := twoHosts(t, "", func(c *Config) {
		c.Networks = []link.Network{network("192.168.1.1", "10.0.0.1"), network("192.168.9.1", "10.0.0.2")}
	})
	for host := range 2 {
		if env := strings.Join(b.specs[[2]int{1, host}].Settings, " "); !strings.Contains(env, ".0;tcp://10.0.0.1:") {
			t.Errorf("host %d gets %s", host, env)
		}
	}
}

func TestTheLibraryGetsItsSettingsFromAParameterFile(t *testing.T) {
	b := start(t, "-H a app", func(c *Config) {
		c.Job.Context.FabricSettings = fabrics.Settings()
		for _, name := range []string{"mpi_initial_errhandler", "mtl_ofi_provider_include", "coll_han_priority"} {
			c.Job.Settings = append(c.Job.Settings, cmdline.Setting{Name: name, Value: "x", Origin: cmdline.FromFile})
		}
	})
	got := slices.DeleteFunc(b.specs[[2]int{1, 0}].Settings, func(s string) bool { return !strings.HasSuffix(s, "=x") })
	if want := []string{"MUSTER_MCA_mpi_initial_errhandler=x", "MUSTER_MCA_mtl_ofi_provider_include=x"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAHostIsAskedThroughAJobThatItHas(t *testing.T) {
	b := start(t, "-H a,b --timeout 5 -n 1 app")
	b.mute[1] = true
	b.spawn(1)
	b.report(1, link.Report{Job: 2, Failure: &link.Failure{Status: link.StatusNotFound}})
	b.mute[1] = false
	b.spawn(1)
	b.expect("a starts 1.0", `spawned "", refused true`, "b starts 3.0", `spawned "test@3", refused false`)
	asked := map[int]int{}
	for _, action := range b.run.Handle(b.run.Limit.End, Woken{}) {
		if send, ok := action.(Send); ok && send.Inspect != nil {
			asked[send.Host] = send.Job
		}
	}
	if want := map[int]int{0: 1, 1: 3}; !maps.Equal(asked, want) {
		t.Errorf("the hosts were asked through the jobs %v, want %v", asked, want)
	}
}

func TestOutputFromARankThatTheJobLacksGetsAWarning(t *testing.T) {
	for flags, want := range map[string]bool{"-n 2": true, "-n 3": false, "-n 9 --staged": false} {
		_, actions, err := Begin(time.Time{}, start(t, flags+" -output-from 2 -H a:3 app").run.Config)
		warning := Warn{"-output-from 2 drops all of the job's output: it has only ranks 0 to 1"}
		if warned := slices.ContainsFunc(actions, func(a Action) bool { return a == warning }); err != nil || warned != want {
			t.Errorf("%s: warned %t, %v", flags, warned, err)
		}
	}
}
