// Package check finds misuse of MPI, for --check. The core hands it the sends, receives, collectives and windows of
// every language, and a face adds what only it can see. Without the check there is no [Checker], and none of this runs.
//
// A checked rank does all that the standard lets a library do to expose a program: no send is buffered, and every
// blocking collective synchronizes. Its messages carry a note of their call and type signature, so that a finding can
// name both sides.
//
// Observers run under the engine's lock and take the checker's, so nothing calls the engine while it holds that.
package check

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

// Call is a place where the program calls the library. A face makes each once.
type Call struct {
	Name string
	Site site.Site
	// The names of the datatypes of what the call gives and takes, where the language has such.
	Gives, Takes string `json:",omitempty"`

	encoded func() []byte
}

// maxCall leaves a note room for its head.
const maxCall = comm.MaxNote - 256

// NewCall returns c, ready for use.
func NewCall(c Call) *Call {
	c.encoded = sync.OnceValue(func() []byte {
		b, _ := json.Marshal(c) // which has only strings and numbers
		if len(b) > maxCall {
			b, _ = json.Marshal(Call{Name: c.Name, Site: site.Site{Function: fmt.Sprintf("%.100s", filepath.Base(c.Site.String()))}})
		}
		return b
	})
	return &c
}

func decodeCall(b []byte) *Call {
	c := &Call{Name: "a call"}
	_ = json.Unmarshal(b, c) // a peer has encoded it
	return c
}

// Face is what the checker needs of a language.
type Face struct {
	// Locate returns the call that this thread is in. No lock is held.
	Locate func() *Call
	// Probe returns how many of n bytes at an address can be read, or written. It is nil if all always can.
	Probe func(at uintptr, n int, write bool) int
	// Inspect, if not nil, holds a buffer of the current call against what the program has declared.
	Inspect func(datatype.Buffer)
	// ReadClock, if not nil, reports whether the program has asked MPI for the time since it was last called.
	ReadClock func() bool
	// Resolve, if not nil, finds the line of a compiled call, where no agent does.
	Resolve func(site.Site) site.Site
	// Report, if not nil, takes the findings in the place of a launcher.
	Report func(finding.Finding)
}

// Checker is one rank's check. Any thread may call its methods.
type Checker struct {
	face    Face
	socket  string
	watch   *watch      // nil if a launcher or a test looks for deadlocks
	buffers atomic.Bool // short sends are buffered after all
	engine  *comm.Engine
	rank    atomic.Int64

	// talks counts the calls that could tell another rank how far this one has got.
	talks   atomic.Uint64
	shares  atomic.Bool   // the program has asked for another rank's memory, through which it can do that unseen
	doomed  atomic.Bool   // the watch is about to end the job
	leaving atomic.Bool   // sends are being recalled
	calls   atomic.Uint64 // counts those that are no polls
	polls   *polls

	reporting sync.Mutex
	reported  map[string]bool
	errors    int
	held      *[]finding.Finding // not nil while findings are kept for rank 0

	mu         sync.Mutex
	operations map[comm.Request]*operation
	lent       ledger
	shapes     shapes
	objects    map[any]object
	windows    map[*Window]bool
	made       int // counts operations and objects, to keep their order
}

// BufferedSends is the setting that lets a program go on which depends on short sends being buffered.
const BufferedSends = "mpi_check_buffered_sends"

// Validate refuses a switch that is neither on nor off, since the user would believe in a check that is not made.
func Validate(config comm.Config) error {
	_, err := finding.Truth(finding.Switch, config.Getenv(finding.Switch))
	if err == nil && config.Checked {
		_, err = finding.Truth(BufferedSends, config.Setting(BufferedSends))
	}
	return err
}

// New returns the checker of a rank, or nil if config does not ask for one.
func New(config comm.Config, face Face) *Checker {
	if face.Report == nil && !finding.On(config.Getenv(finding.Switch)) {
		return nil
	}
	k := &Checker{
		face: face, socket: config.Getenv(finding.Variable),
		reported: map[string]bool{}, operations: map[comm.Request]*operation{}, objects: map[any]object{},
		windows: map[*Window]bool{},
	}
	k.buffers.Store(finding.On(config.Setting(BufferedSends)))
	k.polls = newPolls(k, config)
	k.rank.Store(finding.UnknownRank)
	for _, variable := range []string{"SLURM_PROCID", "PMI_RANK", "PMIX_RANK"} {
		if rank, err := strconv.Atoi(config.Getenv(variable)); err == nil {
			k.rank.Store(int64(rank))
		}
	}
	return k
}

// Join follows the start of the rank's engine.
func (k *Checker) Join(e *comm.Engine) {
	k.engine = e
	k.rank.Store(int64(e.World().Rank()))
	k.leaving.Store(false)
	if survey := e.Unwatched(); survey != nil {
		k.watch = &watch{k: k, survey: survey}
		go k.watch.run(e)
	}
	e.Oversee(overseer{k.polls, k})
}

// Here returns the call that this thread is in.
func (k *Checker) Here() *Call {
	k.calls.Add(1)
	return k.face.Locate()
}

// Side is a call of this rank's, as a part of a finding.
func (k *Checker) Side(c *Call, format string, args ...any) finding.Side {
	return sideOn(int(k.rank.Load()), c, format, args...)
}

func sideOn(rank int, c *Call, format string, args ...any) finding.Side {
	return finding.Side{Rank: rank, Call: c.Name, Site: c.Site, Does: fmt.Sprintf(format, args...)}
}

// Mistake is a kind of finding.
type Mistake struct {
	Problem, Fix string
	Warning      bool
}

// Report tells the user of a mistake, unless this rank has made it at the same places before.
func (k *Checker) Report(m Mistake, sides ...finding.Side) {
	k.report(finding.Finding{Warning: m.Warning, Problem: m.Problem, Sides: sides, Fix: m.Fix})
}

func (k *Checker) report(f finding.Finding) {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	key := f.Key()
	if k.reported[key] {
		return
	}
	if k.reported[key] = true; !f.Warning {
		k.errors++
	}
	switch {
	case k.face.Report != nil:
		k.face.Report(f)
	case k.socket != "" && finding.Send(k.socket, f) == nil:
	case k.held != nil:
		*k.held = append(*k.held, f)
	default:
		fmt.Fprintln(os.Stderr, "mpi:", k.resolved(f))
	}
}

func (k *Checker) resolved(f finding.Finding) finding.Finding {
	if k.face.Resolve == nil {
		return f
	}
	return f.Resolved(k.face.Resolve)
}

// alone reports whether nobody folds the ranks' findings, or sets the job's status by them.
func (k *Checker) alone() bool { return k.face.Report == nil && k.socket == "" }

// MustFail reports whether it is for this rank to end with a status that tells of an error.
func (k *Checker) MustFail() bool {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	return k.alone() && k.errors > 0
}

// talk notes a call through which ranks can order what they do.
func (k *Checker) talk() { k.talks.Add(1) }
