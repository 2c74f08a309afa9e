package stacks

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/run/proc"
)

// subject is a running program.
type subject struct {
	*testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func installed(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s", name)
	}
	return path
}

// compile builds testdata/subject.c, under a name that a debugger's commands must quote.
func compile(t *testing.T, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), `a "subject"`)
	args := append([]string{"-g", "-pthread", "-o", path, "testdata/subject.c"}, flags...)
	if out, err := exec.Command(installed(t, "cc"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// start runs a program until its first line.
func start(t *testing.T, path string, args ...string) *subject {
	t.Helper()
	s := &subject{T: t, cmd: exec.Command(path, args...)}
	s.cmd.Env, s.cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	s.input, _ = s.cmd.StdinPipe()
	output, _ := s.cmd.StdoutPipe()
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-s.pid(), syscall.SIGKILL)
		_ = s.cmd.Wait()
	})
	s.output = bufio.NewReader(output)
	s.line()
	return s
}

func (s *subject) pid() int { return s.cmd.Process.Pid }

func (s *subject) line() string {
	s.Helper()
	line, err := s.output.ReadString('\n')
	if err != nil {
		s.Fatal(err)
	}
	return strings.TrimSpace(line)
}

// await waits until all threads of all the subject's processes are in one of some states.
func (s *subject) await(states string) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		var seen []byte
		for _, pid := range proc.Family(s.pid()) {
			for _, tid := range proc.Threads(pid) {
				stat, _ := proc.ReadStat(fmt.Sprintf("%d/task/%d", pid, tid))
				seen = append(seen, stat.State)
			}
		}
		if strings.Trim(string(seen), states) == "" {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("the states are %q, not %q", seen, states)
		}
	}
}

func (s *subject) sample() Sample { return Take(s.Context(), [][]int{proc.Family(s.pid())})[0] }

// brief words a sample as "blocked in pause: work; ...", and its failure.
func brief(s Sample) string {
	var threads []string
	for _, t := range s.Threads {
		text := fmt.Sprintf("%s in %s:", t.State, t.Call)
		for _, f := range t.Frames {
			text += " " + f.Function
		}
		threads = append(threads, text)
	}
	return strings.Join(threads, "; ") + s.Failure
}

func (s *subject) shows(pattern string) {
	s.Helper()
	if got := brief(s.sample()); !regexp.MustCompile(pattern).MatchString(got) {
		s.Errorf("got %q, want %q", got, pattern)
	}
}

// onlyOnPath leaves only some programs on the PATH, given as names and paths.
func onlyOnPath(t *testing.T, programs ...string) {
	dir := t.TempDir()
	for pair := range slices.Chunk(programs, 2) {
		if err := os.Symlink(pair[1], filepath.Join(dir, pair[0])); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
}

func script(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

const descended = `^blocked in \S+: descend descend descend main; blocked in pause: work$`

func TestEitherDebuggerUnwinds(t *testing.T) {
	movable, fixed := compile(t), compile(t, "-no-pie")
	for _, name := range []string{"eu-stack", "gdb"} {
		t.Run(name, func(t *testing.T) {
			onlyOnPath(t, name, installed(t, name))
			wrapped := start(t, "/bin/sh", "-c", `"$0"; true`, movable)
			wrapped.await("S")
			wrapped.shows(descended)

			// It is still unwound when it has been rebuilt.
			copied := filepath.Join(t.TempDir(), "copy")
			if err := os.Link(fixed, copied); err != nil {
				t.Fatal(err)
			}
			s := start(t, copied)
			if err := os.Rename(script(t, ""), copied); err != nil {
				t.Fatal(err)
			}
			s.await("S")
			s.shows(descended)

			start(t, movable, "signals").shows(`^computing in \S*: (ready )?count_signals main$`) // mostly in the vDSO
		})
	}
}

func TestAStoppedProcessStaysStopped(t *testing.T) {
	installed(t, "gdb")
	s := start(t, compile(t))
	s.await("S")
	_ = s.cmd.Process.Signal(syscall.SIGSTOP)
	s.await("T")
	s.shows(descended)
	s.await("T")
	_ = s.cmd.Process.Signal(syscall.SIGCONT)
	s.await("S")
}

func TestNoSignalIsLostOrAdded(t *testing.T) {
	const signals, first = 3000, syscall.Signal(34)
	s := start(t, compile(t), "signals")
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for i := range signals {
			for s.cmd.Process.Signal(first) != nil { // the queue is full
			}
			if i%20 == 0 {
				time.Sleep(100 * time.Microsecond)
			}
		}
	}()
	for holding := true; holding; {
		if err := whileHeld(s.pid(), func([]*tracee) {}); err != nil {
			t.Fatal(err)
		}
		select {
		case <-sent:
			holding = false
		default:
		}
	}
	_ = s.cmd.Process.Signal(first + 1)
	if got := s.line(); got != strconv.Itoa(signals) {
		t.Errorf("it has counted %s of %d signals", got, signals)
	}
}

func TestAThreadThatCannotStopIsShownAndLetGo(t *testing.T) {
	installed(t, "gdb")
	s := start(t, compile(t, "-O1", "-fno-inline"), "vfork")
	s.await("DS")
	if got := brief(Take(t.Context(), [][]int{{s.pid()}})[0]); !strings.HasPrefix(got, "blocked in vfork:") {
		t.Errorf("got %q", got)
	}
	s.input.Close()
	if got := s.line(); got != "over" {
		t.Errorf("it has printed %q", got)
	}
}

func TestAParentHearsOfAProcessKilledWhileHeld(t *testing.T) {
	s := start(t, "/bin/sh", "-c", `"$0"; echo $?`, compile(t))
	pid := proc.Family(s.pid())[1]
	if err := whileHeld(pid, func([]*tracee) { _ = syscall.Kill(pid, syscall.SIGKILL) }); err != nil {
		t.Fatal(err)
	}
	if got := s.line(); got != "137" {
		t.Errorf("its status is %s", got)
	}
}

func TestAnotherTracerIsNamed(t *testing.T) {
	s := start(t, installed(t, "gdb"), "-nx", "-batch-silent", "-ex", "run", compile(t))
	s.shows(`^gdb is attached to it`)
}

func TestDebuggersThatAreMissingFailOrHang(t *testing.T) {
	gdb, sleep := installed(t, "gdb"), installed(t, "sleep")
	s := start(t, compile(t))
	s.await("S")
	files := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	before := files()

	onlyOnPath(t)
	s.shows(`^neither eu-stack nor gdb .* install the package elfutils or gdb$`)
	broken := script(t, "echo out of order >&2; exit 1")
	onlyOnPath(t, "gdb", broken)
	s.shows(`^\S+/gdb found no frames: out of order$`)
	onlyOnPath(t, "eu-stack", broken, "gdb", gdb)
	s.shows(descended)

	tries := filepath.Join(t.TempDir(), "tries")
	onlyOnPath(t, "gdb", script(t, sleep+" 999 & echo $! >>"+tries+"; wait"))
	taker := &taker{debuggers: debuggers{patience: time.Second}}
	for range 2 {
		if got := brief(taker.sample(t.Context(), []int{s.pid()})); !strings.HasSuffix(got, "/gdb did not finish within 1s") {
			t.Errorf("got %q", got)
		}
	}
	s.await("S")
	text, _ := os.ReadFile(tries)
	if pids := strings.Fields(string(text)); len(pids) > 1 {
		t.Errorf("a debugger that had hung was run again")
	} else if len(pids) == 1 {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			if stat, err := proc.ReadStat(pids[0]); err != nil || stat.State == 'Z' {
				break
			} else if time.Now().After(deadline) {
				t.Fatal("the debugger's child is left")
			}
		}
	}
	if after := files(); after != before {
		t.Errorf("%d files are open, and were %d", after, before)
	}
}

// TestPythonsLines runs python3, and any interpreters that MUSTER_PYTHONS lists. It needs no debugger.
func TestPythonsLines(t *testing.T) {
	source := script(t, `import sys, threading, time
def 待つ():
    print("ready", flush=True)
    time.sleep(
        999)
`+strings.Repeat("x = 1\n", 100)+strings.Repeat("\n", 100)+`def numbers():
    worker = threading.Thread(target=待つ)
    worker.start()
    yield sys.stdin.read()
for _ in range(1):
    sum(numbers())`)
	pythons := append(filepath.SplitList(os.Getenv("MUSTER_PYTHONS")), "/usr/bin/python3")
	onlyOnPath(t)
	for _, python := range pythons {
		if exec.Command(python, "-c", "import sys; assert (3, 11) <= sys.version_info < (3, 15)").Run() != nil {
			t.Skipf("needs %s, of a version from 3.11 to 3.14", python)
		}
		s := start(t, python, source)
		var got string
		const want = "numbers:210 <module>:212 | 待つ:5 | "
		for deadline := time.Now().Add(20 * time.Second); got != want && time.Now().Before(deadline); {
			got = ""
			for _, thread := range s.sample().Threads {
				for _, f := range thread.Frames {
					if f.File == source {
						got += fmt.Sprintf("%s:%d ", f.Function, f.Line)
					}
				}
				got += "| "
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", python, got, want)
		}
	}
}
