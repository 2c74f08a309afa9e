package comm

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Engine is one rank's messaging state. Its methods are safe for concurrent use.
type Engine struct {
	config  Config
	world   *Group
	window  int  // the credit that each pair of ranks starts with
	crowded bool // polling would keep a peer off the CPU

	kick    chan struct{} // asks the background goroutine for a pass
	stop    chan struct{}
	stopped chan struct{}

	mu         sync.Mutex
	err        error // why the engine no longer works
	closed     bool
	routes     *routes
	peers      []*peer // by world rank; nil until used
	backlogged []*peer
	header     transport.Header // with scratch, a packet on its way to a link; a local would escape
	scratch    [controlSize]byte

	posted     match.Receives[*op]
	unexpected match.Messages[*message]
	pool       messagePool
	ops        []*op // by ref
	freeOp     *op
	exposed    [][]byte // buffers that a peer may still touch after a failure

	lastContext    uint32
	tasks          int    // started by Go, and not finished
	sent, received uint64 // packets, to tell whether any is on its way

	waiters     []*waiter // all, in use or not
	answered    sync.Cond // a sleeper has noted where it was called
	freeWaiters []*waiter
	watchers    []*waiter // signalled by any unexpected message or nudge
	asleep      int
	polling     bool // a waiter is driving progress
	woke        bool // a sleeper has been made runnable
	active      bool // the program has waited since the last tick
}

// Start joins the job that c describes.
func Start(c Config) (*Engine, error) {
	client, size := c.Client, c.Client.Size()
	e := &Engine{
		config:  c,
		window:  creditWindow(size),
		kick:    make(chan struct{}, 1),
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
		peers:   make([]*peer, size),
	}
	e.world, e.answered.L = newWorld(e, client.Rank(), size), &e.mu
	var err error
	// After a failure the client stays open: closing it would tell the launcher that all went well.
	if e.routes, err = openRoutes(c, (*receiver)(e)); err != nil {
		return nil, fmt.Errorf("%w as rank %d: %w", ErrLaunch, client.Rank(), err)
	}
	if e.crowded, err = e.routes.crowded(c); err != nil {
		e.routes.close()
		return nil, fmt.Errorf("%w as rank %d: %w", ErrLaunch, client.Rank(), err)
	}
	go e.background()
	if c.Watch != nil {
		c.Watch(e.State)
	} else if socket := c.Getenv(stall.Variable); socket != "" {
		go stall.Answer(socket, client.Rank(), e.State)
	}
	return e, nil
}

// World returns the group of all ranks.
func (e *Engine) World() *Group { return e.world }

// Abort asks the launcher to end the job, and ends this rank.
func (e *Engine) Abort(code int) {
	_ = e.config.Client.Abort(code, "") // if the launcher is gone, leaving is all that is left to do
	e.config.Exit(code)
}

// Close leaves the job. Every rank calls it after a barrier, for a rank that has entered
// it no longer answers its peers. If that barrier failed, Close waits for nobody and
// returns its error.
func (e *Engine) Close(barrier error) error {
	e.mu.Lock()
	err := cmp.Or(barrier, e.err)
	if e.fail(ErrClosed); err == nil {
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
			err = e.config.Client.Close()
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", transport.ErrPeerLost, err)
		}
	}
	close(e.stop)
	<-e.stopped
	e.routes.close()
	return err
}

// linger works off the backlogs during the last fence, since a peer that is still in the
// barrier may need what they hold. Close cannot wait for that: a peer that has left takes nothing.
func (e *Engine) linger() {
	for progress := true; progress && len(e.backlogged) > 0; {
		progress = false
		for _, t := range e.routes.all {
			t.Arm()
			found, _ := t.Poll() // only to learn of room; what arrives or breaks no longer matters
			progress = progress || found
		}
		progress = e.flush() || progress
	}
}

// fail stops the engine for good, and completes all that is pending with err.
func (e *Engine) fail(err error) {
	if e.err != nil {
		return
	}
	e.err = err
	for _, o := range e.ops {
		if o.state == transferring && o.exposed {
			e.exposed = append(e.exposed, o.buf.Bytes)
		}
		if o.state == posted || o.state == transferring {
			o.err = err
			e.complete(o)
		}
	}
	e.signalWatchers()
}
