// Package tune is the part of `muster tune` that starts nothing and reads no clock. Candidates lists the placements
// that are worth a try. A Race says which to run next, takes the times, and judges them.
package tune

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// Candidate is one way to run a job.
type Candidate struct {
	Name    string
	Flags   []string // to add after the command's own options; none for the command as given
	Command []string // all arguments of `muster run`
	// Job and Plan come from reading Command, so that what is timed is what a user will paste.
	Job  *plan.Job
	Plan *place.Plan
}

// Resolver works out the hosts of a command.
type Resolver func(alloc.Wish) (*alloc.Allocation, error)

// chooser collects the candidates of one job.
type chooser struct {
	job      *plan.Job
	machines []plan.Machine
	resolve  Resolver
	resolved []resolution
	given    *place.Plan
	chosen   []Candidate
}

type resolution struct {
	wish       alloc.Wish
	allocation *alloc.Allocation
}

// Check refuses a command that cannot be tuned, on any machine.
func Check(c *cmdline.Command) error {
	switch {
	case c.Many.Ensemble != "":
		return errors.New("--ensemble: tune compares runs of one job; give it one line of the file")
	case c.Launch.Staged:
		return errors.New("--staged: tune compares runs of one job; give it one task, or as many as fit at once")
	case c.Many.Joblog != "" || c.Many.Resume:
		return errors.New("tune's runs are trials, and no log records them; leave out --joblog and --resume")
	case c.Profile.Wanted():
		return errors.New("tune only times its runs; give --profile, --profile-file and --trace to the command that it prints")
	case c.Tune.Threads && len(c.Programs) > 1:
		return errors.New("--threads cannot tell how several programs are to share the cores; " +
			"give each its own -n and -x OMP_NUM_THREADS, and leave it out")
	}
	return nil
}

// Warnings names the flags that leave fewer candidates than a user may expect.
func Warnings(c *cmdline.Command) (warnings []string) {
	const format = "%s holds for every candidate; to have tune vary that, say the same with %s"
	mapping, binding := c.Unyielding()
	if mapping != "" {
		warnings = append(warnings, fmt.Sprintf(format, mapping, "--map-by"))
	}
	if binding != "" {
		warnings = append(warnings, fmt.Sprintf(format, binding, "--bind-to"))
	}
	return warnings
}

// Candidates lists the ways to run a job on its machines, no two alike. The first is the command as given, and the
// likeliest others follow. They are planned as if no other job held any cores.
func Candidates(job *plan.Job, machines []plan.Machine, resolve Resolver) ([]Candidate, error) {
	c := &chooser{job: job, machines: slices.Clone(machines), resolve: resolve}
	for i := range c.machines {
		c.machines[i].Busy = cpuset.Set{}
	}
	var err error
	if c.given, err = job.Place(c.machines); err != nil {
		return nil, err
	}
	given, err := c.read(nil)
	if err != nil || !given.Places(c.given) {
		return nil, errors.New("tune reads the command's files again for each candidate, and they did not read " +
			"the same; save a host list or --app file that comes from a pipe")
	}
	if job.Tune.Threads && c.mappingHolds() {
		return nil, fmt.Errorf("--threads must choose the ranks and their mapping, but the command maps by %v; "+
			"leave out one of the two", c.given.Mapping)
	}
	c.add("as given", given)
	for _, r := range c.recipes() {
		if candidate, ok := c.follow(r); ok {
			c.add(r.name, candidate)
		}
	}
	if job.Tune.Libraries {
		c.addOtherLibrary()
	}
	return c.chosen, nil
}

// read returns the command with more flags, read and planned as a launch would.
func (c *chooser) read(flags []string) (Candidate, error) {
	ctx := c.job.Context
	ctx.Tuning = false
	added, replaced := c.job.Tuned(flags...)
	command, err := cmdline.Parse(added, ctx)
	if err != nil {
		return Candidate{}, err
	}
	candidate := Candidate{Flags: flags, Command: added, Job: &plan.Job{Command: command, Context: ctx}}
	// An overridden flag draws a warning, so it is left out, unless a part of it still counts.
	if short, err := cmdline.Parse(replaced, ctx); err == nil &&
		reflect.DeepEqual(short.Placement, command.Placement) && reflect.DeepEqual(short.Hosts, command.Hosts) {
		candidate.Command, candidate.Job.Command = replaced, short
	}
	if candidate.Job.Allocation, err = c.hostsOf(command.Hosts); err != nil {
		return Candidate{}, err
	}
	candidate.Plan, err = candidate.Job.TryPlace(c.machines)
	return candidate, err
}

// hostsOf resolves each wish once, since that may ask a scheduler. The hosts must be those that have agents.
func (c *chooser) hostsOf(wish alloc.Wish) (*alloc.Allocation, error) {
	for _, r := range c.resolved {
		if reflect.DeepEqual(r.wish, wish) {
			return r.allocation, nil
		}
	}
	a, err := c.resolve(wish)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(a.Hosts, c.job.Allocation.Hosts, func(a, b alloc.Host) bool { return a.Name == b.Name }) {
		return nil, errors.New("the hosts would be others")
	}
	c.resolved = append(c.resolved, resolution{wish, a})
	return a, nil
}

// follow finds the fewest flags that make a recipe work. A new mapping may need the rank count or each host's share
// spelled out, where the command's own mapping implied them.
func (c *chooser) follow(r recipe) (Candidate, bool) {
	for _, keeps := range r.demands {
		for _, placement := range r.placements {
			for _, f := range c.variants(placement, r.share) {
				candidate, err := c.read(f.list())
				if err == nil && keeps(candidate.Plan) && c.isSound(candidate.Plan) {
					return c.withoutRanking(candidate, f), true
				}
			}
		}
	}
	return Candidate{}, false
}

// variants adds to some flags ever more of those that keep ranks on their hosts.
func (c *chooser) variants(f flags, share int) []flags {
	all := []flags{f}
	if share == 0 {
		return all
	}
	if f.ranks == 0 && c.job.Programs[0].Ranks == 0 && len(c.job.Programs) == 1 {
		f.ranks = len(c.given.Ranks)
		all = append(all, f)
	}
	shared := f
	shared.perHost = share
	byNode := shared
	byNode.rankBy = "node"
	if all = append(all, shared); c.job.Placement.Ranking.By == place.DefaultOrder {
		all = append(all, byNode)
	}
	if f.threads > 0 { // a scheduler's slots count the ranks that were asked for, not their cores
		f.oversubscribe, shared.oversubscribe = true, true
		all = append(all, f, shared)
	}
	return all
}

// withoutRanking leaves out a --rank-by that changes nothing.
func (c *chooser) withoutRanking(candidate Candidate, f flags) Candidate {
	if f.rankBy != "" {
		f.rankBy = ""
		if plain, err := c.read(f.list()); err == nil && plain.Places(candidate.Plan) {
			return plain
		}
	}
	return candidate
}

// isSound reports whether a plan keeps to the CPUs that the given one may use, and gives the ranks as many GPUs, and
// their threads as much room.
func (c *chooser) isSound(p *place.Plan) bool {
	for i, h := range p.Hosts {
		if !c.given.Hosts[i].Usable.Contains(h.Usable) { // --cpu-set names others where hardware threads count
			return false
		}
	}
	for rank, a := range c.given.GPUs {
		if len(p.GPUs[rank].IDs) != len(a.IDs) {
			return false
		}
	}
	return !isCrowded(p) || isCrowded(c.given)
}

// isCrowded reports whether the threads of some ranks outnumber the CPUs that they share.
func isCrowded(p *place.Plan) bool {
	for _, h := range p.Hosts {
		threads := map[cpuset.Set]int{}
		for _, rank := range h.Ranks {
			cpus := cpusOf(p, rank)
			if threads[cpus] += p.Width(rank); threads[cpus] > cpus.Len() {
				return true
			}
		}
	}
	return false
}

// add keeps a candidate unless an earlier one is the same. The command as given then takes its name too.
func (c *chooser) add(name string, candidate Candidate) {
	switch i := slices.IndexFunc(c.chosen, candidate.isLike); {
	case i < 0:
		candidate.Name = name
		c.chosen = append(c.chosen, candidate)
	case i == 0 && !c.mappingHolds() && !strings.Contains(c.chosen[0].Name, "("):
		c.chosen[0].Name += " (" + name + ")"
	}
}

// addOtherLibrary puts after each candidate its twin on the library that the command does not use.
func (c *chooser) addOtherLibrary() {
	other, name := cmdline.LibMuster, ", on muster's MPI"
	if c.job.Launch.LibMPI == cmdline.LibMuster {
		other, name = cmdline.LibOwn, ", on its own MPI"
	}
	var all []Candidate
	for _, candidate := range c.chosen {
		all = append(all, candidate)
		if twin, err := c.read(append(slices.Clone(candidate.Flags), "--libmpi", string(other))); err == nil {
			twin.Name = candidate.Name + name
			all = append(all, twin)
		}
	}
	c.chosen = all
}

// Places reports whether a plan gives each rank the host, CPUs and GPUs that the candidate's does.
func (c Candidate) Places(p *place.Plan) bool {
	if !sameHosts(c.Plan, p) {
		return false
	}
	for rank := range p.Ranks {
		if cpusOf(p, rank) != cpusOf(c.Plan, rank) || !slices.Equal(p.GPUs[rank].IDs, c.Plan.GPUs[rank].IDs) {
			return false
		}
	}
	return true
}

// isLike reports whether the ranks could not tell two candidates apart.
func (c Candidate) isLike(other Candidate) bool {
	if !c.Places(other.Plan) {
		return false
	}
	for rank := range c.Plan.Ranks {
		if c.threads(rank) != other.threads(rank) {
			return false
		}
	}
	return true
}

// threads returns how many a rank's runtime starts: as a variable says, or else one for each of its CPUs.
func (c Candidate) threads(rank int) int {
	if w := c.Job.Programs[c.Plan.Ranks[rank].Program].Width; slices.Contains(threadVariables(), w.Variable) {
		return w.Threads
	}
	return cpusOf(c.Plan, rank).Len()
}

// cpusOf returns a rank's mask. To be bound to all CPUs is to be unbound.
func cpusOf(p *place.Plan, rank int) cpuset.Set {
	r := p.Ranks[rank]
	return cmp.Or(r.CPUs, p.Hosts[r.Host].Topology.CPUs())
}

func sameHosts(p, q *place.Plan) bool {
	return slices.EqualFunc(p.Ranks, q.Ranks, func(a, b place.Rank) bool { return a.Host == b.Host })
}

// flags is what a candidate adds to the command. A zero field adds nothing.
type flags struct {
	ranks, perHost, threads int
	mapBy, rankBy, bindTo   string
	oversubscribe           bool
	more                    []string
}

func (f flags) list() (list []string) {
	for _, flag := range [][2]string{
		{"-n", strconv.Itoa(f.ranks)}, {"-N", strconv.Itoa(f.perHost)},
		{"--map-by", f.mapBy}, {"--rank-by", f.rankBy}, {"--bind-to", f.bindTo},
	} {
		if flag[1] != "" && flag[1] != "0" {
			list = append(list, flag[:]...)
		}
	}
	if f.oversubscribe {
		list = append(list, "--oversubscribe")
	}
	return append(list, f.more...)
}
