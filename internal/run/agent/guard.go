package agent

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Guard cleans up if an agent is killed that has no process of muster's above it. It is a shell, which starts in a fifth
// of Go's time. It waits for a line from the agent. If the pipe ends without one, it becomes muster again.
type Guard struct {
	pid  int
	pipe *os.File
}

const guardScript = `read _ || exec /proc/self/fd/3 "$@"`

// StartGuard has this process and its future descendants guarded. If it fails, it has changed nothing.
func StartGuard(scratch Scratch) (*Guard, error) {
	mark, err := proc.NewMark()
	if err != nil {
		return nil, err
	}
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0) // its name may be another file's by then
	if err != nil {
		return nil, err
	}
	defer self.Close()
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	args := append([]string{"sh", "-c", guardScript, "muster-guard"}, sweepArgs(mark, scratch)...)
	// It gets no variables, since TMOUT would end the wait. In a group of its own, it outlives a signal to ours.
	g := &Guard{pipe: ours}
	g.pid, err = syscall.ForkExec("/bin/sh", args, &syscall.ProcAttr{
		Files: []uintptr{theirs.Fd(), 2, 2, self.Fd()}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		ours.Close()
		return nil, err
	} else if err := mark.Wear(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// AppointParent makes a guard of the shell that has started this process, which saves starting another. It tells that
// shell the arguments with which to run muster if the agent fails. After an error it has told nothing.
func AppointParent(scratch Scratch, parent io.Writer) error {
	mark, err := proc.NewMark()
	if err != nil {
		return err
	} else if err := syscall.Setpgid(0, 0); err != nil { // so that one of the two outlives a signal to a group
		return err
	} else if err := mark.Wear(); err != nil {
		return err
	}
	_, err = io.WriteString(parent, words.Shell(sweepArgs(mark, scratch)...))
	return err
}

// sweepArgs has muster call Sweep.
func sweepArgs(mark proc.Mark, scratch Scratch) []string {
	args := []string{"agent", "--sweep", fmt.Sprint(mark), "--since", fmt.Sprint(scratch.since.UnixNano())}
	return append(args, scratch.places()...)
}

// pids lists its process. A nil Guard has none.
func (g *Guard) pids() []int {
	if g == nil {
		return nil
	}
	return []int{g.pid}
}

// dismiss tells it that nothing is left to clean up.
func (g *Guard) dismiss() {
	if g != nil {
		_, _ = g.pipe.WriteString("\n") // somebody may have killed it
		g.pipe.Close()
	}
}

// Close dismisses it, and waits until it has gone.
func (g *Guard) Close() {
	if g.dismiss(); g != nil {
		_, _ = syscall.Wait4(g.pid, nil, syscall.WUNTRACED, nil) // the reaper may be the first to hear of its end
	}
}

// Sweep is what a guard becomes. It ends a launch's processes, and removes its directory from the places that may have it.
func Sweep(mark proc.Mark, since time.Time, places []string) {
	mark.Kill()
	Scratch{since: since}.removeFrom(places, true)
}
