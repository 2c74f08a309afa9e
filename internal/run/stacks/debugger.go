package stacks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/proc"
)

const (
	// debuggerTime is how long a debugger may take for one rank, which leaves the other time to try.
	debuggerTime = 8 * time.Second
	maxFrames    = 256
	// corePath is where a debugger finds the core.
	corePath = "/proc/self/fd/3"
)

// debugger is a program that unwinds a core. It is asked only for addresses, so it reads little of each binary.
type debugger struct {
	name   string
	thread string // stands before a thread's number
	args   func(*capture) []string
}

// inOrder returns the debuggers, the quickest first.
func inOrder() []debugger {
	return []debugger{{"eu-stack", "TID ", euStackArgs}, {"gdb", "LWP ", gdbArgs}}
}

func euStackArgs(*capture) []string {
	return []string{"-q", "--debuginfo-path=/dev/null", "-n", strconv.Itoa(maxFrames), "--core", corePath}
}

func gdbArgs(c *capture) []string {
	args := []string{"-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debug-file-directory", "-iex", "set language c"}
	commands := []string{"set osabi GNU/Linux", "core-file " + corePath, "symbol-file", "set backtrace past-main", "set backtrace past-entry"}
	load := "symbol-file"
	for _, m := range c.modules {
		if m.path != "" {
			quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(m.path)
			commands, load = append(commands, fmt.Sprintf(`%s "%s" -o %#x`, load, quoted, m.bias)), "add-symbol-file"
		}
	}
	// The vDSO has been discarded too, and gdb reads it again only once there is a symbol-file.
	if i := slices.IndexFunc(c.modules, func(m *module) bool { return m.name == vdso }); i >= 0 {
		commands = append(commands, fmt.Sprintf("add-symbol-file-from-memory %#x", c.modules[i].start))
	}
	// gdb repeats a frame for each function inlined in it, and the stack pointer tells that from a recursion.
	commands = append(commands, fmt.Sprintf(`thread apply all -c frame apply %d -q printf "#%%lx %%#lx\n", $sp, $pc`, maxFrames))
	for _, command := range commands {
		args = append(args, "-ex", command)
	}
	return args
}

// debuggers runs those of a host, and tries none again that has hung.
type debuggers struct {
	patience time.Duration
	hung     sync.Map
}

var errNoDebugger = errors.New("neither eu-stack nor gdb is on the PATH there; install the package elfutils or gdb")

// unwind returns each thread's addresses, the innermost first. With an error they are empty.
func (d *debuggers) unwind(ctx context.Context, c *capture) (addresses [][]uint64, failure error) {
	addresses = make([][]uint64, len(c.threads))
	core, err := c.writeCore()
	if err != nil {
		return addresses, err
	}
	defer core.Close()
	for _, tool := range inOrder() {
		path := lookPath(tool.name, c.process.pid)
		if path == "" {
			continue
		}
		err := fmt.Errorf("%s did not finish within %v", path, d.patience)
		if _, hung := d.hung.Load(path); !hung {
			out, complaint, finished := d.run(ctx, path, tool.args(c), core)
			if !finished {
				d.hung.Store(path, true)
			} else if tool.parse(out, addresses) {
				return addresses, nil
			} else {
				err = fmt.Errorf("%s found no frames: %s", path, cmp.Or(complaint, "it printed nothing"))
			}
		}
		failure = cmp.Or(failure, err)
	}
	return addresses, cmp.Or(failure, errNoDebugger)
}

// lookPath also searches the rank's PATH, which has the user's modules where an agent's has not.
func lookPath(name string, pid int) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":" + proc.Environment(pid)("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); filepath.IsAbs(dir) && err == nil {
			return path
		}
	}
	return ""
}

// run returns a debugger's output, and the last line of its errors. Its status says nothing: it fails for any
// stack that ends oddly, and in an agent the reaper may take it.
func (d *debuggers) run(ctx context.Context, path string, args []string, core *os.File) (out, complaint string, finished bool) {
	ctx, cancel := context.WithTimeout(ctx, d.patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = &stdout, &stderr, []*os.File{core}, time.Second
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C") // a compute node may wait for a server for minutes
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return "", err.Error(), ctx.Err() == nil
	}
	_ = cmd.Wait()
	complaint = strings.TrimSpace(stderr.String())
	return stdout.String(), complaint[strings.LastIndexByte(complaint, '\n')+1:], ctx.Err() == nil
}

// parse reads lines such as "#3  0x00007f26", each under one that names its thread, and reports whether there are any.
func (d debugger) parse(out string, addresses [][]uint64) (found bool) {
	thread, last := 0, ""
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 2 && line[0] == '#' {
			address, err := strconv.ParseUint(fields[1], 0, 64)
			if err == nil && thread >= 1 && thread <= len(addresses) && line != last {
				addresses[thread-1], found, last = append(addresses[thread-1], address), true, line
			}
		} else if _, rest, ok := strings.Cut(line, d.thread); ok {
			_, _ = fmt.Sscanf(rest, "%d", &thread)
			last = ""
		}
	}
	return found
}
