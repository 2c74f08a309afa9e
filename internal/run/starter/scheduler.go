package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// choose returns the scheduler's own starter, or ssh.
func choose(scheduler alloc.Scheduler) string {
	if _, err := exec.LookPath("pbs_tmrsh"); err == nil && scheduler == alloc.PBS {
		return "pbs_tmrsh"
	}
	return cmp.Or(map[alloc.Scheduler]string{
		alloc.Slurm: "srun", alloc.PBS: "pbsdsh", alloc.Torque: "pbsdsh", alloc.LSF: "blaunch", alloc.GridEngine: "qrsh", alloc.Flux: "flux",
	}[scheduler], "ssh")
}

// SlurmName stands for the name that slurmd gives its host: one srun gives all agents the same arguments.
const SlurmName = "@slurm"

// schedulerCommand returns the command that starts an agent on a host; for srun, on all hosts of its group.
func (s *Starter) schedulerCommand(h alloc.Host) []string {
	agent := []string{s.login.Path, "agent", "--build", s.login.Build, "--call", h.Name}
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
		return slices.Concat([]string{"flux", "exec", "-n", "-r", strconv.Itoa(h.Index)}, agent)
	case "qrsh":
		qrsh := filepath.Join(os.Getenv("SGE_ROOT"), "bin", os.Getenv("ARC"), "qrsh")
		if _, err := os.Stat(qrsh); err != nil {
			qrsh = "qrsh"
		}
		return []string{qrsh, "-inherit", "-nostdin", "-V", h.Name, words.Shell(agent...)} // a shell reads it again
	}
	var names []string
	for _, other := range s.hosts {
		if other.Index == h.Index && !s.IsDirect(other) {
			names = append(names, other.Name)
		}
	}
	count := strconv.Itoa(len(names))
	srun := []string{
		"srun", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1", "--nodelist=" + alloc.Fold(names),
		"--overlap", "--mpi=none", "--export=ALL", "--input=none", "--job-name=muster",
	}
	if os.Getenv("SLURM_HET_SIZE") != "" {
		srun = append(srun, "--het-group="+strconv.Itoa(h.Index))
	}
	agent[5] = SlurmName
	return slices.Concat(srun, agent)
}

// schedulerEnv is the environment for the starter's command.
func (s *Starter) schedulerEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		// With these, srun would give an agent one task's CPUs and GPUs, and not all that the job has on its host.
		return slices.ContainsFunc([]string{"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT", "SLURM_CPU_BIND",
			"SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_DISTRIBUTION", "SLURM_LABELIO", "SLURM_KILL_BAD_EXIT"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	if s.name == "srun" {
		env = append(env, "SLURM_CPU_BIND=none")
	}
	return append(env, CallbackVariable+"="+s.board.text)
}

// openSwitchboard readies the callbacks. PBS carries no environment, so there the invitation goes in a private file.
func (s *Starter) openSwitchboard() (err error) {
	if s.board, err = newSwitchboard(); err != nil || !strings.HasPrefix(s.name, "pbs") {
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
			return &Conn{Reader: conn, Writer: conn, closers: []io.Closer{conn}, process: p}, nil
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
	if p := s.steps[h.Index]; p != nil && s.name == "srun" {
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
		s.steps[h.Index], s.processes = p, append(s.processes, p)
	}
	return p, err
}
