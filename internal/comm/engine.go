package comm

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Engine is one rank's messaging state. Its methods are safe for concurrent use.
type Engine struct {
	config         Config
	world          *Context
	lobby          *Context
	oversubscribed bool                  // polling would keep a peer off the CPU
	failure        atomic.Pointer[error] // err, for those who do not hold mu
	spare          schedulePool
	stopAnswering  func()

	crowd       crowd
	needsCaller atomic.Bool   // forCaller is not empty
	polled      atomic.Bool   // since the last tick
	kick        chan struct{} // asks the background goroutine for a pass
	stop        chan struct{}
	stopped     chan struct{}

	mu     lock  // guards the rest
	err    error // why the engine no longer works
	closed bool

	routes     *routes
	endpoints  []*endpoint // by Process; nil until used
	foreign    map[transport.Name]*endpoint
	backlogged []*endpoint
	header     transport.Header // with assembly, a packet on its way to a link; a local would escape
	assembly   []byte

	contexts    map[uint32]*Context // those that are open, by id
	lastContext uint32

	posted     match.Receives[*op]
	unexpected match.Messages[*message]
	pool       messagePool
	ops        []*op // by ref
	freeOp     *op
	longSends  int               // in progress
	exposed    []datatype.Buffer // those that a peer may still touch after a failure

	ready      scheduleQueue // schedules that can go on
	forCaller  scheduleQueue // those that can, but only inside a call of the program's
	computing  int           // schedules in a step that runs without mu
	unmatched  int           // messages of blocking collectives: those sent, less those received
	mismatched bool          // a collective has failed

	sent, received uint64 // the packets of C's fast path; endpoints count the others

	waiters     []*waiter // all, in use or not
	answered    sync.Cond // a sleeper has noted where it was called
	freeWaiters []*waiter
	watchers    []*waiter // signalled by any unexpected message or nudge
	standby     []*waiter // the program's threads that are ready to take over from the poller
	asleep      int       // the program's calls that sleep
	selected    int       // requests whose channel the program may be waiting on
	pollers     int       // waiters that are driving progress
	inVain      uint      // counts the tests that have failed
	woke        bool      // a waiter has been roused, and needs the lock
	polling     polling
	expected    expectation
	active      bool // the program has waited or received since the last tick
	served      bool // a Server has had a request since the background goroutine looked in
}

// Start joins the job that c describes.
func Start(c Config) (*Engine, error) {
	rank, size := c.Client.Rank(), c.Client.Size()
	e := &Engine{
		config:    c,
		kick:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
		stopped:   make(chan struct{}),
		endpoints: make([]*endpoint, size),
		foreign:   map[transport.Name]*endpoint{},
		contexts:  map[uint32]*Context{},
		assembly:  make([]byte, 256),
	}
	e.answered.L = &e.mu
	var err error
	// After a failure the client stays open: closing it would tell the launcher that all went well.
	if e.routes, err = join(c, (*transportEngine)(e)); err != nil {
		return nil, errclass.Launch.Errorf("as rank %d: %w", rank, err)
	}
	if e.oversubscribed = e.routes.oversubscribed; e.oversubscribed {
		e.crowd.slow = slowYield(len(e.routes.ranksOn(e.routes.hosts[rank])))
	}
	everyone := make([]Process, size)
	for i := range everyone {
		everyone[i] = Process(i)
	}
	e.world = e.open(0)
	e.world.peers, e.world.rank = everyone, rank
	e.lobby = e.NewContext() // the first, so all processes give it one id
	e.lobby.private = true
	go e.background()
	if c.Watch != nil {
		c.Watch(e)
	} else if socket := c.Getenv(stall.Variable); socket != "" {
		e.stopAnswering = stall.Answer(socket, rank, e, e.program())
	}
	return e, nil
}

// World returns the context of all ranks of the job.
func (e *Engine) World() *Context { return e.world }

// Oversubscribed reports whether ranks outnumber the CPUs that they run on.
func (e *Engine) Oversubscribed() bool { return e.oversubscribed }

// LooseOrder returns the Config's.
func (e *Engine) LooseOrder() bool { return e.config.LooseOrder }

// Err returns why the engine no longer works, or nil.
func (e *Engine) Err() error {
	if err := e.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Abort asks the launcher to end the job, and ends this rank.
func (e *Engine) Abort(code int) {
	_ = e.config.Client.Abort(code, "") // if the launcher is gone, leaving is all that is left to do
	e.config.Exit(code)
}

var errFinalized = errclass.Finalized.Errorf("the rank has left the job")

// Close leaves the job. Every rank calls it after a barrier, for a rank that has entered
// it no longer answers its peers. If that barrier failed, Close waits for nobody and
// returns its error.
func (e *Engine) Close(barrier error) error {
	e.mu.Lock()
	if barrier == nil {
		e.sayGoodbye()
	}
	err := cmp.Or(barrier, e.err)
	e.fail(errFinalized)
	if err == nil {
		e.routes.leaving = true
		e.linger()
	}
	// Without the fence below, the background goroutine stays, to hold exposed buffers.
	keep := e.closed || err != nil && len(e.exposed) > 0
	e.closed = true
	e.mu.Unlock()
	if keep {
		return err
	}
	if err == nil {
		// After this no peer will open our segment, touch our buffers or miss our sockets.
		if err = e.config.Client.Fence(); err == nil {
			err = e.routes.display("MPI_Finalize", e.ways)
		}
		if err == nil {
			err = e.config.Client.Close()
		}
		if err != nil {
			err = errclass.ProcAborted.Errorf("%w", err)
		}
	}
	close(e.stop)
	<-e.stopped
	if e.stopAnswering != nil {
		e.stopAnswering()
	}
	return errors.Join(err, e.routes.close())
}

// linger works off the backlogs during the last fence, since a peer that is still in the
// barrier may need what they hold. Close cannot wait for that: a peer that has left takes nothing.
// A fabric has to be polled even for the packets that it has taken.
func (e *Engine) linger() {
	for progress := true; progress && (len(e.backlogged) > 0 || e.routes.fabric != nil); {
		progress = false
		for _, t := range e.routes.all {
			t.Arm()
			found, err := t.Poll() // only to learn of room; what arrives or breaks no longer matters
			progress = err != nil && e.reroute(err) || progress || found
		}
		progress = e.flush() || progress
	}
}

// Fail stops the engine for good, and completes all that is pending with err.
func (e *Engine) Fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fail(err)
}

func (e *Engine) fail(err error) {
	if e.err != nil {
		return
	}
	e.err = err
	e.failure.Store(&err)
	for _, o := range e.ops {
		if o.state == transferring && o.exposed {
			e.exposed = append(e.exposed, o.buf)
		}
		if o.state == posted || o.state == transferring || o.state == external {
			o.err = err
			e.complete(o)
		}
	}
	e.abandonSteps()
	for _, q := range []*scheduleQueue{&e.ready, &e.forCaller} {
		for q.first != nil {
			e.advance(q.pop(), false) // which now only finishes it
		}
	}
	e.signalWatchers()
}
