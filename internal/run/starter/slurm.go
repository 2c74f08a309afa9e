package starter

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/alloc"
)

// SlurmName stands for the name that slurmd gives its host: one srun gives all agents the same arguments.
const SlurmName = "@slurm"

// step is what the hosts of one srun have in common.
type step struct{ group, gpus int }

func (s *Starter) stepOf(h alloc.Host) step { return step{h.Index, s.gpus[h.Name]} }

// srun returns the command, up to the task, that starts one task on each host of h's step.
func (s *Starter) srun(h alloc.Host) []string {
	var names []string
	for _, other := range s.hosts {
		if s.stepOf(other) == s.stepOf(h) && !s.IsDirect(other) {
			names = append(names, other.Name)
		}
	}
	srun := append(srunOn(names, h.Index), "--input=none")
	if gpus := s.gpus[h.Name]; gpus > 0 {
		// A count for each host is refused if another host of the job has fewer.
		srun = append(srun, "--gpus="+strconv.Itoa(gpus*len(names)))
	} else if s.gpus != nil {
		srun = append(srun, "--gres=none")
	}
	return srun
}

func srunOn(names []string, group int) []string {
	count := strconv.Itoa(len(names))
	srun := []string{
		"srun", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1", "--nodelist=" + alloc.Fold(names),
		"--overlap", "--mpi=none", "--export=ALL", "--job-name=muster",
	}
	if os.Getenv("SLURM_HET_SIZE") != "" {
		srun = append(srun, "--het-group="+strconv.Itoa(group))
	}
	return srun
}

// srunEnv leaves out what would give an agent one task's CPUs and GPUs, and not all that the job has on its host.
// From 23.11 on, SLURM_EXTERNAL_LAUNCHER says that outright; older releases ignore it.
func srunEnv(env []string) []string {
	env = without(env, strings.Fields(`
		SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_EXACT SLURM_CPU_BIND
		SLURM_GPUS= SLURM_GPUS_PER_ SLURM_NTASKS_PER_GPU SLURM_NTASKS_PER_TRES SLURM_GPU_BIND SLURM_TRES_BIND
		SLURM_DISTRIBUTION SLURM_LABELIO SLURM_KILL_BAD_EXIT`)...)
	return append(env, "SLURM_CPU_BIND=none", "SLURM_EXTERNAL_LAUNCHER=1")
}

// stepGPUs returns how many GPUs a job has on each host, if a step would otherwise get fewer. A step
// that asks for none inherits the job's request, counts for each task or for the whole job included.
func stepGPUs(job string) map[string]int {
	counts := strings.Fields("GPUS GPUS_PER_TASK GPUS_PER_SOCKET NTASKS_PER_GPU NTASKS_PER_TRES")
	counted := slices.ContainsFunc(counts, func(name string) bool { return os.Getenv("SLURM_"+name) != "" })
	// Slurm sets this itself where srun has the flag.
	if !counted || strings.Contains(os.Getenv("OMPI_MCA_plm_slurm_args"), "--external-launcher") {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// If scontrol fails, srun decides.
	details, _ := exec.CommandContext(ctx, "scontrol", "--details", "show", "job", job).Output()
	return gpusByHost(string(details))
}

// gpusByHost reads lines such as "Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:a100:2(IDX:0-1),nic:1".
func gpusByHost(details string) (gpus map[string]int) {
	count := regexp.MustCompile(`(?:^|,)(?:gres[:/])?gpu(?::[^:(,]+)?(?::(\d+)|\(CNT:(\d+))`)
	for _, line := range regexp.MustCompile(`(?m)^\s+Nodes=(\S+) .*\bGRES=(\S*)`).FindAllStringSubmatch(details, -1) {
		total := 0
		for _, kind := range count.FindAllStringSubmatch(line[2], -1) {
			n, _ := strconv.Atoi(kind[1] + kind[2]) // the pattern has checked it
			total += n
		}
		names, _ := alloc.Expand(line[1]) // Slurm wrote it
		for _, name := range names {
			if gpus == nil {
				gpus = map[string]int{}
			}
			gpus[name] = total
		}
	}
	return gpus
}

// StartCanary starts a canary as a step, if the job is Slurm's and no agent is in one: scancel
// --signal and sbatch --signal reach only steps. It returns the canary's streams, or nil.
func (s *Starter) StartCanary() *Conn {
	path, err := os.Executable()
	if err != nil || s.batch.Scheduler != alloc.Slurm || s.name == "srun" && s.board != nil {
		return nil
	}
	// A launcher that is inside a step gets such signals itself. The numbers from 0xfffffff0 are the job's own shells.
	if id, err := strconv.ParseUint(os.Getenv("SLURM_STEP_ID"), 10, 32); err == nil && id < 0xfffffff0 {
		return nil
	}
	first := s.batch.Hosts[0]
	args := append(srunOn([]string{first.Name}, first.Index), "--gres=none", "--quiet", path, "agent", "--canary")
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(srunEnv(os.Environ()), CallbackVariable+"=none") // `muster ps` knows our own steps by it
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	c, err := piped(cmd)
	if err == nil {
		s.processes = append(s.processes, c.process)
	}
	return c
}
