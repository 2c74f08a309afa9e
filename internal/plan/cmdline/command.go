// Package cmdline reads mpirun's command line, and the settings that Open MPI
// takes from variables and parameter files. One table holds every spelling,
// its meaning and its help.
package cmdline

import (
	"path"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// Command is everything that a command line asks for.
type Command struct {
	Programs  []Program
	Placement place.Request // without its programs and the rankfile's contents
	Hosts     alloc.Wish
	Busy      BusyPolicy
	Exports   []Export // for all programs
	Settings  Settings
	Applied   Settings // those that muster itself acted on
	Launch    Launch
	Many      Many
	Tune      Tune
	Output    Output
	Show      Show
	Profile   Profile
	Warnings  []string
	IsMember  bool // it is a line of an ensemble, and shares its hosts with the others

	words   []word             // as given, for Rewrite
	presets map[matter]Setting // for the matters that no flag settles
	dialect dialect
	inherit Inheritance
}

// Program is one of the programs between colons.
type Program struct {
	Args    []string // empty if none was named
	Ranks   int
	Dir     string
	Path    string // searched before PATH
	Exports []Export
	Width   place.Width
	Own     *place.Policy // nil for the job's

	inherit Inheritance
}

// Export is one -x: a variable, a pattern of names, or an assignment.
type Export struct {
	Name     string // may hold * and ?
	Value    string
	Assigned bool
}

// Matches reports whether the export passes on the caller's variable of that name.
func (e Export) Matches(name string) bool {
	matched, _ := path.Match(e.Name, name) // the parser has refused bad patterns
	return matched && !e.Assigned
}

// BusyPolicy says what to do when a job does not fit beside the others.
type BusyPolicy string

// The values of --busy.
const (
	BusyShare  BusyPolicy = "share"
	BusyWait   BusyPolicy = "wait"
	BusyFail   BusyPolicy = "fail"
	BusyIgnore BusyPolicy = "ignore"
)

// Launch is how the job starts, runs and ends.
type Launch struct {
	Site
	Starter    string   // "" to choose from the environment
	SSH        []string // the command; nil for ssh
	SSHArgs    []string
	NoTree     bool
	Concurrent int // most agents being started at once by one process

	LibMPI        LibMPI
	Check         bool
	PreloadBinary bool
	Prefix        string
	ReportPID     string
	Wrapper       []string // a command that starts each rank

	Staged      bool
	MaxRestarts int
	KeepGoing   bool // a task's failure does not end the others
	AnyStatus   bool // no exit status is a failure
	MayLeave    bool // nor is a missing MPI_Finalize

	Stdin           int // a rank, StdinNone or StdinAll
	Timeout         time.Duration
	Grace           time.Duration // from asking ranks to end until killing them
	AbortOnDeadlock bool
	HostTimeout     time.Duration // how long a host may stay silent
}

// The values of --stdin that are not ranks.
const (
	StdinNone = -1
	StdinAll  = -2
)

// Output is what happens to the ranks' output.
type Output struct {
	Tag        Tag
	Timestamp  bool
	Merge      bool // stderr goes to stdout
	Quiet      bool
	RepeatHelp bool // the MPI library's equal messages are not folded

	Dir, File          string // where each rank's own files go: in a folder, or under a prefix
	OnlyFiles, NoJobID bool

	Prefix                 Pattern // for HydraTag
	StdoutFile, StderrFile Pattern // these take the place of the launcher's own streams
	OnlyRank               *int    // whose output alone is wanted; nil for all
	ExitCodes              bool    // list every rank's at the end
}

// Tag is how a line says whose it is.
type Tag int

// The tags.
const (
	NoTag    Tag = iota
	JobTag       // [1,0]<stdout>:
	RankTag      // [0]<stdout>:
	HydraTag     // the Prefix
)

// Show is what to print besides, or instead of, running the job.
type Show struct {
	Help, Version bool
	DryRun        bool

	Bindings, Map, DevelMap, Allocation, Machine, Explain bool
	Processes, StateOnTimeout, Stacks                     bool

	JSON     bool
	SVG      string
	Diff     []place.Compat // two, or none
	Topology string
}

// NeedsDevices reports whether placement looks at GPUs and network adapters.
func (c *Command) NeedsDevices() bool {
	p := c.Placement
	byDevice := func(m place.Mapping) bool { return m.By == place.ByGPU || m.By == place.ByDistance }
	return byDevice(p.Mapping) || p.GPUsPerRank > 0 || c.dialect.bind.NeedsDevices() || c.Show.Machine ||
		slices.ContainsFunc(c.Programs,
			func(program Program) bool { return program.Own != nil && byDevice(program.Own.Mapping) })
}
