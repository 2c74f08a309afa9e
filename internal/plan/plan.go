// Package plan turns a command line and a set of machines into a placement. It starts nothing.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Job is a command line with its hosts worked out.
type Job struct {
	*cmdline.Command
	Allocation *alloc.Allocation
	Context    cmdline.Context
	Name       []string // how the user called muster, for suggesting commands
}

// Machine is what a host reports of itself.
type Machine struct {
	Topology *topo.Topology
	Quota    float64
	Busy     cpuset.Set
	Visible  map[string]string // its own values of place.GPUVariables
}

// Read parses a command line and resolves its hosts. One that asks for help or the version gets no Allocation.
func Read(name, args []string, ctx cmdline.Context, resolve func(alloc.Wish) (*alloc.Allocation, error)) (*Job, error) {
	command, err := cmdline.Parse(args, ctx)
	if err != nil {
		return nil, err
	}
	job := &Job{Command: command, Context: ctx, Name: name}
	if command.Show.Help || command.Show.Version {
		return job, nil
	}
	if job.Allocation, err = resolve(command.Hosts); err != nil {
		return nil, err
	}
	job.Warnings = append(job.Warnings, job.Allocation.Warnings...)
	return job, nil
}

// NeedsDevices reports whether placement, or its picture, looks at GPUs and network adapters.
func (j *Job) NeedsDevices() bool {
	pinnings := slices.Collect(maps.Values(j.Allocation.Pinnings))
	drawn := j.Context.Planning && (!j.Show.JSON || j.Show.SVG != "")
	return drawn || j.Command.NeedsDevices() || slices.ContainsFunc(pinnings, (*place.Pinning).NeedsDevices)
}

// Place plans the job on one machine for each host of its allocation.
// A refusal ends with a command that works, where one is near.
func (j *Job) Place(machines []Machine) (*place.Plan, error) {
	p, err := j.place(j.Command, machines)
	if err != nil {
		for _, s := range j.Presets() {
			err = fmt.Errorf("%w\nin force: %v", err, s)
		}
		if args := j.suggest(machines); args != nil {
			err = fmt.Errorf("%w\ntry: %s", err, words.Shell(slices.Concat(j.Name, args)...))
		}
		return nil, err
	}
	slots := 0
	for _, h := range p.Hosts {
		slots += h.Slots
	}
	reasons := []place.Reason{{Topic: "hosts", Text: fmt.Sprintf("%s with %s, from %s",
		words.Count(len(p.Hosts), "host"), words.Count(slots, "slot"), j.Allocation.Source)}}
	reasons = append(reasons, j.settingReasons()...)
	if j.Allocation.ByHydra && slices.ContainsFunc(j.Programs, func(p cmdline.Program) bool { return p.Ranks == 0 }) {
		reasons = append(reasons,
			place.Reason{Topic: "ranks", Text: "one round of the host list where -n is not given"})
	}
	p.Reasons = append(reasons, p.Reasons...)
	if warning := j.idleHosts(p); warning != "" {
		p.Warnings = append(p.Warnings, warning)
	}
	return p, nil
}

// TryPlace is Place without its explanations, for a caller that tries many commands and expects most to be refused.
func (j *Job) TryPlace(machines []Machine) (*place.Plan, error) { return j.place(j.Command, machines) }

// idleHosts words a warning about the listed hosts that get no rank, unless they have another use.
func (j *Job) idleHosts(p *place.Plan) string {
	if !j.Allocation.Listed || j.IsMember || j.Allocation.FaultGroups != nil {
		return ""
	}
	var idle []string
	for _, h := range p.Hosts {
		if len(h.Ranks) == 0 && h.Busy.Empty() && (!h.Local || !j.Placement.NoLocal) {
			idle = append(idle, h.Name)
		}
	}
	if idle == nil {
		return ""
	}
	cause := "the hosts before take them all; --map-by node deals ranks to the hosts in turn"
	switch by := p.Mapping.By; {
	case len(p.Ranks) < len(p.Hosts) && len(p.Ranks)+len(idle) == len(p.Hosts):
		cause = "the job has only " + words.Count(len(p.Ranks), "rank")
	case by == place.ByCycle && j.Hosts.RankMap == nil:
		cause = "the hosts before take them all; -ppn says how many each takes"
	case by != place.BySlot && by != place.ByLevel:
		cause = "the mapping puts none there"
	}
	return fmt.Sprintf("no rank runs on %s, as %s", words.List(idle), cause)
}

// settingReasons names the settings that the user may not know to be in force.
func (j *Job) settingReasons() (reasons []place.Reason) {
	for _, s := range j.Applied {
		if s.Origin != cmdline.FromCommand {
			reasons = append(reasons, place.Reason{Topic: "setting", Text: s.String()})
		}
	}
	return reasons
}

func (j *Job) place(c *cmdline.Command, machines []Machine) (*place.Plan, error) {
	req, warnings, err := c.Request(j.Allocation)
	if err != nil {
		return nil, err
	}
	exported := map[string]string{}
	for _, name := range place.GPUVariables() {
		if value, ok := c.Exported(name, j.Context); ok {
			exported[name] = value
		}
	}
	for _, name := range place.GPUNumberingVariables() {
		if value, _ := c.Exported(name, j.Context); cmp.Or(value, j.Context.Getenv(name)) != "" {
			exported[name] = cmp.Or(value, j.Context.Getenv(name))
		}
	}
	hosts := make([]place.Host, len(machines))
	for i, m := range machines {
		h := j.Allocation.Hosts[i]
		if len(exported) > 0 {
			own := m.Visible
			m.Visible = map[string]string{}
			maps.Copy(m.Visible, own)
			maps.Copy(m.Visible, exported)
		}
		hosts[i] = place.Host{
			Name: h.Name, Slots: h.Slots, MaxSlots: h.MaxSlots, Local: h.Local,
			Topology: m.Topology, Quota: m.Quota, Busy: m.Busy, Visible: m.Visible, Pinning: j.Allocation.Pinnings[i],
		}
		if groups := j.Allocation.FaultGroups; groups != nil && groups[i] != nil {
			hosts[i].FaultGroup = groups[i][0]
		}
	}
	placeAll := place.Place
	if c.Launch.Staged {
		placeAll = placeStaged
	}
	p, err := placeAll(req, hosts)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(warnings, p.Warnings...)
	return p, nil
}

// placeStaged plans the tasks that run first, whose places the others take in
// turn: all if they fit, and else as many as do. Each has a core unless told otherwise.
func placeStaged(req place.Request, hosts []place.Host) (*place.Plan, error) {
	tasks := 0
	for _, p := range req.Programs {
		if tasks += p.Ranks; tasks > place.MaxRanks {
			return nil, fmt.Errorf("there may be %d tasks in all", place.MaxRanks)
		}
	}
	// Any task may take any place, so each place is as wide as the widest.
	width := cmp.Or(place.Widest(req.Programs), place.Width{Threads: 1, Variable: "--staged"})
	req.Programs = []place.Program{{Ranks: tasks, Sequence: req.Programs[0].Sequence, Width: width}}
	req.Oversubscribe = false
	if p, err := place.Place(req, hosts); err == nil {
		return p, nil
	}
	req.Programs[0].Ranks = 0
	p, err := place.Place(req, hosts)
	if err == nil && len(p.Ranks) > tasks && tasks > 0 {
		err = fmt.Errorf("%d tasks cannot be placed as asked, though %d could", tasks, len(p.Ranks))
	}
	return p, err
}
