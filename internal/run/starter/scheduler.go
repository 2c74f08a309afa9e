package starter

import (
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
	"syscall"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// choose returns the scheduler's own starter, or ssh.
func choose(scheduler alloc.Scheduler) string {
	if scheduler == alloc.PBS {
		if _, err := exec.LookPath("pbs_tmrsh"); err == nil {
			return "pbs_tmrsh"
		}
	}
	return cmp.Or(map[alloc.Scheduler]string{
		alloc.Slurm: "srun", alloc.PBS: "pbsdsh", alloc.Torque: "pbsdsh", alloc.LSF: "blaunch",
		alloc.GridEngine: "qrsh", alloc.Flux: "flux",
	}[scheduler], "ssh")
}

// schedulerCommand returns the command that starts an agent on a host; for srun, on all hosts of its step.
func (s *Starter) schedulerCommand(h alloc.Host) []string {
	agent := []string{s.login.Path, "agent", "--build", s.login.Build, "--limits", s.login.Limits}
	if s.name == "srun" {
		return slices.Concat(s.srun(h), agent, []string{"--call", SlurmName})
	}
	agent = append(agent, "--call", h.Name)
	if s.secretFile != "" {
		agent = append(agent, "--invitation", s.secretFile)
	}
	switch s.name {
	case "pbs_tmrsh":
		return slices.Concat([]string{"pbs_tmrsh", h.Name}, agent)
	case "pbsdsh":
		if s.batch.Scheduler == alloc.Torque {
			return slices.Concat([]string{"pbsdsh", "-h", h.Name}, agent)
		}
		return slices.Concat([]string{"pbsdsh", "-n", strconv.Itoa(h.Index), "--"}, agent)
	case "blaunch":
		return slices.Concat([]string{"blaunch", "-n", "-no-shell", h.Name}, agent)
	case "flux":
		return slices.Concat([]string{"flux", "exec", "-n", "-r", strconv.Itoa(h.Index)}, agent, []string{"--broker"})
	}
	qrsh := filepath.Join(os.Getenv("SGE_ROOT"), "bin", os.Getenv("ARC"), "qrsh")
	if _, err := os.Stat(qrsh); err != nil {
		qrsh = "qrsh"
	}
	return []string{qrsh, "-inherit", "-nostdin", "-V", h.Name, words.Shell(agent...)} // a shell reads it again
}

// schedulerEnv is the environment for the starter's command.
func (s *Starter) schedulerEnv() []string {
	env := os.Environ()
	switch s.name {
	case "srun":
		env = srunEnv(env)
	case "qrsh", "flux": // these pass on all that they get, and set no GPUs of their own
		for _, name := range GPULists() {
			env = without(env, name+"=")
		}
	}
	return append(env, CallbackVariable+"="+s.board.text)
}

func without(env []string, prefixes ...string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// GPULists names the variables by which a scheduler gives a job some of one host's GPUs.
func GPULists() []string {
	return strings.Fields(`CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES
		GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK`)
}

// InheritBrokersGPUs takes the GPULists from the parent process. Under flux exec
// that is the host's broker, which the enclosing instance has given the job's GPUs.
func InheritBrokersGPUs() error {
	broker := proc.Environment(os.Getppid())
	for _, name := range GPULists() {
		if value := broker(name); value != "" {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// openSwitchboard readies the callbacks. PBS carries no environment, so there the invitation goes in a private file.
func (s *Starter) openSwitchboard() (err error) {
	if s.board, err = newSwitchboard(s.options.Ports); err != nil || !strings.HasPrefix(s.name, "pbs") {
		return err
	}
	f, err := os.CreateTemp(cmp.Or(os.Getenv("HOME"), os.Getenv("PBS_O_WORKDIR")), ".muster-")
	if err != nil {
		return fmt.Errorf("cannot write the job's secret where the other hosts see it: %w", err)
	}
	s.secretFile = f.Name()
	_, err = f.WriteString(s.board.text)
	return errors.Join(err, f.Close())
}

// viaScheduler starts an agent and waits for its call.
func (s *Starter) viaScheduler(ctx context.Context, h alloc.Host) (*Conn, error) {
	if strings.HasPrefix(h.Name, "-") {
		return nil, fmt.Errorf("%s would take the host name for an option", s.name)
	}
	p, err := s.schedulerProcess(h)
	if err != nil {
		return nil, fmt.Errorf("%w; --starter ssh starts without the scheduler", err)
	}
	for ended := p.ended; ; {
		select {
		case conn := <-s.board.line(h.Name):
			return called(conn, p), nil
		case <-ended:
			if !p.cmd.ProcessState.Success() {
				return nil, fmt.Errorf("%s said: %s", s.name, p.words())
			}
			ended = nil // some starters return while the task runs on
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Starter) schedulerProcess(h alloc.Host) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.steps[s.stepOf(h)]; p != nil && s.name == "srun" {
		return p, nil
	}
	if s.closed {
		return nil, context.Canceled
	}
	args := s.schedulerCommand(h)
	cmd := exec.Command(args[0], args[1:]...)
	// In a group of its own, Ctrl-C does not reach it.
	cmd.Env, cmd.SysProcAttr = s.schedulerEnv(), &syscall.SysProcAttr{Setpgid: true}
	p, err := run(cmd)
	if err == nil {
		s.steps[s.stepOf(h)], s.processes = p, append(s.processes, p)
	}
	return p, err
}
