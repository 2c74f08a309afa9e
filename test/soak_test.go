package test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	soakLaunches = flag.Int("soak", 0, "launches for TestSoak; `make soak` sets it")
	soakSeed     = flag.Uint64("soak.seed", 1, "decides each launch's job, victim and moment")
)

// soakJob is a command for three ranks. One with no lines never ends by itself, so only failing can end it.
type soakJob struct {
	command, lines []string
	weight         int
	span           time.Duration // victims die within this time, which covers the start and a short job's end
}

func soakJobs(s *sandbox) []soakJob {
	const quick, slow = 300 * time.Millisecond, 2 * time.Second
	mpich := peer{name: "mpich4", compiler: "mpicc.mpich"}
	needCommand(s.T, mpich.compiler, "libmpich-dev")
	heat := strings.TrimSpace(s.run("heat -size 32 -steps 50").succeeds().stdout)
	jobs := []soakJob{
		{[]string{"sh", "-c", "sleep 0.05; echo $MUSTER_RANK"}, []string{"0", "1", "2"}, 25, quick},
		{[]string{"sh", "-c", "trap '' HUP; setsid sleep 999 & exec sleep 999"}, nil, 30, quick},
		{[]string{"hello"}, []string{"hello from 3 ranks: ok"}, 15, quick},
		{[]string{"heat", "-size", "32", "-steps", "50"}, []string{heat}, 15, quick},
		{[]string{"heat", "-size", "32", "-steps", "2000000000"}, nil, 11, quick},
	}
	for _, p := range []peer{debianMPI, mpich} {
		jobs = append(jobs, soakJob{[]string{p.compile(s, "hello")}, helloLines(3), 1, slow},
			soakJob{[]string{p.compile(s, "idle")}, nil, 1, slow})
	}
	var weighted []soakJob
	for _, job := range jobs {
		weighted = append(weighted, slices.Repeat([]soakJob{job}, job.weight)...)
	}
	return weighted
}

// childrenOf lists the children of all threads of the given processes.
func childrenOf(parents ...int) (pids []int) {
	for _, parent := range parents {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
		for _, path := range paths {
			list, _ := os.ReadFile(path)
			for _, field := range strings.Fields(string(list)) {
				pid, _ := strconv.Atoi(field)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// killChild kills one of the candidates, if its arguments and environment hold all these words.
// They tie it to the launch, and rule out the throwaway child with which Go probes for pidfds.
func killChild(candidates []int, choice int, words ...string) bool {
	if len(candidates) == 0 {
		return false
	}
	// The handle is taken before the check, so a reused pid cannot be hit.
	p, err := os.FindProcess(candidates[choice%len(candidates)])
	if err != nil {
		return false
	}
	defer func() { _ = p.Release() }()
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.Pid))
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.Pid))
	lacks := func(word string) bool {
		return !bytes.Contains(environ, []byte(word)) && !bytes.Contains(args, []byte(word))
	}
	return !slices.ContainsFunc(words, lacks) && p.Kill() == nil
}

// resume lets a launcher go on after a moment, and again until it ends: after SIGTSTP it takes a while to stop.
func resume(launcher *os.Process, ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(200 * time.Millisecond):
			_ = launcher.Signal(syscall.SIGCONT) // it may just have ended
		}
	}
}

// soakLaunch runs one job and returns who was killed, if anyone.
func soakLaunch(s *sandbox, jobs []soakJob, number int) (killed string, status int) {
	random := rand.New(rand.NewPCG(*soakSeed, uint64(number)))
	job := jobs[random.IntN(len(jobs))]
	victims := []string{"rank", "agent", "launcher"}
	if job.lines != nil {
		victims = append(victims, "nobody", "suspension")
	}
	victim, choice := victims[random.IntN(len(victims))], random.IntN(3)
	// The product favours the start, where most happens.
	moment := time.Duration(float64(job.span) * random.Float64() * random.Float64())
	binding := []string{"none", "core:overload-allowed"}[random.IntN(2)] // only a bound job claims cores

	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	// A directory for each launch tells which one left a file.
	tmp := filepath.Join(s.tmp, strconv.Itoa(number))
	if err := os.Mkdir(tmp, 0o700); err != nil {
		s.Error(err)
	}
	mark := "TMPDIR=" + tmp + "\x00"
	var stdout, stderr lockedBuffer
	args := append([]string{filepath.Join(binDir, "mpirun"), "-n", "3", "--bind-to", binding}, job.command...)
	if victim == "agent" || random.IntN(3) == 0 {
		args = append([]string{"bash", "-c", "exec " + apart + `"$@"`, "-"}, args...)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.dir, append(slices.Clip(s.env),
		"TMPDIR="+tmp), &stdout, &stderr, patience
	if err := cmd.Start(); err != nil {
		s.Error(err)
		return "nobody", -1
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status tells
		close(ended)
	}()

	kill := map[string]func() bool{
		"launcher": func() bool { return cmd.Process.Kill() == nil },
		"suspension": func() bool {
			signal := []syscall.Signal{syscall.SIGTSTP, syscall.SIGSTOP, syscall.SIGTTOU}[choice]
			if cmd.Process.Signal(signal) == nil {
				resume(cmd.Process, ended)
			}
			return true
		},
		"agent": func() bool { return killChild(childrenOf(cmd.Process.Pid), 0, mark, "\x00agent\x00") },
		"rank": func() bool {
			children := childrenOf(cmd.Process.Pid) // the ranks and a guard, or an agent
			if len(children) == 1 {
				if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", children[0])); strings.HasPrefix(string(args), "muster\x00agent\x00") {
					children = childrenOf(children[0]) // a rank's own children would pass for ranks
				}
			}
			choice++ // or it might pick the guard for ever
			return killChild(children, choice, mark, "MUSTER_RANK=")
		},
	}[victim]
	killed = "nobody"
	// A victim that is not born yet is waited for.
	for pause := moment; kill != nil; pause = time.Millisecond {
		select {
		case <-ended:
			kill = nil
		case <-time.After(pause):
			if kill() {
				killed, kill = victim, nil
			}
		}
	}
	<-ended

	status = cmd.ProcessState.ExitCode()
	r := result{s.T, fmt.Sprintf("launch %d, %s killed after %v: %q", number, killed, moment, cmd.Args),
		stdout.String(), stderr.String(), status}
	switch {
	case ctx.Err() != nil:
		r.fail("it hung")
	case status == 0 && job.lines == nil:
		r.fail("a job that cannot finish succeeded")
	case status == 0 || killed == "nobody" || killed == "suspension": // a victim may have finished its work already
		r.exits(0).prints(job.lines...)
	case killed != "launcher":
		r.says("(?m)^muster: ")
	}
	for deadline := time.Now().Add(patience); os.Remove(tmp) != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			files, _ := os.ReadDir(tmp)
			r.fail("files are left: %v", files)
			break
		}
	}
	return killed, status
}

func needSoak(t *testing.T) {
	if *soakLaunches == 0 {
		t.Skip("run by `make soak`")
	}
}

// TestSoakEnsemble kills an ensemble's launcher or agent, or ends it, and resumes it until every job has succeeded.
func TestSoakEnsemble(t *testing.T) {
	needSoak(t)
	s, random := ledgerSandbox(t), rand.New(rand.NewPCG(*soakSeed, 0))
	var lines []string
	for i := range *soakLaunches {
		program := []string{"hello", "true", "sh -c 'setsid sleep 999 >/dev/null 2>&1 &'",
			"sh -c '[ $(($$ % 4)) != 0 ]'"}[random.IntN(4)]
		lines = append(lines, fmt.Sprintf("-n %d -x CASE=%d %s", 1+random.IntN(3), i%50, program))
	}
	s.write("jobs", strings.Join(lines, "\n"))
	tries := 0
	for status := 1; status != 0; s.leavesNothing() {
		r := s.start("exec mpirun --ensemble jobs --joblog log --resume >/dev/null")
		launcher, fault := r.cmd.Process, random.IntN(3)
		timer := time.AfterFunc(time.Duration(random.Int64N(int64(time.Second))), func() {
			if fault == 2 {
				killChild(childrenOf(launcher.Pid), 0, s.mark, "\x00agent\x00")
			} else {
				_ = launcher.Signal([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[fault]) // it may have ended
			}
		})
		status, tries = r.wait().status, tries+1
		if timer.Stop(); tries > 100+*soakLaunches {
			t.Fatal("the ensemble gets no further")
		}
	}
	successes := make([]int, len(lines))
	for _, r := range s.joblog("log") {
		if r.Status == 0 {
			successes[r.Job-1]++
		}
	}
	if i := slices.IndexFunc(successes, func(n int) bool { return n != 1 }); i >= 0 {
		t.Errorf("job %d has succeeded %d times", i+1, successes[i])
	}
	t.Logf("%d jobs in %d tries", len(lines), tries)
}

// TestSoakSlowLinks sends muster, input and output over a slow link, and stops one end for longer than the host
// timeout.
func TestSoakSlowLinks(t *testing.T) {
	needSoak(t)
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	for range max(*soakLaunches/250, 1) {
		private := t.TempDir()
		rate, moment := 20+random.IntN(60), random.Float64()*2
		stop := []string{"kill -$1 $job", "kill -$1 $job $(pgrep -P $job)",
			"testbed on node2 kill -$1 -1"}[random.IntN(3)]
		newSandbox(t).run(inBed+fmt.Sprintf(
			`cp $(command -v muster) %[1]s; head -c 20000000 /dev/urandom >in; signal() { %[2]s; }
			for host in node1 node2
			do testbed on $host tc qdisc add dev eth0 root tbf rate %[3]dmbit burst 32k latency 100ms; done
			%[1]s/muster run --host-timeout 3 -H node2,node3 sh -c 'touch up; cat; until [ -e go ]
			do sleep 0.05; done' <in >out & job=$!
			until [ -e up ]; do sleep 0.05; done; sleep %.2[4]f; signal STOP; sleep 5; signal CONT; touch go
			wait $job && cmp in out && gone`, private, stop, rate, moment),
			bed(t, "with-hosts", "--local", private, "3")...).succeeds().prints()
	}
}

func TestSoak(t *testing.T) {
	needSoak(t)
	s := appSandbox(t, nil)
	s.env = append(s.env, "MUSTER_BUSY=share", "UCX_TLS=self,sm")
	jobs := soakJobs(s)
	segments, _ := filepath.Glob("/dev/shm/*")

	var mu sync.Mutex
	var launches sync.WaitGroup
	counts := map[string]int{}
	room := make(chan struct{}, 16)
	for number := range *soakLaunches {
		room <- struct{}{}
		launches.Go(func() {
			killed, status := soakLaunch(s, jobs, number)
			<-room
			mu.Lock()
			defer mu.Unlock()
			counts[fmt.Sprintf("%s killed, status %d", killed, status)]++
		})
	}
	launches.Wait()
	t.Logf("seed %d, %d launches:", *soakSeed, *soakLaunches)
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%5d %s", counts[outcome], outcome)
	}

	s.leavesNothing()
	s.run("grep -F @muster/$MUSTER_LEDGER/ /proc/net/unix").exits(1)
	after, _ := filepath.Glob("/dev/shm/*")
	if left := slices.DeleteFunc(after, func(path string) bool {
		return slices.Contains(segments,
			path)
	}); len(left) > 0 {
		t.Errorf("shared memory is left, unless another program made it: %v", left)
	}
}
