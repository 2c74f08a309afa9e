package cmdline

import "strings"

// Option is one row of the option table.
type Option struct {
	Spellings string // separated by spaces; each is accepted with one dash or two
	Value     string // a word for each argument
	Help      string
	Settings  string // the parameters that mean the same, separated by spaces
	Variable  string // a variable that means the same
	Choices   string // values to offer in completion
	Support   Support

	scope   scope
	reach   bool // it says how to reach hosts
	decides matter
	set     func(p *parser, args []string) error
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
	planOnly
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
		{"Independent tasks", taskOptions()},
		{"Other flags of Open MPI", otherOptions()},
	}
}

// Names returns the option's spellings, the usual one first.
func (o *Option) Names() []string { return strings.Fields(o.Spellings) }

func (o *Option) arity() int { return len(strings.Fields(o.Value)) }
