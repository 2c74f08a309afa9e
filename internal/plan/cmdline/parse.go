package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Context is what a command line is read in.
type Context struct {
	Environ        []string
	ParameterFiles []string // the strongest first; missing ones are skipped
	Planning       bool     // the command is `muster plan`
}

// Getenv returns a variable's value, or "".
func (c Context) Getenv(name string) string {
	for _, entry := range slices.Backward(c.Environ) {
		if rest, ok := strings.CutPrefix(entry, name); ok && strings.HasPrefix(rest, "=") {
			return rest[1:]
		}
	}
	return ""
}

// word is an option with its arguments, or (with no option) a program with its own.
type word struct {
	option   *Option
	spelling string
	args     []string
	program  int
}

func (w word) String() string { return words.Shell(append([]string{w.spelling}, w.args...)...) }

type parser struct {
	Command
	Context
	options   []*Option
	byName    map[string]*Option
	current   int // the program whose options are being applied
	perObject place.Mapping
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
	p.Busy = BusyShare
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
	if err := p.applySettings(all); err != nil {
		return nil, err
	}
	if err := p.applyFlags(all); err != nil {
		return nil, err
	}
	return &p.Command, p.finish()
}

// dashes are what people get when they paste "--" from a web page or a mail.
const dashes = "-‐‑‒–—―−"

// split divides arguments into options and programs.
func (p *parser) split(args []string) (split []word, err error) {
	for program := 0; len(args) > 0; {
		name := strings.TrimLeft(args[0], dashes)
		if args[0] == "--" || name == args[0] {
			if args[0] == "--" {
				args = args[1:]
			}
			end := slices.Index(args, ":")
			if end == 0 || end == len(args)-1 {
				return nil, errors.New("a program is missing beside \":\", which separates programs")
			} else if end < 0 {
				return append(split, word{args: args, program: program}), nil
			}
			split = append(split, word{args: args[:end], program: program})
			args, program = args[end+1:], program+1
			continue
		}
		w := word{spelling: args[0], program: program}
		args = args[1:]
		if before, value, joined := strings.Cut(name, "="); joined && p.byName[before] != nil {
			name, w.spelling, w.args = before, strings.TrimSuffix(w.spelling, "="+value), []string{value}
		}
		if w.option = p.byName[name]; w.option == nil {
			return nil, p.unknownOption(w.spelling, name)
		}
		missing := w.option.arity() - len(w.args)
		if missing < 0 {
			return nil, fmt.Errorf("%s takes no value", w.spelling)
		} else if missing > len(args) {
			return nil, fmt.Errorf("%s needs a value: %[1]s %s", w.spelling, w.option.Value)
		}
		w.args, args = append(w.args, args[:missing]...), args[missing:]
		split = append(split, w)
	}
	return split, nil
}

func (p *parser) unknownOption(spelling, name string) error {
	name, _, _ = strings.Cut(name, "=")
	var names, shown []string
	for _, o := range p.options {
		for _, n := range o.Names() {
			names, shown = append(names, strings.TrimLeft(n, "-")), append(shown, n)
		}
	}
	near := words.Nearest(name, names)
	if longer, err := abbreviationOf(name, strings.Join(names, " ")); err == nil && len(name) > 2 {
		near = longer
	}
	if near != "" {
		return fmt.Errorf("unknown option %s; did you mean %s?", spelling, shown[slices.Index(names, near)])
	}
	if bare := strings.TrimRight(name, "0123456789"); p.byName[bare] != nil && p.byName[bare].arity() == 1 {
		return fmt.Errorf("unknown option %s; did you mean -%s %s?", spelling, bare, name[len(bare):])
	}
	return fmt.Errorf("unknown option %s; --help lists the options", spelling)
}

// expandAppFile replaces --app by the programs in its file, one a line.
func (p *parser) expandAppFile(given []word) ([]word, error) {
	i := slices.IndexFunc(given, func(w word) bool { return w.option == p.byName["app"] })
	if i < 0 {
		return given, nil
	}
	path := given[i].args[0]
	if last := given[len(given)-1]; last.option == nil {
		return nil, fmt.Errorf("%s names the programs, so %q cannot follow; put it in the file", given[i], strings.Join(last.args, " "))
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--app: %w", err)
	}
	all, programs := slices.Clone(given), 0
	for _, line := range textfile.Lines(text) {
		args, err := splitQuoted(line.Text)
		var more []word
		if err == nil {
			more, err = p.split(args)
		}
		if err == nil && slices.ContainsFunc(more, func(w word) bool { return w.option == p.byName["app"] }) {
			err = errors.New("one --app file cannot name another")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, line.Number, err)
		}
		for _, w := range more {
			w.program = programs
			if all = append(all, w); w.option == nil {
				programs++
			}
		}
	}
	if programs == 0 {
		return nil, fmt.Errorf("%s names no program; write lines such as \"-n 2 ./a.out\"", path)
	}
	return all, nil
}

// splitQuoted splits a line into words as a shell would, but expands nothing.
func splitQuoted(line string) (args []string, err error) {
	var current []byte
	var quote byte
	started := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(line):
			i++
			current, started = append(current, line[i]), true
		case quote != 0:
			current = append(current, c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == '#' && !started:
			return args, nil
		case c != ' ' && c != '\t':
			current, started = append(current, c), true
		case started:
			args, current, started = append(args, string(current)), nil, false
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a closing %c is missing", quote)
	}
	if started {
		args = append(args, string(current))
	}
	return args, nil
}

func (p *parser) applyFlags(all []word) error {
	first := map[*Option]word{}
	decided := map[string]word{}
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
	}
	return nil
}

// decision tells how a matter stands, or "" if it is open.
func (p *parser) decision(matter string) string {
	switch m := p.Placement.Mapping; matter {
	case "mapping":
		return place.Mapping{By: m.By, Level: m.Level, PerObject: m.PerObject}.String()
	case "binding":
		return p.Placement.Binding.String()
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

// finish settles what depends on several options.
func (p *parser) finish() error {
	m := &p.Placement.Mapping
	switch per := p.perObject; {
	case per.By == place.DefaultMapper:
	case m.By == place.DefaultMapper:
		m.By, m.Level, m.PerObject = per.By, per.Level, per.PerObject
	case per.Level == topo.Machine && m.By != place.ByPattern:
		p.Hosts.PerHost = per.PerObject // beside a mapping, -N only counts the ranks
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
	if lists := p.Hosts.Programs; p.Launch.Staged && slices.ContainsFunc(lists, func(l alloc.List) bool { return l != alloc.List{} && l != lists[0] }) {
		return errors.New("--staged runs all programs' tasks on the same hosts; name those once, before the first program")
	}
	p.Placement.Width = p.width()
	if p.Show.Help || p.Show.Version || p.Planning && len(p.Programs) == 1 {
		return nil
	}
	if slices.ContainsFunc(p.Programs, func(program Program) bool { return len(program.Args) == 0 }) {
		return errors.New("no program is named; write it after the options, as in: mpirun -n 2 ./a.out")
	}
	return nil
}

// width reads how many threads a rank will run, from what its environment will hold.
func (p *parser) width() place.Width {
	for _, name := range []string{"OMP_NUM_THREADS", "GOMAXPROCS", "SLURM_CPUS_PER_TASK"} {
		value, exported := p.Exported(name, p.Context)
		if !exported {
			value = p.Getenv(name)
		}
		outermost, _, _ := strings.Cut(value, ",")
		if n, err := positive(outermost); err == nil {
			return place.Width{Threads: n, Variable: name}
		}
	}
	return place.Width{}
}

// Rewrite returns the command line with more flags. They replace any that settle the same matters.
func (c *Command) Rewrite(flags ...string) []string {
	replaced := func(o *Option) bool {
		general := map[string]string{"mapping": "--map-by", "binding": "--bind-to"}[o.decides]
		return slices.ContainsFunc(flags, func(flag string) bool { return flag == general || slices.Contains(o.Names(), flag) })
	}
	var args []string
	pending := flags
	for _, w := range c.words {
		if w.option == nil {
			args, pending = slices.Concat(args, pending, w.args, []string{":"}), nil
		} else if !replaced(w.option) {
			args = append(append(args, w.spelling), w.args...)
		}
	}
	if len(c.words) > 0 && c.words[len(c.words)-1].option == nil {
		args = args[:len(args)-1]
	}
	return append(args, pending...)
}

// Exported returns the value that -x gives a variable in the first program, if it gives one.
func (c *Command) Exported(name string, ctx Context) (value string, ok bool) {
	for _, e := range slices.Concat(c.Exports, c.Programs[0].Exports) {
		if e.Assigned && e.Name == name {
			value, ok = e.Value, true
		} else if e.Matches(name) && ctx.Getenv(name) != "" {
			value, ok = ctx.Getenv(name), true
		}
	}
	return value, ok
}
