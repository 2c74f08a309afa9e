package wireup

import (
	"errors"
	"unicode/utf8"
)

// Job is what every host knows about a job.
type Job struct {
	Name     string // "<random>@<number below 65536>": Open MPI names shared memory after both parts
	Universe int
	// PMIUniverse is the universe that PMI tells of. Hydra tells of none, which is 0 here, unless it is asked to.
	PMIUniverse int `cbor:",omitempty"`
	Hosts       []string
	HostOf      []int32 // by rank: an index into Hosts
	Programs    []int   // how many ranks each program has, in rank order
	Parent      *Parent `cbor:",omitempty"` // nil for the first job of a launch
}

// Size returns the number of ranks.
func (j Job) Size() int { return len(j.HostOf) }

// RanksOn returns, in order, the ranks of a host, which is an index into Hosts.
func (j Job) RanksOn(host int) []int {
	var ranks []int
	for rank, h := range j.HostOf {
		if int(h) == host {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (j Job) has(rank int) bool { return rank >= 0 && rank < j.Size() }

// isJobName reports whether a name that a rank gave is fit to go in a Message.
func isJobName(name string) bool { return len(name) <= maxJobName && utf8.ValidString(name) }

// Program returns the number of the program that a rank runs.
func (j Job) Program(rank int) int {
	for i, n := range j.Programs {
		if rank < n {
			return i
		}
		rank -= n
	}
	return 0
}

// Local is what only one host knows about a job.
type Local struct {
	Host           int    // an index into Job.Hosts
	Dir            string // made when a rank needs it, inside a private one that the caller removes
	Oversubscribed bool
	FirstNodeRank  int  // node ranks number the ranks of all the launch's jobs on a host
	RepeatLogs     bool // equal messages are not folded
	OnlyMuster     bool // a rank may join only with muster's library
	// Binding says where a rank is bound. It may be nil, and is called only if some rank asks.
	Binding func(rank int) (b Binding, bound bool)
}

// Binding is where a rank is bound.
type Binding struct {
	CPUs     string // as the kernel lists them
	Locality string // in the notation of pmix.locstr
}

// Events hears what local ranks do, before they get their answer. Its methods
// are called from many goroutines, with no lock held.
type Events interface {
	Joined(rank int)
	Finalized(rank int)
	// Waiting says that a rank has entered a fence or a barrier.
	Waiting(rank int)
	Aborted(rank, code int, message string)
	// Log gives text for standard error, without this host's duplicates.
	Log(rank int, text string)
	// Cleanup gives an absolute path, which need not exist, to remove when the job ends.
	Cleanup(path string, recursive bool)
	// Broke says that a rank was refused or broke the protocol, and may now hang.
	Broke(rank int, err error)
	// Spawn asks for a new job, and must not block. done is called once its
	// ranks have been started, or with the reason why not.
	Spawn(request Spawn, done func(job string, err error))
}

// Why a request fails.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already published")
	ErrLimit    = errors.New("too much wire-up data")
	ErrMembers  = errors.New("the members must be ranks of the job, the caller among them")
	ErrSpawn    = errors.New("a spawn needs a command and at least one rank")
)

// MaxSpawnBytes bounds the text of one Spawn.
const MaxSpawnBytes = 4 << 20

// Limits, far above what any MPI needs.
const (
	maxRankBytes   = 64 << 20 // that one rank may put and commit
	entryOverhead  = 1 << 10  // charged for each entry, which bounds their number too
	maxNameBytes   = 64 << 20 // published in one launch
	maxLogsFolded  = 4096     // distinct messages remembered
	maxCleanups    = 1 << 16  // paths on one host
	maxBatchBytes  = 1 << 20  // of entries in one Message, unless a single entry is larger
	wordOverhead   = 64       // charged for each string of a Spawn
	maxOfferBytes  = 64 << 10 // of one rank to a Gather
	maxJobName     = 255      // bytes, as in PMIx
	maxParties     = 1 << 12  // jobs in one fence
	firstContextID = 1<<32 - 1
)
