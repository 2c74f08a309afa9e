package launcher

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

// prepare gives each agent its part of the job, and waits until all can start theirs.
func (l *launch) prepare(images []*image) (*running, error) {
	if rank := l.Launch.Stdin; rank >= len(l.plan.Ranks) {
		return nil, &link.Failure{Status: link.StatusUsage, Message: fmt.Sprintf("--stdin %d: the job has only ranks 0 to %d", rank, len(l.plan.Ranks)-1)}
	}
	r := newRunning(l)
	job, err := l.describe(r.hosts, images)
	if err != nil {
		return nil, err
	}
	r.hub = wireup.NewHub(job.Wireup, func(host int, m wireup.Message) { r.hosts[host].link.Send(link.Order{Wireup: &m}) })
	networks := l.networkEnv(r.hosts)
	for i, h := range r.hosts {
		part := job
		part.Defaults = networks[i]
		part.Host, part.Ranks, part.Oversubscribed = i, l.ranksOf(h), l.plan.Hosts[h.index].Oversubscribed()
		r.states[h] = &hostState{number: i, alive: len(part.Ranks)}
		if r.states[h].output, err = h.link.Open(link.Output); err != nil {
			continue // the loss of the host is on its way
		}
		h.link.Send(link.Order{Prepare: &part})
		go sendImages(h.link, part.Ranks, images)
	}
	return r, l.gather(r.hosts, func(_ *host, report link.Report) bool { return report.Prepared })
}

// describe returns the part of the job that is the same for all hosts.
func (l *launch) describe(hosts []*host, images []*image) (link.Job, error) {
	job := link.Job{
		Wireup: wireup.Job{Name: "muster-" + strings.ToLower(rand.Text()[:12]) + "@1", HostOf: make([]int32, len(l.plan.Ranks)), Programs: make([]int, len(l.Programs))},
		Env:    slices.Concat(agent.Portable(l.Context.Environ), l.settingsEnv()),
		Memory: l.plan.Memory, Terminal: l.Terminal.Interactive, MergeStderr: l.Output.Merge,
	}
	for i, h := range hosts {
		job.Wireup.Hosts = append(job.Wireup.Hosts, h.Name)
		for _, rank := range l.plan.Hosts[h.index].Ranks {
			job.Wireup.HostOf[rank] = int32(i)
			job.Wireup.Programs[l.plan.Ranks[rank].Program]++
		}
	}
	for _, h := range l.plan.Hosts {
		job.Wireup.Universe += max(h.Slots, len(h.Ranks))
	}
	cwd, err := os.Getwd()
	if err != nil {
		return job, fmt.Errorf("cannot tell the current directory: %w", err)
	}
	for i, p := range l.Programs {
		spec := link.Program{Args: p.Args, Dir: p.Dir, DirIsCaller: p.Dir == "", CallerDir: cwd, Path: p.Path}
		if !filepath.IsAbs(p.Dir) {
			spec.Dir = filepath.Join(cwd, p.Dir)
		}
		if img := images[i]; img != nil {
			spec.Size, spec.Sum, spec.Args = int64(len(img.bytes)), img.sum, slices.Concat([]string{img.name}, p.Args[1:])
		}
		spec.Env = slices.Concat(infoEnv(p, job.Wireup.Programs), l.exports(slices.Concat(l.Exports, p.Exports)))
		job.Programs = append(job.Programs, spec)
	}
	return job, nil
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

func (l *launch) ranksOf(h *host) (ranks []link.Rank) {
	for _, rank := range l.plan.Hosts[h.index].Ranks {
		r := link.Rank{
			Rank: rank, Program: l.plan.Ranks[rank].Program, CPUs: l.plan.Ranks[rank].CPUs, Env: l.plan.GPUs[rank].Env,
			Stdin: l.Launch.Stdin == rank || l.Launch.Stdin == cmdline.StdinAll,
		}
		if l.plan.Memory != "" {
			r.Nodes = l.plan.MemoryNodes(rank)
		}
		ranks = append(ranks, r)
	}
	return ranks
}

// sendImages sends the executables of a host's ranks, in the order that the agent asks for them.
func sendImages(to *link.ToAgent, ranks []link.Rank, images []*image) {
	for _, r := range slices.CompactFunc(slices.Clone(ranks), func(a, b link.Rank) bool { return a.Program == b.Program }) {
		if img := images[r.Program]; img != nil {
			if stream, err := to.Open(link.File); err == nil {
				_, _ = stream.Write(img.bytes) // the agent checks what arrives
				stream.Close()
			}
		}
	}
}
