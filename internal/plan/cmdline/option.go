package cmdline

import (
	"cmp"
	"slices"
	"strings"
)

// Option is one row of the option table.
type Option struct {
	Spellings string // separated by spaces; each is accepted with one dash or two
	Value     string // a word for each argument
	Help      string
	Settings  string // the parameters that mean the same, separated by spaces
	Variable  string // the variables that mean the same, the weakest first
	Choices   string // values to offer in completion
	Support   Support

	scope   scope
	reach   bool // it says how to reach hosts
	hydra   bool // it is Hydra's alone, and as a flag asks for Hydra's rules for hosts
	decides matter
	set     func(p *parser, args []string) error

	advise   func(value string) string // for a refusal: what stands for this very value, or ""
	harmless []string                  // for a variable or setting: values that ask for what muster does anyway
}

func accepted(spellings, value, why string) Option {
	return Option{Spellings: spellings, Value: value, Support: NeedsNoAction, Help: why}
}

func refused(spellings, value, why string, settings ...string) Option {
	return Option{Spellings: spellings, Value: value, Support: Refused, Help: why,
		Settings: strings.Join(settings, " ")}
}

func (o Option) from(variables string) Option {
	o.Variable = variables
	return o
}

func (o Option) unless(harmless ...string) Option {
	o.harmless = harmless
	return o
}

func (o Option) advising(advise func(value string) string) Option {
	o.advise = advise
	return o
}

func (o *Option) isHarmless(value string) bool {
	return slices.Contains(o.harmless, strings.ToLower(strings.TrimSpace(value)))
}

// reason says why an option is refused, and what to use instead.
func (o *Option) reason(args []string) string {
	if o.advise == nil {
		return o.Help
	}
	return cmp.Or(o.advise(args[0]), o.Help)
}

// matter is something that several options can settle. Two flags that settle it differently conflict.
type matter string

const (
	theMapping matter = "mapping"
	theBinding matter = "binding"
	theCount   matter = "number of ranks for each host or package"
)

// Support says what muster does about an option.
type Support int

// No option is dropped silently: Help gives the reason for the last two.
const (
	Works Support = iota
	NeedsNoAction
	Refused
)

type scope int

const (
	wholeJob   scope = iota // the first program to give it decides
	cumulative              // every use counts, wherever it stands
	oneProgram
	laterProgram // before the first program it holds for all; after a colon, for that program alone
	readEarly    // a variable that is read before the flags
	planOnly
	tuneOnly
	planOrTune
)

// Group is a heading of the reference and its options.
type Group struct {
	Title   string
	Options []Option
}

// Table returns all options.
func Table() []Group {
	return []Group{
		{"Programs", programOptions()},
		{"Hosts and slots", hostOptions()},
		{"Mapping, ranking and binding", placementOptions()},
		{"Older spellings", oldPlacementOptions()},
		{"Seeing the plan", showOptions()},
		{"Environment and settings", environmentOptions()},
		{"Starting and ending", launchOptions()},
		{"Input and output", outputOptions()},
		{"Finding mistakes", checkOptions()},
		{"Where the time goes", profileOptions()},
		{"Independent tasks", taskOptions()},
		{tuneTitle, tuneOptions()},
		{"Other flags of Open MPI", otherOptions()},
		{"Flags of Hydra", hydraOptions()},
		{"Flags of Intel MPI and Cray PALS", vendorOptions()},
	}
}

// Names returns the option's spellings, the usual one first.
func (o *Option) Names() []string { return strings.Fields(o.Spellings) }

func (o *Option) arity() int { return len(strings.Fields(o.Value)) }
