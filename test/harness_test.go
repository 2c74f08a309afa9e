// Package test runs the muster binary as a user would, against real MPIs,
// sshd and schedulers where they are installed.
package test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It only turns a hang into a failure; no test asserts on speed.
const patience = time.Minute

// binDir holds muster, mpirun, heat and whatever else the tests build.
var binDir string

// underRace says that the tests were built with -race, and so muster is too.
var underRace = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "muster-test"); err == nil {
		err = buildBinaries()
	}
	status := 1
	if err != nil {
		fmt.Println(err)
	} else {
		status = max(m.Run(), reportRaces())
	}
	_ = os.RemoveAll(binDir)
	os.Exit(status)
}

func buildBinaries() error {
	build := exec.Command("go", "build", "-o", binDir, "../cmd/muster", "../examples/...", "./testdata/hang")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	if underRace {
		if out, err := exec.Command("go", "build", "-race", "-o", binDir,
			"../cmd/muster").CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		// Reports go to files, since an agent's standard error may reach nobody.
		if err := os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(binDir, "race")); err != nil {
			return err
		}
	}
	for _, name := range []string{"mpirun", "mpiexec"} {
		if err := os.Symlink("muster", filepath.Join(binDir, name)); err != nil {
			return err
		}
	}
	return os.Chmod(binDir, 0o755) // some tests run as another user
}

// reportRaces prints what the race detector has found in muster's processes, and returns the status for that.
func reportRaces() int {
	reports, _ := filepath.Glob(filepath.Join(binDir, "race.*"))
	for _, path := range reports {
		text, _ := os.ReadFile(path)
		fmt.Printf("%s\n", text)
	}
	return min(len(reports), 1)
}

// need skips a test whose peer is missing. CI installs Debian's packages, so there it fails.
func need(t *testing.T, present bool, what string) {
	t.Helper()
	if !present && os.Getenv("CI") != "" {
		t.Fatalf("needs %s", what)
	} else if !present {
		t.Skipf("needs %s", what)
	}
}

func needCommand(t *testing.T, name, debianPackage string) {
	t.Helper()
	_, err := exec.LookPath(name)
	need(t, err == nil, name+", from Debian's "+debianPackage)
}

// sandbox is a directory, a temporary directory and a ledger of one test's own.
type sandbox struct {
	*testing.T
	dir, tmp, mark string
	env            []string
	// judged keeps the line on wasted time in standard error. Any job may get it, when other tests take its CPUs.
	judged bool
}

func newSandbox(t *testing.T) *sandbox {
	s := &sandbox{T: t, dir: t.TempDir(), tmp: t.TempDir(), mark: "MUSTER_LEDGER=test-" + rand.Text()}
	s.env = slices.DeleteFunc(os.Environ(),
		regexp.MustCompile(`^(OMP|OMPI|PRTE|MUSTER|SLURM|PBS|LSB|FLUX|MPIEXEC|GOMAXPROCS)[_=]`).MatchString)
	s.env = append(s.env, "PATH="+binDir+":"+os.Getenv("PATH"), "TMPDIR="+s.tmp, s.mark, "MUSTER_BUSY=ignore",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"MUSTER_CACHE="+libraryCache())
	return s
}

func (s *sandbox) write(name, text string) {
	s.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o755); err != nil {
		s.Fatal(err)
	}
}

// lockedBuffer collects standard error while a test reads it.
type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// running is a shell command that has been started.
type running struct {
	*sandbox
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr lockedBuffer
}

// start runs a bash script, in which a last simple command replaces the shell.
func (s *sandbox) start(script string, wrapper ...string) *running {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience*time.Duration(1+4*min(len(wrapper), 1)))
	s.Cleanup(cancel)
	args := append(wrapper, "bash", "-o", "pipefail", "-c", script)
	r := &running{sandbox: s, cmd: exec.CommandContext(ctx, args[0], args[1:]...)}
	r.cmd.Dir, r.cmd.Env, r.cmd.Stderr, r.cmd.WaitDelay = s.dir, s.env, &r.stderr, 10*time.Second
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.cmd.Cancel = func() error {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			showStacks(script)
		}
		return syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL)
	}
	stdout, err := r.cmd.StdoutPipe()
	if err == nil {
		r.stdin, err = r.cmd.StdinPipe()
	}
	if err == nil {
		err = r.cmd.Start()
	}
	if err != nil {
		s.Fatal(err)
	}
	r.stdout = bufio.NewReader(stdout)
	return r
}

// showStacks prints those of all jobs when a script has run out of time, since a rare hang may never come again.
func showStacks(script string) {
	stacks, _ := exec.Command("timeout", "20", filepath.Join(binDir, "muster"), "ps", "--stacks").CombinedOutput()
	fmt.Printf("out of time: %s\n%s\n", script, stacks)
}

// lines waits for so many lines of output.
func (r *running) lines(n int) (lines []string) {
	r.Helper()
	for range n {
		line, err := r.stdout.ReadString('\n')
		if err != nil {
			r.Fatalf("after %q: %v\n%s", lines, err, r.stderr.String())
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func (r *running) signal(signal syscall.Signal) {
	r.Helper()
	if err := r.cmd.Process.Signal(signal); err != nil {
		r.Fatal(err)
	}
}

type result struct {
	*testing.T
	script, stdout, stderr string
	status                 int
}

func (r *running) wait() result {
	r.stdin.Close()
	rest, _ := io.ReadAll(r.stdout)
	_ = r.cmd.Wait() // the status tells
	stderr := r.stderr.String()
	if !r.judged {
		stderr = lostCPUs.ReplaceAllString(stderr, "")
	}
	return result{r.T, r.cmd.Args[len(r.cmd.Args)-1], string(rest), stderr, r.cmd.ProcessState.ExitCode()}
}

var lostCPUs = regexp.MustCompile(`(?m)^muster: .*time was wasted: .*\n|^  .*: starved of CPU.*\n`)

func (s *sandbox) run(script string, wrapper ...string) result {
	s.Helper()
	return s.start(script, wrapper...).wait()
}

func (r result) fail(format string, args ...any) {
	r.Helper()
	r.Errorf("%s\n%s\nstatus %d\nstdout:\n%.3000s\nstderr:\n%.3000s", fmt.Sprintf(format, args...), r.script, r.status,
		r.stdout, r.stderr)
}

func (r result) exits(status int) result {
	if r.Helper(); r.status != status {
		r.fail("want status %d", status)
	}
	return r
}

// prints checks the lines of standard output, in any order.
func (r result) prints(lines ...string) result {
	got := strings.FieldsFunc(r.stdout, func(c rune) bool { return c == '\n' })
	if r.Helper(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines))) {
		r.fail("want the lines %q", lines)
	}
	return r
}

func (r result) shows(pattern string) result {
	if r.Helper(); !regexp.MustCompile("(?m)" + pattern).MatchString(r.stdout) {
		r.fail("want %q on standard output", pattern)
	}
	return r
}

// says checks standard error against a pattern.
func (r result) says(pattern string) result {
	if r.Helper(); !regexp.MustCompile(pattern).MatchString(r.stderr) {
		r.fail("want %q on standard error", pattern)
	}
	return r
}

// saysOnly checks that standard error is one line.
func (r result) saysOnly(pattern string) result {
	r.Helper()
	return r.says(`^muster: .*` + pattern + `.*\n$`)
}

func (r result) succeeds() result {
	r.Helper()
	return r.exits(0).says("^$")
}

func (s *sandbox) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still not so: %s", what)
		}
	}
}

// processes lists those that this sandbox started and that still live.
func (s *sandbox) processes() (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environ, _ := os.ReadFile(path); bytes.Contains(environ, []byte(s.mark)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *sandbox) leavesNothing() {
	s.Helper()
	s.eventually("no process is left", func() bool { return len(s.processes()) == 0 })
	if files, _ := os.ReadDir(s.tmp); len(files) > 0 {
		s.Errorf("files are left: %v", files)
	}
}

// needTwoCores skips a test whose jobs must fit side by side.
func (s *sandbox) needTwoCores() {
	s.Helper()
	if !strings.Contains(s.run("muster plan --json").stdout, `"rank": 1,`) {
		s.Skip("needs two cores")
	}
}

// inTerminal starts a script on a terminal of its own, which the test types into.
func (s *sandbox) inTerminal(script string, wrapper ...string) *running {
	s.Helper()
	needCommand(s.T, "script", "bsdutils")
	s.write("session", "#!/bin/bash\n"+script+"\n")
	return s.start("SHELL=/bin/bash script -qec ./session /dev/null", wrapper...)
}

func (r *running) types(text string) {
	r.Helper()
	if _, err := io.WriteString(r.stdin, text); err != nil {
		r.Fatal(err)
	}
}

// until reads the output up to and including some text.
func (r *running) until(text string) {
	r.Helper()
	for seen := []byte{}; !bytes.HasSuffix(seen, []byte(text)); {
		c, err := r.stdout.ReadByte()
		if err != nil {
			r.Fatalf("no %q in %q: %v\n%s", text, seen, err, r.stderr.String())
		}
		seen = append(seen, c)
	}
}
