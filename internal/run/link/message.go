package link

import (
	"strings"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/stacks"
	"github.com/muster-mpi/muster/internal/run/usage"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/finding"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// The conversation on the control stream. An agent serves any number of runs, each
// of which is what one mpirun command does. The launcher may finish a run at any
// point, and an agent whose link drops acts as if all were finished, without any grace.
//
//	launcher                         agent
//	Survey                    ->
//	                          <-     Machine
//
// Then, for each run:
//
//	Claim                     ->               again from here on a conflict
//	                          <-     Claimed
//	Prepare                   ->
//	                          <-     Prepared, or Failure
//	Start                     ->
//	                          <-     Started
//	Wireup, Signal, Task      <->    Wireup, Unsigned, Waiting, Late, Abort, Exit, Failure
//	Inspect                   <->    Watched, States
//	Finish                    ->
//	                          <-     end of the output stream, Done
//
// A run may hold several jobs, numbered from 1. Spawn asks for another, which goes
// through Prepare and Start in the same way and is answered by Spawned.
// An empty message is a heartbeat.

// Order is a message from the launcher. One field is set, besides Run and Job.
type Order struct {
	Run int `cbor:",omitempty"`
	Job int `cbor:",omitempty"`

	// For the agent as a whole.
	Survey  *Survey `cbor:",omitempty"`
	Suspend bool    `cbor:",omitempty"`
	Resume  bool    `cbor:",omitempty"`
	Resize  *Window `cbor:",omitempty"`

	// For a run.
	Claim     *Claim         `cbor:",omitempty"`
	Signal    syscall.Signal `cbor:",omitempty"` // for the ranks, which may go on
	End       syscall.Signal `cbor:",omitempty"` // for the ranks, which should end
	Interrupt bool           `cbor:",omitempty"` // Ctrl-C, for a debugger that reads the terminal
	Finish    *Finish        `cbor:",omitempty"`

	// For a job.
	Prepare *Job            `cbor:",omitempty"`
	Start   bool            `cbor:",omitempty"`
	Task    *Rank           `cbor:",omitempty"` // start one more process
	Spawned *Spawned        `cbor:",omitempty"`
	Wireup  *wireup.Message `cbor:",omitempty"`
	Inspect *Inspect        `cbor:",omitempty"`
	Locate  *Finding        `cbor:",omitempty"` // add the lines that this host knows, and report it
}

// Report is a message from an agent. One field is set, besides Run and Job.
type Report struct {
	Run int `cbor:",omitempty"`
	Job int `cbor:",omitempty"`

	Machine   *Machine       `cbor:",omitempty"`
	Signalled syscall.Signal `cbor:",omitempty"` // the scheduler has sent the agent this
	Lacks     *Library       `cbor:",omitempty"`

	Claimed     *Claimed     `cbor:",omitempty"`
	Interrupted *Interrupted `cbor:",omitempty"`
	Failure     *Failure     `cbor:",omitempty"`
	Warning     string       `cbor:",omitempty"`
	Watched     bool         `cbor:",omitempty"` // a rank on our library can be inspected
	Unsigned    bool         `cbor:",omitempty"` // a rank has joined without our library's signature
	Finding     *Finding     `cbor:",omitempty"`
	Done        bool         `cbor:",omitempty"`

	Prepared bool            `cbor:",omitempty"`
	Started  *Starts         `cbor:",omitempty"`
	Wireup   *wireup.Message `cbor:",omitempty"`
	Waiting  bool            `cbor:",omitempty"` // a rank waits for the others to join
	Late     []int           `cbor:",omitempty"` // these ranks of an Awaited job have not joined within JoinPatience
	Spawn    *Spawn          `cbor:",omitempty"`
	Abort    *Abort          `cbor:",omitempty"`
	Exit     *Exit           `cbor:",omitempty"`
	States   *States         `cbor:",omitempty"`
}

// Survey asks for a Machine, and tells the agent what holds for all runs.
type Survey struct {
	Devices     bool
	Ledger      bool
	Network     bool
	Executables bool          // some may be sent, so the temporary directory must allow them
	Batch       bool          // a scheduler may signal the agent, or all its processes
	Silence     time.Duration // after which the agent takes the launcher for lost; 0 for never
	Adjacent    bool          // ssh's connection ends on the host that started the agent, and not on a jump host
}

// Window is the size of a terminal.
type Window struct{ Rows, Columns uint16 }

// Machine describes an agent's host.
type Machine struct {
	Topology []byte         // an encoded topo.Topology, so that equal ones are decoded once
	Decoded  *topo.Topology `cbor:"-"` // in its place, in a Pair
	Quota    float64
	Visible  map[string]string
	Busy     cpuset.Set
	Network  Network
}

// Network is how a host is connected.
type Network struct {
	Interfaces map[string][]string // the addresses that other hosts might reach, by interface
	RDMA       bool
}

// Claim replaces a run's claims. It gets all of CPUs or none.
type Claim struct {
	CPUs   cpuset.Set
	Shared cpuset.Set // held by others: say by whom
	Await  cpuset.Set // keep a place in the queue for these
	Ticket int64      // the run's place in any queue: when it first asked, by the launcher's clock
}

// Claimed answers a Claim.
type Claimed struct {
	OK     bool       // the claim holds, and what it takes for shared still is
	Busy   cpuset.Set // what other launches hold now, unless the claim was a plain success
	Holder string
}

// Interrupted answers an Interrupt.
type Interrupted struct {
	Debugger bool // one has got the signal
}

// Job is one host's part of a job.
type Job struct {
	Wireup         wireup.Job
	Host           int
	Size           int   // for tasks, more than Wireup's
	Needs          []int // the programs that may run on this host
	Oversubscribed bool
	Remote         bool // the host is not the launcher's
	FirstNodeRank  int
	Env            []string // the caller's, without what describes its host
	Defaults       []string // for variables that Env lacks
	Settings       []string // the launcher's own variables, which override Env
	Programs       []Program
	Ranks          []Rank
	Memory         place.MemoryPolicy
	Terminal       bool       // the output goes to one
	Window         Window     // its size
	Owned          cpuset.Set // the run's cores, which a launch inside a rank may use
	SharesStdin    bool       // the rank that reads the input gets the launcher's own, and no stream
	MergeStderr    bool
	RepeatHelp     bool
	Wrapper        []string // a command that starts each rank
	Tasks          bool     // a rank's place may go to another, so its children end with it
	Check          bool
	Sole           bool     // its run is the only one that the agent will have
	Awaited        bool     // the rank that has spawned it waits until its ranks join
	Library        *Library // nil unless programs are turned to muster's
	Profile        *Profile // nil unless the ranks are profiled
}

// JoinPatience is how long a spawned rank may take to reach MPI_Init before the user is told.
const JoinPatience = 10 * time.Second

// Program is what some ranks run.
type Program struct {
	Args        []string
	Dir         string
	DirIsCaller bool // not asked for, so a host that lacks it may use another
	CallerDir   string
	Path        string
	Env         []string // overrides
	HostEnv     bool     // it starts from the agent's environment, and takes only Inherited from the caller's
	Inherited   []string
	Image       *Image // nil unless the executable is sent
}

// Image names an executable. It starts a File stream, and the bytes follow.
type Image struct {
	Name string
	Size int64
	Sum  [32]byte // SHA-256
}

// Rank is one process to start.
type Rank struct {
	Rank, Program, Local int
	Independent          bool // a task, which has no wire-up
	CPUs, Nodes          cpuset.Set
	Env                  []string
	Stdin                bool
}

// Starts answers a Start or a Task.
type Starts struct {
	Ranks   []Started
	Missing int // those that could not start; a Failure follows
}

// Spawn is a rank's request for a new job.
type Spawn struct {
	ID int
	wireup.Spawn
}

// Spawned answers a Spawn with the new job's name, or with the reason why there is none.
type Spawned struct {
	ID            int
	Name, Refusal string
}

// Started says that a rank runs, with the mask that the kernel gave it.
type Started struct {
	Rank, PID int
	CPUs      cpuset.Set
}

// Abort is a rank's call of MPI_Abort.
type Abort struct {
	Rank, Code int
	Message    string
}

// Exit says how a rank ended.
type Exit struct {
	Rank, PID int
	Code      int
	Signal    syscall.Signal
	Joined    bool // it initialized MPI
	Finalized bool
	Asked     bool   // it had been told to end
	Unstarted string // why a task could not be run at all
	Usage     usage.Usage
}

// Inspect asks what the ranks on our library wait for, until one is not stuck. With All it
// asks them all, and how every other rank of the run is.
type Inspect struct {
	Round    int
	All      bool
	Patience time.Duration // with All, for reading the lines of their calls
	Stacks   bool          `cbor:",omitempty"` // with All, which then takes up to stacks.Limit longer
	// Deadlocked asks nothing, and is not answered: it tells the ranks that they are.
	Deadlocked bool `cbor:",omitempty"`
	// BufferSends is alike, and begins a stall.Trial.
	BufferSends bool `cbor:",omitempty"`
}

// Finding is a misuse of MPI on its way to the user.
type Finding struct {
	finding.Finding
	Errand int   // the launcher's number for a Locate
	Seen   []int // the hosts that have added their lines
}

// States answers an Inspect.
type States struct {
	Round     int
	States    []stall.State
	Processes []Process
}

// Process is how a living rank is, whatever its language.
type Process struct {
	Job, Rank                  int
	Stopped, Joined, Finalized bool
	Usage                      usage.Usage    // so far
	Stacks                     *stacks.Sample `cbor:",omitempty"`
}

// Linger is how long the children of a rank that has succeeded may go on writing.
const Linger = time.Second

// Finish ends whatever still runs, flushes the output and cleans up.
type Finish struct {
	Linger time.Duration // for children of ranks that still hold the output open
	Last   bool          // no other run is on this agent, or will be
}

// Family returns the part of a job's name that all jobs of its run share.
func Family(job string) string {
	family, _, _ := strings.Cut(job, "@")
	return family
}
