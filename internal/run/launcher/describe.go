package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
)

// describe returns the part of a job that is the same for all hosts.
func (r *running) describe(j *job, images []*image) (link.Job, error) {
	spec := link.Job{
		Wireup: j.wireup, Env: slices.Concat(agent.Portable(r.Context.Environ), r.settingsEnv()),
		Memory: j.plan.Memory, Terminal: r.Terminal.Interactive, MergeStderr: r.Output.Merge,
		RepeatHelp: r.Output.RepeatHelp, Wrapper: r.Launch.Wrapper, Tasks: j.number == 1 && r.tasks != nil,
	}
	for _, n := range j.sizes {
		spec.Size += n
	}
	cwd, err := os.Getwd()
	if err != nil {
		return spec, fmt.Errorf("cannot tell the current directory: %w", err)
	}
	for i, p := range j.programs {
		program := link.Program{Args: p.Args, Dir: p.Dir, DirIsCaller: p.Dir == "", CallerDir: cwd, Path: p.Path}
		if !filepath.IsAbs(p.Dir) {
			program.Dir = filepath.Join(cwd, p.Dir)
		}
		if img := images[i]; img != nil {
			program.Size, program.Sum, program.Args = int64(len(img.bytes)), img.sum, slices.Concat([]string{img.name}, p.Args[1:])
		}
		program.Env = slices.Concat(infoEnv(p, j.sizes), r.exports(slices.Concat(r.Exports, p.Exports)))
		spec.Programs = append(spec.Programs, program)
	}
	return spec, nil
}

// settingsEnv hands the command line's parameters to the ranks. Open MPI reads
// parameter files itself; our own library gets their values under a name of its own.
func (l *launch) settingsEnv() (env []string) {
	for _, s := range l.Settings {
		if s.Origin == cmdline.FromCommand {
			env = append(env, s.Prefix+s.Name+"="+s.Value)
		} else if s.Origin == cmdline.FromFile && slices.Contains(cmdline.LibrarySettings(), s.Name) {
			env = append(env, "MUSTER_MCA_"+s.Name+"="+s.Value)
		}
	}
	if prefix := l.Launch.Prefix; prefix != "" {
		for name, dir := range map[string]string{"PATH": "bin", "LD_LIBRARY_PATH": "lib"} {
			env = append(env, name+"="+strings.TrimSuffix(filepath.Join(prefix, dir)+":"+l.Context.Getenv(name), ":"))
		}
	}
	return env
}

// infoEnv is what Open MPI builds MPI_INFO_ENV from.
func infoEnv(p cmdline.Program, sizes []int) []string {
	var counts, firsts []string
	first := 0
	for _, size := range sizes {
		counts, firsts, first = append(counts, strconv.Itoa(size)), append(firsts, strconv.Itoa(first)), first+size
	}
	argv := strings.Join(p.Args[1:], " ")
	return []string{
		"OMPI_COMMAND=" + filepath.Base(p.Args[0]), "OMPI_ARGV=" + argv[:min(len(argv), 4096)],
		"OMPI_NUM_APP_CTX=" + strconv.Itoa(len(sizes)),
		"OMPI_APP_CTX_NUM_PROCS=" + strings.Join(counts, " "), "OMPI_FIRST_RANKS=" + strings.Join(firsts, " "),
	}
}

func (l *launch) exports(list []cmdline.Export) (env []string) {
	for _, e := range list {
		before := len(env)
		if e.Assigned {
			env = append(env, e.Name+"="+e.Value)
		}
		for _, entry := range l.Context.Environ {
			if name, _, _ := strings.Cut(entry, "="); e.Matches(name) {
				env = append(env, entry)
			}
		}
		if len(env) == before {
			l.warn(fmt.Sprintf("-x %s: no such variable is set here", words.Shell(e.Name)))
		}
	}
	return env
}

// rankSpec describes a rank of a plan.
func rankSpec(p *place.Plan, rank int) link.Rank {
	r := link.Rank{Rank: rank, Program: p.Ranks[rank].Program, Local: p.Ranks[rank].LocalRank, CPUs: p.Ranks[rank].CPUs, Env: p.GPUs[rank].Env}
	if p.Memory != "" {
		r.Nodes = p.MemoryNodes(rank)
	}
	return r
}

// sendImages sends the executables of some programs, in the order that the agent asks for them.
func sendImages(to *link.ToAgent, programs []int, images []*image) {
	for _, program := range programs {
		if img := images[program]; img != nil {
			if stream, err := to.Open(link.File); err == nil {
				_, _ = stream.Write(img.bytes) // the agent checks what arrives
				stream.Close()
			}
		}
	}
}
