package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

type parser struct {
	Command
	Context
	options   []*Option
	byName    map[string]*Option
	known     []string      // the names of settings, once they are needed
	current   int           // the program whose options are being applied
	perObject place.Mapping // from -N and its kin
	// strength ranks the setting or flag that is being applied. The other two
	// are its values when the mapper and perObject were last set.
	strength, mapperStrength, perObjectStrength int

	bindVariable, mapVariable *place.Pinning // HYDRA_BINDING and HYDRA_MAPPING
	starterSource             string         // the flag or setting that chose the starter
}

func (p *parser) program() *Program { return &p.Programs[p.current] }
func (p *parser) list() *alloc.List { return &p.Hosts.Programs[p.current] }
func (p *parser) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

func newParser(ctx Context) *parser {
	const spellings = 400 // about; a map that grows takes twice as long to fill
	p := &parser{Context: ctx, byName: make(map[string]*Option, spellings)}
	for _, group := range Table() {
		for i := range group.Options {
			o := &group.Options[i]
			p.options = append(p.options, o)
			for name := range strings.FieldsSeq(o.Spellings) {
				p.byName[strings.TrimLeft(name, "-")] = o
			}
		}
	}
	return p
}

// Parse reads a command line. Flags override variables, which override parameter files.
func Parse(args []string, ctx Context) (*Command, error) {
	p := newParser(ctx)
	p.Busy, p.presets = BusyShare, map[matter]Setting{}
	p.Launch = Launch{Grace: 3 * time.Second, HostTimeout: 20 * time.Second, Concurrent: 64}
	var err error
	if p.words, err = p.split(args); err != nil {
		return nil, err
	}
	all, err := p.expandFiles(p.words)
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
	if all, err = p.readPinnings(all); err != nil {
		return nil, err
	}
	own, err := p.applyFlags(all)
	if err != nil {
		return nil, err
	}
	if err := p.settleMapping(); err != nil {
		return nil, err
	}
	if err := p.applyOwnPolicies(own); err != nil {
		return nil, err
	}
	p.warnOfIgnored(all)
	return &p.Command, p.finish()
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
		return errors.New(strings.TrimSuffix(o.reason(args), "."))
	case o.scope == tuneOnly && !p.Tuning:
		return errors.New("this is for comparing placements; use `muster tune` with the same arguments")
	case o.scope == planOnly && !p.Planning, o.scope == planOrTune && !p.Planning && !p.Tuning:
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
		if p.Hosts.PerHost != 0 && p.Hosts.PerHost != per.PerObject {
			p.warn("-N %d overrides -ppn %d", per.PerObject, p.Hosts.PerHost)
		}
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
		flagged := p.mapperStrength == p.strength || p.perObjectStrength == p.strength
		if m.By != place.DefaultMapper && m.By != place.ByRankfile && flagged {
			p.warn("the rankfile %s gives each rank its host and CPUs, and overrides --map-by %v", p.Hosts.Rankfile, *m)
		}
		m.By, m.Level = place.ByRankfile, topo.Machine
	} else if m.By == place.ByRankfile {
		return errors.New("--map-by rankfile needs the file: --map-by rankfile:file=PATH")
	}
	lama := p.Placement.LAMA
	if m.By == place.DefaultMapper && (lama.Loops != nil || lama.Bind.Count > 0 || lama.Limits != nil) {
		m.By = place.ByLAMA
	}
	if m.By == place.DefaultMapper && p.Hosts.FaultGroups != "" {
		m.By = place.ByFaultGroup
	}
	return nil
}

// warnOfIgnored names what was meant for another launcher, or mistyped, and would pass unnoticed.
func (p *parser) warnOfIgnored(all []word) {
	for _, o := range p.options {
		for name := range strings.FieldsSeq(o.Variable) {
			for i := range p.Programs {
				value := p.seenBy(&p.Programs[i], name)
				if o.Support == Refused && value != "" && !o.isHarmless(value) && !p.OnlyReach {
					p.warn("%s=%s is ignored. %s", name, words.Shell(value), o.reason([]string{value}))
				}
			}
		}
	}
	for _, w := range all {
		if program := p.Programs[w.program].Args; w.spelling == "-s" && len(program) > 0 && program[0] == "all" {
			p.warn("-s sends the program, here one named all, to the other hosts; Intel MPI's -s all is --stdin all")
		}
	}
	if i := strings.LastIndexAny(p.Output.Dir, ":"); i >= 0 {
		for qualifier := range strings.SplitSeq(p.Output.Dir[i+1:], ",") {
			if near := words.Nearest(qualifier, strings.Fields(outputQualifiers)); near != "" && near != qualifier {
				p.warn("the output goes to a directory named %s; did you mean :%s?", words.Shell(p.Output.Dir), near)
			}
		}
	}
}

// finish settles what depends on several options.
func (p *parser) finish() error {
	p.chooseDialect()
	if err := p.settleCheck(); err != nil {
		return err
	}
	p.Hosts.Direct = p.Launch.Starter == "ssh" || p.Launch.Starter == "local"
	if p.Launch.Starter == "local" && !p.Planning {
		p.Hosts.LocalOnly = p.starterSource
	}
	isOther := func(l alloc.List) bool { return l != alloc.List{} && l != p.Hosts.Programs[0] }
	if p.Launch.Staged && slices.ContainsFunc(p.Hosts.Programs, isOther) {
		return errors.New("--staged runs all programs' tasks on the same hosts; name those once, " +
			"before the first program")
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
	uncounted := slices.IndexFunc(p.Programs, func(program Program) bool { return program.Ranks == 0 })
	if uncounted >= 0 && len(p.Programs) > 1 && p.Hosts.Dialect != alloc.Hydra {
		return fmt.Errorf("with several programs, each needs its own -n, and %s has none\n%s",
			words.Shell(p.Programs[uncounted].Args[0]), loneColon)
	}
	return nil
}
