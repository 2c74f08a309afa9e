package cmdline

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Tune is what `muster tune` is to compare, by what measure, and for how long. A zero field leaves the default.
type Tune struct {
	Budget    time.Duration
	Rounds    int
	Threads   bool
	Libraries bool
	Figure    *regexp.Regexp // nil for wall time
	Maximize  bool
}

// AboutTune describes the command, for its help and its man page.
const AboutTune = `Run a job many times under candidate placements, and name the fastest, if one
is faster beyond the noise. The last line is the command to use.

It takes the arguments of muster run, and --budget, --rounds, --threads,
--try-libmpi, --minimize and --maximize. --json prints the flags to add, and all
times. --do-not-launch and --topology only list the candidates.`

const tuneTitle = "Finding the fastest placement"

func tuneOptions() []Option {
	return []Option{
		{Spellings: "--budget", Value: "TIME", scope: tuneOnly, set: setBudget,
			Help: "`muster tune` only: how long all runs may take together. The default is `5m`."},
		{Spellings: "--rounds", Value: "N", scope: tuneOnly,
			Help: "`muster tune` only: time each candidate at most N times. The default is 40.",
			set:  count(func(p *parser) *int { return &p.Tune.Rounds })},
		{Spellings: "--threads", scope: tuneOnly,
			Help: "`muster tune` only: also try each split of the job's cores between ranks and their threads.",
			set:  toggle(func(p *parser) *bool { return &p.Tune.Threads })},
		{Spellings: "--try-libmpi", scope: tuneOnly,
			Help: "`muster tune` only: try each candidate on muster's MPI library and on the program's own.",
			set:  toggle(func(p *parser) *bool { return &p.Tune.Libraries })},
		{Spellings: "--minimize", Value: "PATTERN", scope: tuneOnly, set: setFigure(false),
			Help: "`muster tune` only: in place of wall time, compare a number that the program prints. " +
				"It is the regular expression's first group, or else the first number from the match on."},
		{Spellings: "--maximize", Value: "PATTERN", scope: tuneOnly, set: setFigure(true),
			Help: "`muster tune` only: the same, where higher is better."},
	}
}

func setBudget(p *parser, args []string) error {
	err := duration(func(p *parser) *time.Duration { return &p.Tune.Budget })(p, args)
	if err == nil && p.Tune.Budget == 0 {
		return errors.New("leaves no time for any run; give one such as 10m")
	}
	return err
}

func setFigure(maximize bool) func(*parser, []string) error {
	return func(p *parser, args []string) (err error) {
		if args[0] == "" {
			return errors.New("the value is empty; is a shell variable unset?")
		} else if p.Tune.Figure != nil && p.Tune.Maximize != maximize {
			return errors.New("candidates are compared by one figure; keep --minimize or --maximize")
		}
		p.Tune.Maximize = maximize
		p.Tune.Figure, err = regexp.Compile(args[0])
		return err
	}
}

// Unyielding returns the flags that settle the mapping and the binding in an older spelling, or "". A later --map-by
// or --bind-to does not override such a flag, but is refused.
func (c *Command) Unyielding() (mapping, binding string) {
	for _, w := range c.words {
		switch {
		case w.option == nil || w.program > 0 || is(w, "--map-by", "--bind-to") || w.option.hydra:
		case w.option.decides == theMapping || is(w, "--npersocket"):
			mapping = w.String()
		case w.option.decides == theBinding:
			binding = w.String()
		}
	}
	return mapping, binding
}

// Tuned returns a command line of `muster tune` as one that launches the job, with more flags after its own.
// In added, the command's own flags are all kept. In replaced, those that the new ones override are left out.
func (c *Command) Tuned(flags ...string) (added, replaced []string) {
	onlyTunes := func(w word) bool {
		return w.option != nil && (w.option.scope == tuneOnly || is(w, "--json", "--topology", "--do-not-launch"))
	}
	overridden := func(w word) bool {
		if w.option == nil || w.program > 0 || isQualifier(w) {
			return false
		} else if is(w, "-x") {
			name, _, _ := strings.Cut(w.args[0], "=")
			return slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, name+"=") })
		}
		return is(w, flags...)
	}
	kept := slices.DeleteFunc(slices.Clone(c.words), onlyTunes)
	return spell(kept, flags), spell(slices.DeleteFunc(kept, overridden), flags)
}
