package supervise

import (
	"fmt"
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
func (r *Run) describe(j *job, images []*link.Image) link.Job {
	spec := link.Job{
		Wireup: j.wireup, Size: j.size(), Tasks: j.number == 1 && r.tasks != nil, Awaited: j.awaited,
		Env: agent.Portable(r.Job.Context.Environ), Settings: slices.Concat(r.launcherURI(j), r.settingsEnv()),
		Memory: j.plan.Memory, Wrapper: r.Job.Launch.Wrapper, Terminal: r.Terminal, Window: r.Window,
		MergeStderr: r.Job.Output.Merge, RepeatHelp: r.Job.Output.RepeatHelp, Library: r.Library, Profile: r.Profile,
		Check: r.Job.Launch.Check, Sole: r.Last,
	}
	for i, p := range j.programs {
		program := link.Program{Args: p.Args, Dir: p.Dir, DirIsCaller: p.Dir == "", CallerDir: r.Dir, Path: p.Path}
		if !filepath.IsAbs(p.Dir) {
			program.Dir = filepath.Join(r.Dir, p.Dir)
		}
		if program.Image = images[i]; program.Image != nil {
			program.Args = slices.Concat([]string{program.Image.Name}, p.Args[1:])
		}
		program.Env = slices.Concat(infoEnv(p, j.sizes), r.exports(slices.Concat(r.Job.Exports, p.Exports)))
		inherit := r.Job.InheritanceOf(&p)
		program.HostEnv = inherit.Only
		for _, entry := range r.Job.Context.Environ {
			if name, _, _ := strings.Cut(entry, "="); slices.Contains(inherit.Names, name) {
				program.Inherited = append(program.Inherited, entry)
			}
		}
		spec.Programs = append(spec.Programs, program)
	}
	return spec
}

// settingsEnv hands the command line's parameters to the ranks. Open MPI reads
// parameter files itself; our own library gets their values under a name of its own.
func (r *Run) settingsEnv() (env []string) {
	for _, s := range r.Job.Settings {
		if s.Origin == cmdline.FromCommand {
			env = append(env, s.Prefix+s.Name+"="+s.Value)
		} else if s.Origin == cmdline.FromFile && slices.Contains(r.Job.Context.LibrarySettings(), s.Name) {
			env = append(env, "MUSTER_MCA_"+s.Name+"="+s.Value)
		}
	}
	if prefix := r.Job.Launch.Prefix; prefix != "" {
		for name, dir := range map[string]string{"PATH": "bin", "LD_LIBRARY_PATH": "lib"} {
			list := filepath.Join(prefix, dir) + ":" + r.Job.Context.Getenv(name)
			env = append(env, name+"="+strings.TrimSuffix(list, ":"))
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

func (r *Run) exports(list []cmdline.Export) (env []string) {
	for _, e := range list {
		before := len(env)
		if e.Assigned {
			env = append(env, e.Name+"="+e.Value)
		}
		for _, entry := range r.Job.Context.Environ {
			if name, _, _ := strings.Cut(entry, "="); e.Matches(name) {
				env = append(env, entry)
			}
		}
		if len(env) == before {
			r.act(Warn{fmt.Sprintf("-x %s: no such variable is set here", words.Shell(e.Name))})
		}
	}
	return env
}

// rankSpec describes a rank of a plan.
func rankSpec(p *place.Plan, rank int) link.Rank {
	placed := p.Ranks[rank]
	r := link.Rank{Rank: rank, Program: placed.Program, Local: placed.LocalRank, CPUs: placed.CPUs,
		Env: p.GPUs[rank].Env}
	if p.Memory != "" {
		r.Nodes = p.MemoryNodes(rank)
	}
	return r
}
