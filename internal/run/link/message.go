package link

import (
	"strings"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// The conversation on the control stream. The launcher may send Finish at any
// point, and an agent whose link drops acts as if it had, without any grace.
//
//	launcher                         agent
//	Survey                    ->
//	                          <-     Machine
//	Claim                     ->               again from here on a conflict
//	                          <-     Claimed
//	Prepare                   ->
//	                          <-     Prepared, or Failure
//	Start                     ->
//	                          <-     Started
//	Wireup, Signal, Suspend   <->    Wireup, Waiting, Abort, Exit, Failure
//	Inspect                   <->    Watched, States
//	Finish                    ->
//	                          <-     end of the output stream, Done

// A launch may hold several jobs, numbered from 1. Spawn asks for another, which goes
// through Prepare and Start in the same way and is answered by Spawned.

// Order is a message from the launcher. One field is set, besides Job.
type Order struct {
	Job     int             `cbor:",omitempty"`
	Task    *Rank           `cbor:",omitempty"` // start one more process
	Spawned *Spawned        `cbor:",omitempty"`
	Survey  *Survey         `cbor:",omitempty"`
	Claim   *Claim          `cbor:",omitempty"`
	Prepare *Job            `cbor:",omitempty"`
	Start   bool            `cbor:",omitempty"`
	Wireup  *wireup.Message `cbor:",omitempty"`
	Signal  syscall.Signal  `cbor:",omitempty"` // for the ranks, which may go on
	End     syscall.Signal  `cbor:",omitempty"` // for the ranks, which should end
	Suspend bool            `cbor:",omitempty"`
	Resume  bool            `cbor:",omitempty"`
	Inspect *Inspect        `cbor:",omitempty"`
	Finish  *Finish         `cbor:",omitempty"`
}

// Report is a message from an agent. One field is set, besides Job.
type Report struct {
	Job      int             `cbor:",omitempty"`
	Spawn    *Spawn          `cbor:",omitempty"`
	Machine  *Machine        `cbor:",omitempty"`
	Claimed  *Claimed        `cbor:",omitempty"`
	Prepared bool            `cbor:",omitempty"`
	Started  *Starts         `cbor:",omitempty"`
	Wireup   *wireup.Message `cbor:",omitempty"`
	Waiting  bool            `cbor:",omitempty"` // a rank waits for the others to join
	Abort    *Abort          `cbor:",omitempty"`
	Exit     *Exit           `cbor:",omitempty"`
	Failure  *Failure        `cbor:",omitempty"`
	Warning  string          `cbor:",omitempty"`
	Watched  bool            `cbor:",omitempty"` // a Go rank can be inspected
	States   *States         `cbor:",omitempty"`
	Done     bool            `cbor:",omitempty"`
}

// Survey asks for a Machine.
type Survey struct {
	Devices bool
	Ledger  bool
	Network bool
	Silence time.Duration // after which the agent takes the launcher for lost; 0 for never
}

// Machine describes an agent's host.
type Machine struct {
	Topology []byte // an encoded topo.Topology, so that equal ones are decoded once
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

// Claim replaces the agent's claims. It gets all of CPUs or none.
type Claim struct {
	CPUs   cpuset.Set
	Shared cpuset.Set // held by others: say by whom
}

// Claimed answers a Claim.
type Claimed struct {
	OK     bool
	Busy   cpuset.Set // as it is now, if the claim failed or was for nothing
	Holder string
}

// Job is one host's part of a job.
type Job struct {
	Wireup         wireup.Job
	Host           int
	Size           int   // for tasks, more than Wireup's
	Needs          []int // the programs that may run on this host
	Oversubscribed bool
	FirstNodeRank  int
	Env            []string // the caller's, without what describes its host
	Defaults       []string // for variables that Env lacks
	Programs       []Program
	Ranks          []Rank
	Memory         place.MemoryPolicy
	Terminal       bool // the output goes to one
	MergeStderr    bool
	RepeatHelp     bool
	Wrapper        []string // a command that starts each rank
	Tasks          bool     // a rank's place may go to another, so its children end with it
}

// Program is what some ranks run.
type Program struct {
	Args        []string
	Dir         string
	DirIsCaller bool // not asked for, so a host that lacks it may use another
	CallerDir   string
	Path        string
	Env         []string // overrides
	Size        int64    // of the executable if it is sent on a File stream, else 0
	Sum         [32]byte // its SHA-256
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
	Asked     bool // it had been told to end
}

// Inspect asks what the Go ranks wait for: all of them, or until one is not stuck.
type Inspect struct {
	Round int
	All   bool
}

// States answers an Inspect.
type States struct {
	Round  int
	States []stall.State
}

// Linger is how long the children of a rank that has succeeded may go on writing.
const Linger = time.Second

// Finish ends whatever still runs, flushes the output and cleans up.
type Finish struct {
	Linger time.Duration // for children of ranks that still hold the output open
}

// Family returns the part of a job's name that all jobs of its launch share.
func Family(job string) string {
	family, _, _ := strings.Cut(job, "@")
	return family
}
