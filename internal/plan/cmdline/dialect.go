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
	bind, mapping     *place.Pinning // as Hydra reads them
	bindWord, mapWord word
	openMPIBinding    bool   // a --bind-to means nothing to Hydra
	hydraValue        bool   // one of those means nothing to Open MPI
	hydraFlag         bool   // a flag about hosts or binding is Hydra's alone
	openMPI           bool   // a mapping or a host list is Open MPI's alone
	doubtful          string // a --map-by that is Open MPI's only by its dashes
}

// readPinnings reads -bind-to and -map-by as Hydra does, and returns the words that Open MPI can read.
func (p *parser) readPinnings(all []word) (rest []word, err error) {
	d := &p.dialect
	for _, w := range all {
		forOpenMPI := true
		switch o := w.option; {
		case o == nil:
		case o == p.byName["bind-to"] || o == p.byName["map-by"] || o == p.byName["binding"]:
			if forOpenMPI, err = p.readPinning(w); err != nil {
				return nil, w.blame(err)
			}
		case o.decides == theMapping || o.decides == theCount || o == p.byName["nooversubscribe"] || w.spelling == "-H":
			d.openMPI = true
		}
		if forOpenMPI {
			rest = append(rest, w)
		}
	}
	if d.hydraValue {
		d.doubtful = ""
	}
	d.openMPI = d.openMPI || d.openMPIBinding && d.mapping != nil
	return rest, nil
}

// readPinning notes what one such word means to Hydra, and reports whether Open MPI's reading should get it too.
func (p *parser) readPinning(w word) (forOpenMPI bool, err error) {
	d, o := &p.dialect, w.option
	maps := o.decides == theMapping
	pinning, err := place.ParsePinning(w.args[0])
	if err == nil && maps && !pinning.IsObjects() {
		err = place.ErrNoPinning
	}
	forOpenMPI = !o.hydra && knownToOpenMPI(o, w.args)
	switch {
	case err == nil:
		d.hydraValue = d.hydraValue || !forOpenMPI
	case o.hydra && strings.Contains(w.args[0], "="):
		return false, errors.New(intelBinding)
	case o.hydra || !forOpenMPI && !errors.Is(err, place.ErrNoPinning):
		return false, err
	default: // it is Open MPI's, or a typo that its reading explains
		d.openMPI, d.openMPIBinding = d.openMPI || maps && !isQualifier(w), d.openMPIBinding || !maps
		return true, nil
	}
	value, earlier := &d.bind, &d.bindWord
	if maps {
		value, earlier = &d.mapping, &d.mapWord
	}
	switch {
	case *value == nil || earlier.args[0] == w.args[0]:
	case earlier.program != w.program && d.hydraValue:
		return false, fmt.Errorf("it differs from %v, but Hydra's values hold for the whole job; "+
			"give each program Open MPI's, such as --map-by slot:pe=2", *earlier)
	case earlier.program != w.program:
		d.openMPI = true
	case d.hydraValue:
		p.warn("%v overrides %v", w, *earlier)
	}
	if *value, *earlier = pinning, w; maps && !strings.HasPrefix(w.spelling, "-m") {
		d.doubtful = w.String()
	}
	return forOpenMPI, nil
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

// placesAsOpenMPI reports whether anything but --map-by itself asks for a placement that Hydra lacks.
func (p *parser) placesAsOpenMPI() bool {
	d, r, m := &p.dialect, &p.Placement, p.Placement.Mapping
	isPreset := func(about matter) bool {
		s, ok := p.presets[about]
		return ok && s.Origin != FromFile
	}
	isOwn := func(program Program) bool { // Hydra's values hold for the job wherever they stand
		return program.Own != nil && (d.bind == nil && d.mapping == nil || program.Own.Mapping.PE > 0)
	}
	namesCPUs := r.CPUList != nil || p.Hosts.Rankfile != "" || m.By == place.ByLAMA
	qualified := m.PE > 0 || m.Span || m.Threads || r.ThreadsAsCPUs || r.Ranking.By != place.DefaultOrder
	namesRelease := r.Compat != place.Native || p.Show.Diff != nil
	return isPreset(theMapping) || isPreset(theCount) || namesCPUs || qualified || namesRelease ||
		p.Launch.Staged || p.Hosts.FaultGroups != "" || slices.ContainsFunc(p.Programs, isOwn)
}

// chooseDialect tells the host list which rules the command line asks for.
func (p *parser) chooseDialect() {
	d, r := &p.dialect, &p.Placement
	d.openMPI = d.openMPI || p.placesAsOpenMPI()
	p.useHydraVariables()
	forHydra := d.hydraFlag || d.hydraValue || p.Hosts.HydraHostfile && p.Hosts.Programs[0] == alloc.List{}
	if d.openMPI || d.doubtful != "" {
		p.Hosts.Dialect = alloc.OpenMPI
	} else if forHydra {
		p.Hosts.Dialect = alloc.Hydra
	}
	if forHydra && !d.openMPI && d.doubtful != "" && d.bind.Binds() {
		p.warn("%s is read as Open MPI reads it, and so are the hosts; for Hydra's rules, write it with one dash",
			d.doubtful)
	}
	p.Hosts.NoLocal = r.NoLocal
	p.Hosts.Unplaced = r.Policy().Equal(place.Policy{}) && !d.hydraValue && r.GPUsPerRank == 0 && r.CPUSet == nil &&
		!r.NoLocal && !p.Launch.Staged && p.Many.Ensemble == "" &&
		!slices.ContainsFunc(p.Programs, func(p Program) bool { return p.Own != nil })
}

// useHydraVariables lets HYDRA_BINDING and HYDRA_MAPPING stand for the flags that are not given.
func (p *parser) useHydraVariables() {
	d := &p.dialect
	preset, isPreset := p.presets[theBinding]
	switch given := p.Placement.Binding.Given && (!isPreset || preset.Origin != FromFile); {
	case p.bindVariable == nil || d.bind != nil || given:
	case d.openMPI || d.doubtful != "":
		p.warn("HYDRA_BINDING=%v is left aside, as the job is placed by Open MPI's rules; give --bind-to",
			p.bindVariable)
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
				"the bindings of a -bind-to; add one, or use Open MPI's form, such as --map-by slot:pe=2", d.mapping))
		}
		err = c.readAsHydra(&r, a.ByHydra)
	case !a.Rankfile.FromScheduler || !c.Hosts.Unplaced:
	case ranks <= len(a.Rankfile.Ranks):
		r.Rankfile, r.Mapping.By, r.ThreadsAsCPUs = a.Rankfile, place.ByRankfile, true
	default:
		warnings = append(warnings,
			fmt.Sprintf("the scheduler's %s is left aside, as it places only %d of the %d ranks",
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
			return errors.New("a value of Hydra's holds for the whole job, " +
				"so no program can have its own --map-by or --bind-to")
		}
		r.Programs[i].Own = nil
	}
	return nil
}
