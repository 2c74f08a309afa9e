package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Keep runs an agent as a child with the given arguments, and cleans up after
// it even if it is killed. On the launcher's host, the launcher does this.
func Keep(scratch Scratch, args []string) error {
	if err := proc.Adopt(); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	signals := link.CatchSignals()
	child := exec.Command("/proc/self/exe", args...)
	child.Args[0] = os.Args[0]
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	// In a group of its own, it outlives a scheduler's SIGKILL to ours and can clean up.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := child.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			_ = child.Process.Signal(s) // a scheduler knows only this process; the agent may just have ended
		}
	}()
	err := child.Wait()
	proc.Sweep(nil)
	scratch.Remove()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
		// The launcher reports the loss. A failed task could make the scheduler kill the whole batch job.
		fmt.Fprintln(os.Stderr, exit)
		return nil
	}
	return err
}
