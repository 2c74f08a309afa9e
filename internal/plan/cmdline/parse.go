package cmdline

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

type parser struct {
	Command
	Context
	options   []*Option
	byName    map[string]*Option
	current   int           // the program whose options are being applied
	perObject place.Mapping // from -N and its kin
	// strength ranks the setting or flag that is being applied. The other two
	// are its values when the mapper and perObject were last set.
	strength, mapperStrength, perObjectStrength int
}

func (p *parser) program() *Program { return &p.Programs[p.current] }
func (p *parser) list() *alloc.List { return &p.Hosts.Programs[p.current] }
func (p *parser) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// Parse reads a command line. Flags override variables, which override parameter files.
func Parse(args []string, ctx Context) (*Command, error) {
	p := &parser{Context: ctx, byName: map[string]*Option{}}
	p.Busy, p.presets = BusyShare, map[matter]Setting{}
	p.Launch = Launch{Grace: 3 * time.Second, HostTimeout: 20 * time.Second, Concurrent: 64}
	for _, group := range Table() {
		for i := range group.Options {
			o := &group.Options[i]
			p.options = append(p.options, o)
			for _, name := range o.Names() {
				p.byName[strings.TrimLeft(name, "-")] = o
			}
		}
	}
	var err error
	if p.words, err = p.split(args); err != nil {
		return nil, err
	}
	all, err := p.expandAppFile(p.words)
	if err != nil {
		return nil, err
	}
	programs := 1
	if len(all) > 0 {
		programs = all[len(all)-1].program + 1
	}
	p.Programs, p.Hosts.Programs = make([]Program, programs), make([]alloc.List, programs)
	if err := p.gatherSettings(all); err != nil {
		return nil, err
	}
	if err := p.applySettings(); err != nil {
		return nil, err
	}
	if err := p.applyFlags(all); err != nil {
		return nil, err
	}
	return &p.Command, p.finish()
}

func (p *parser) applyFlags(all []word) error {
	first := map[*Option]word{}
	decided := map[matter]word{}
	p.strength = math.MaxInt
	for _, w := range all {
		p.current = w.program
		o := w.option
		if o == nil {
			p.program().Args = w.args
			continue
		}
		if earlier, ok := first[o]; ok && o.scope == wholeJob && earlier.program != w.program {
			if !slices.Equal(earlier.args, w.args) {
				p.warn("%v holds for the whole job, so %v is left aside", earlier, w)
			}
			continue
		}
		first[o] = w
		before := p.decision(o.decides)
		if err := p.apply(o, w.args); err != nil {
			return fmt.Errorf("%v: %w", w, err)
		}
		if earlier, ok := decided[o.decides]; ok && earlier.option != o && before != "" && before != p.decision(o.decides) {
			return fmt.Errorf("%v and %v both set the %s; keep one", earlier, w, o.decides)
		}
		if p.decision(o.decides) != "" {
			decided[o.decides] = w
		}
		if before != p.decision(o.decides) {
			delete(p.presets, o.decides)
		}
	}
	return nil
}

// decision tells how a matter stands, or "" if it is open.
func (p *parser) decision(about matter) string {
	switch m := p.Placement.Mapping; about {
	case theMapping:
		return place.Mapping{By: m.By, Level: m.Level, PerObject: m.PerObject}.String()
	case theBinding:
		if p.Placement.Binding.Given {
			return p.Placement.Binding.String()
		}
	case theCount:
		return p.perObject.String()
	}
	return ""
}

func (p *parser) apply(o *Option, args []string) error {
	switch {
	case o.Support == Refused:
		return errors.New(strings.TrimSuffix(o.Help, "."))
	case o.scope == planOnly && !p.Planning:
		return errors.New("this starts no job; use `muster plan` with the same arguments")
	case o.set == nil:
		return nil
	}
	return o.set(p, args)
}

// settleMapping chooses among the options that imply a mapper.
func (p *parser) settleMapping() error {
	m := &p.Placement.Mapping
	switch per := p.perObject; {
	case per.By == place.DefaultMapper:
	case m.By != place.DefaultMapper && m.By != place.ByPattern && per.Level == topo.Machine:
		p.Hosts.PerHost = per.PerObject // beside a mapping, -N only counts the ranks
	case m.By == place.DefaultMapper || p.perObjectStrength > p.mapperStrength:
		m.By, m.Level, m.PerObject = per.By, per.Level, per.PerObject
		delete(p.presets, theMapping)
	case p.perObjectStrength < p.mapperStrength:
		delete(p.presets, theCount)
	case m.By != per.By || m.Level != per.Level || m.PerObject != per.PerObject:
		return fmt.Errorf("--map-by %v and a count that means --map-by %v both set the mapping; keep one", *m, per)
	}
	if p.Hosts.Rankfile != "" {
		m.By, m.Level = place.ByRankfile, topo.Machine
	} else if m.By == place.ByRankfile {
		return errors.New("--map-by rankfile needs the file: --map-by rankfile:file=PATH")
	}
	if lama := p.Placement.LAMA; m.By == place.DefaultMapper && (lama.Loops != nil || lama.Bind.Count > 0 || lama.Limits != nil) {
		m.By = place.ByLAMA
	}
	if m.By == place.DefaultMapper && p.Hosts.FaultGroups != "" {
		m.By = place.ByFaultGroup
	}
	return nil
}

// finish settles what depends on several options.
func (p *parser) finish() error {
	if err := p.settleMapping(); err != nil {
		return err
	}
	if lists := p.Hosts.Programs; p.Launch.Staged && slices.ContainsFunc(lists, func(l alloc.List) bool { return l != alloc.List{} && l != lists[0] }) {
		return errors.New("--staged runs all programs' tasks on the same hosts; name those once, before the first program")
	}
	for i := range p.Programs {
		p.Programs[i].Width = p.width(&p.Programs[i])
	}
	if p.Show.Help || p.Show.Version || p.Planning && len(p.Programs) == 1 {
		return nil
	}
	if slices.ContainsFunc(p.Programs, func(program Program) bool { return len(program.Args) == 0 }) {
		return errors.New("no program is named; write it after the options, as in: mpirun -n 2 ./a.out")
	}
	return nil
}
