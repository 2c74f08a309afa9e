package cmdline

import (
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
)

// Context is what a command line is read in.
type Context struct {
	Environ        []string
	ParameterFiles []string // the strongest first; missing ones are skipped
	FabricSettings []string // the parameters that muster's library reads for a fabric
	Planning       bool     // the command is `muster plan`
	Tuning         bool     // it is `muster tune`
	OnlyReach      bool     // of the settings, only those that say how to reach hosts apply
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

// Inheritance is which of the caller's variables go to a program's hosts.
type Inheritance struct {
	Only  bool // not all, but the Names
	Names []string

	given bool
}

// InheritanceOf returns a program's own choice, or else the job's.
func (c *Command) InheritanceOf(p *Program) Inheritance {
	if p.inherit.given {
		return p.inherit
	}
	return c.inherit
}

func ofJob(p *parser) *Inheritance     { return &p.inherit }
func ofProgram(p *parser) *Inheritance { return &p.program().inherit }

// inheritOnly makes Hydra's flags for all variables, for none, or with an argument for a list.
func inheritOnly(whose func(*parser) *Inheritance, only bool) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		choice := whose(p)
		if choice.Only, choice.given = only, true; len(args) == 0 {
			choice.Names = nil
		} else {
			choice.Names = append(choice.Names, strings.FieldsFunc(args[0], func(r rune) bool { return r == ',' })...)
		}
		return nil
	}
}

// Exported returns the value that -x gives a variable in the first program, if it gives one.
func (c *Command) Exported(name string, ctx Context) (value string, ok bool) {
	return c.ExportedTo(&c.Programs[0], name, ctx)
}

// ExportedTo is Exported for any program.
func (c *Command) ExportedTo(program *Program, name string, ctx Context) (value string, ok bool) {
	for _, e := range slices.Concat(c.Exports, program.Exports) {
		if e.Assigned && e.Name == name {
			value, ok = e.Value, true
		} else if e.Matches(name) && ctx.Getenv(name) != "" {
			value, ok = ctx.Getenv(name), true
		}
	}
	return value, ok
}

// seenBy returns the value that a variable has for a program's ranks.
func (p *parser) seenBy(program *Program, name string) string {
	if value, exported := p.ExportedTo(program, name, p.Context); exported {
		return value
	}
	return p.Getenv(name)
}

// width reads how many threads a program's ranks will run, from what their environment will hold.
func (p *parser) width(program *Program) place.Width {
	for _, name := range []string{"OMP_NUM_THREADS", "GOMAXPROCS", "SLURM_CPUS_PER_TASK"} {
		value := p.seenBy(program, name)
		outermost, _, _ := strings.Cut(value, ",")
		if n, err := positive(outermost); err == nil {
			// PBS sets both of these in every job.
			fromPBS := name == "OMP_NUM_THREADS" && p.Getenv("PBS_JOBID") != "" && value == p.Getenv("NCPUS")
			return place.Width{Threads: n, Variable: name, FromPBS: fromPBS}
		}
	}
	return place.Width{}
}
