package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// dialect is what tells whether a command line was written for Hydra or for Open MPI.
// The two share -bind-to and -map-by, so their values are read both ways until the host list has been read.
type dialect struct {
	bind, mapping *place.Pinning // as Hydra reads them
	hydraValue    bool           // one of the two means nothing to Open MPI
	hydraFlag     bool           // a flag about hosts or binding is Hydra's alone
	openMPI       bool           // a mapping or a host list is Open MPI's alone
	doubtful      string         // a --map-by that is Open MPI's only by its dashes
}

// readPinnings reads -bind-to and -map-by as Hydra does, and returns the words that Open MPI can read.
func (p *parser) readPinnings(all []word) (rest []word, err error) {
	d := &p.dialect
	bindTo, mapBy := p.byName["bind-to"], p.byName["map-by"]
	last := map[matter]word{}
	for _, w := range all {
		o := w.option
		if o != bindTo && o != mapBy && o != p.byName["binding"] {
			if o != nil && (o.decides == theMapping || o.decides == theCount) || o == p.byName["nooversubscribe"] || w.spelling == "-H" {
				d.openMPI = true
			}
			rest = append(rest, w)
			continue
		}
		pinning, notHydra := place.ParsePinning(w.args[0])
		if notHydra == nil && o == mapBy && !pinning.IsObjects() {
			pinning, notHydra = nil, place.ErrNoPinning
		}
		switch hydraAlone := o.hydra || !knownToOpenMPI(o, w.args); {
		case notHydra == nil && hydraAlone:
			d.hydraValue = true
		case o.hydra && strings.Contains(w.args[0], "="):
			return nil, fmt.Errorf("%v: %s", w, intelBinding)
		case o.hydra || hydraAlone && !errors.Is(notHydra, place.ErrNoPinning):
			return nil, fmt.Errorf("%v: %w", w, notHydra)
		default:
			rest = append(rest, w)
		}
		if notHydra != nil {
			d.openMPI = d.openMPI || o == mapBy && !isQualifier(w)
			continue
		}
		about := cmp.Or(o.decides, theBinding)
		if earlier, ok := last[about]; ok && earlier.args[0] != w.args[0] {
			if earlier.program != w.program && d.hydraValue {
				return nil, fmt.Errorf("%v and %v differ, but Hydra's values hold for the whole job; "+
					"give each program Open MPI's, such as --map-by slot:pe=2", earlier, w)
			} else if d.openMPI = d.openMPI || earlier.program != w.program; d.hydraValue {
				p.warn("%v overrides %v", w, earlier)
			}
		}
		if last[about] = w; o != mapBy {
			d.bind = pinning
		} else if d.mapping = pinning; !strings.HasPrefix(w.spelling, "-m") {
			d.doubtful = w.String()
		}
	}
	if d.hydraValue {
		d.doubtful = ""
	}
	return rest, nil
}

// isQualifier reports whether a word only adds to a policy, as --map-by :oversubscribe does.
func isQualifier(w word) bool {
	return w.option.decides != "" && len(w.args) == 1 && strings.HasPrefix(w.args[0], ":")
}

func knownToOpenMPI(o *Option, args []string) bool {
	scratch := &parser{}
	scratch.Hosts.Programs = make([]alloc.List, 1)
	return o.set(scratch, args) == nil
}

// chooseDialect tells the host list which rules the command line asks for.
func (p *parser) chooseDialect() {
	d, r := &p.dialect, &p.Placement
	isAsked := func(m matter) bool { s, ok := p.presets[m]; return ok && s.Origin != FromFile }
	namesCPUs := r.CPUList != nil || p.Hosts.Rankfile != "" || r.Mapping.By == place.ByLAMA
	d.openMPI = d.openMPI || isAsked(theMapping) || isAsked(theCount) || namesCPUs || r.Mapping.PE > 0 ||
		r.Ranking.By != place.DefaultOrder || r.Compat != place.Native || p.Show.Diff != nil || p.Launch.Staged ||
		p.Hosts.FaultGroups != "" || slices.ContainsFunc(p.Programs, func(program Program) bool {
		return program.Own != nil && (d.bind == nil && d.mapping == nil || program.Own.Mapping.PE > 0)
	})
	p.useHydraVariables()
	unlisted := p.Hosts.Programs[0] == alloc.List{}
	switch {
	case d.openMPI:
		p.Hosts.Dialect = alloc.OpenMPI
	case !d.hydraFlag && !d.hydraValue && (!p.Hosts.HydraHostfile || !unlisted):
	case d.doubtful == "":
		p.Hosts.Dialect = alloc.Hydra
	case d.bind.Binds():
		p.warn("%s is read as Open MPI reads it, and so are the hosts; for Hydra's rules, write it with one dash", d.doubtful)
	}
	if d.doubtful != "" {
		p.Hosts.Dialect = alloc.OpenMPI
	}
	p.Hosts.NoLocal = r.NoLocal
	p.Hosts.Unplaced = r.Policy().Equal(place.Policy{}) && !d.hydraValue && r.GPUsPerRank == 0 && r.CPUSet == nil &&
		!r.NoLocal && !p.Launch.Staged && !slices.ContainsFunc(p.Programs, func(p Program) bool { return p.Own != nil })
}

// useHydraVariables lets HYDRA_BINDING and HYDRA_MAPPING stand for the flags that are not given.
func (p *parser) useHydraVariables() {
	d := &p.dialect
	preset, isPreset := p.presets[theBinding]
	switch given := p.Placement.Binding.Given && (!isPreset || preset.Origin != FromFile); {
	case p.bindVariable == nil || d.bind != nil || given:
	case d.openMPI || d.doubtful != "":
		p.warn("HYDRA_BINDING=%v is left aside, as the job is placed by Open MPI's rules; give --bind-to", p.bindVariable)
	default:
		d.bind, d.hydraValue = p.bindVariable, true
	}
	if d.mapping == nil && d.bind.Binds() && p.mapVariable != nil && !d.openMPI {
		d.mapping, d.hydraValue = p.mapVariable, true
	}
}

// Request joins the command's placement with its hosts, now that it is known by whose rules those were read.
func (c *Command) Request(a *alloc.Allocation) (r place.Request, warnings []string, err error) {
	r = c.Placement
	r.Programs, r.Scheduled = slices.Clone(a.Programs), a.Batch.Hosts != nil
	r.Rankfile.Path, r.Rankfile.Ranks = a.Rankfile.Path, a.Rankfile.Ranks
	ranks := 0
	for i, given := range c.Programs {
		p := &r.Programs[i]
		p.Ranks, p.Width, p.Own = cmp.Or(given.Ranks, p.Ranks), given.Width, given.Own
		ranks += p.Ranks
	}
	switch d := c.dialect; {
	case a.ByHydra || d.hydraValue:
		if d.mapping != nil && !d.bind.Binds() {
			warnings = append(warnings, fmt.Sprintf("-map-by %v has no effect: by Hydra's rules it only orders "+
				"the bindings of a -bind-to, such as -bind-to core", d.mapping))
		}
		err = c.readAsHydra(&r, a.ByHydra)
	case !a.Rankfile.FromScheduler || !c.Hosts.Unplaced:
	case ranks <= len(a.Rankfile.Ranks):
		r.Rankfile, r.Mapping.By, r.ThreadsAsCPUs = a.Rankfile, place.ByRankfile, true
	default:
		warnings = append(warnings, fmt.Sprintf("the scheduler's %s is left aside, as it places only %d of the %d ranks",
			a.Rankfile.Path, len(a.Rankfile.Ranks), ranks))
	}
	return r, warnings, err
}

// readAsHydra replaces Open MPI's reading of -bind-to and -map-by, and if hosts is set its mapping.
func (c *Command) readAsHydra(r *place.Request, hosts bool) error {
	d := c.dialect
	fromFile := func(m matter) bool { s, ok := c.presets[m]; return ok && s.Origin == FromFile }
	if fromFile(theBinding) { // a site's defaults for Open MPI are not Hydra's
		r.Binding = place.Binding{}
	}
	if d.mapping != nil || fromFile(theMapping) {
		r.Mapping = place.Mapping{}
	}
	if hosts {
		r.Mapping, r.Oversubscribe = place.Mapping{By: place.ByCycle}, true
	}
	if d.bind != nil {
		m := r.Mapping
		onlyHosts := slices.Contains([]place.Mapper{
			place.DefaultMapper, place.BySlot, place.ByNode, place.BySequence, place.ByPattern, place.ByCycle,
		}, m.By)
		if !onlyHosts || m.Level != topo.Machine || m.PE > 0 || r.CPUList != nil || c.Launch.Staged {
			return fmt.Errorf("-bind-to %v is Hydra's, and cannot go with a placement of Open MPI's; "+
				"there, several cores for each rank are pe, as in --map-by slot:pe=2", d.bind)
		}
		r.Pinning, r.Binding = d.bind, place.Binding{}
	}
	r.PinningMap = d.mapping
	for i := range r.Programs {
		if r.Programs[i].Own != nil && !hosts && d.openMPI {
			return errors.New("a value of Hydra's holds for the whole job, so no program can have its own --map-by or --bind-to")
		}
		r.Programs[i].Own = nil
	}
	return nil
}
