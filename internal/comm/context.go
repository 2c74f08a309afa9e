package comm

import (
	"slices"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// Values that stand in for a rank or a tag.
const (
	Any      = match.Any // in a receive
	ProcNull = -2        // nobody; no Context takes it
)

// The low bits of the context in a message's key are its plane, so that the program's
// receives never take the library's own messages.
const (
	pointToPoint uint32 = iota
	collectives         // the tag is the collective's number
	creations           // of communicators among some ranks; the tag is the program's
	persistent          // collectives that start again and again; the tag is their number
	sparse              // the messages of an exchange whose senders are not known; likewise
	partitioned         // the messages of partitioned requests
	nonblocking         // collectives that do not block; the tag is their number
	recovery            // those that still work once the context is revoked; likewise
	numPlanes    = 8
)

func planeOf(k match.Key) uint32 { return k.Context % numPlanes }

// Context is the engine's part of a communicator: some peers, and an id that keeps
// their messages apart from all others. Each receiver chooses its own id and tells the
// senders, so creations need no agreement and cannot collide.
type Context struct {
	engine  *Engine
	id      uint32
	plane   uint32    // of its sends and receives
	ids     []uint32  // each peer's own; nil if all have the same
	peers   []Process // by rank
	rank    int       // by which the peers know this process
	service bool      // its calls serve peers, and are not the program's
	*contextState
}

// contextState is what the views of a context share. Engine.mu guards all but the atomic fields.
type contextState struct {
	name      string
	holds     int // one until Close, and one for each thing that may yet post a receive
	closed    bool
	private   bool         // all its messages are the library's own
	queued    int          // its unexpected messages
	early     atomic.Int32 // those of them that are collectives'
	schedules int          // nonblocking collectives in progress
	tied      []*endpoint  // its peers of other jobs
	loose     bool         // see BindLoosely
	excused   uint32       // the number of the latest collective that has failed
	revoked   atomic.Bool
	onRevoke  func()
	twin      *Context     // see Pair
	traffic   *tally.Books // nil unless messages are counted
}

// NewContext opens a context with an id of its own. Messages may arrive from now on,
// and it needs Bind before any other use.
func (e *Engine) NewContext() *Context {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastContext += numPlanes
	for e.lastContext == 0 || e.contexts[e.lastContext] != nil { // only after the ids have wrapped round
		e.lastContext += numPlanes
	}
	return e.open(e.lastContext)
}

func (e *Engine) open(id uint32) *Context {
	c := &Context{engine: e, id: id, contextState: &contextState{holds: 1}}
	if e.contexts[id] = c; e.world != nil {
		c.traffic = e.world.traffic
	}
	return c
}

// ID returns what peers must be told of the context.
func (c *Context) ID() uint32 { return c.id }

// Bind gives the context its peers, with their ids, and the rank by which they know this process.
func (c *Context) Bind(peers []Process, ids []uint32, rank int) { c.bind(peers, ids, rank, false) }

func (c *Context) bind(peers []Process, ids []uint32, rank int, loose bool) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	c.peers, c.ids, c.rank = peers, nil, rank
	c.tie(loose)
	if slices.ContainsFunc(ids, func(id uint32) bool { return id != c.id }) {
		c.ids = ids
	}
	// Catching up with the others makes it likely that all choose the same next time, which needs no table.
	for _, id := range c.ids {
		if int32(id-e.lastContext) > 0 {
			e.lastContext = id
		}
	}
}

// SetIDs replaces the ids that Bind was given, before any message is sent.
func (c *Context) SetIDs(ids []uint32) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.ids = ids
}

// idAt returns the id under which a peer expects c's messages.
func (c *Context) idAt(rank int) uint32 {
	if c.ids == nil {
		return c.id
	}
	return c.ids[rank]
}

// Engine returns the engine that c belongs to.
func (c *Context) Engine() *Engine { return c.engine }

// Peers returns the processes by rank. The caller must not change them.
func (c *Context) Peers() []Process { return c.peers }

// Rank returns the rank by which the peers know this process.
func (c *Context) Rank() int { return c.rank }

// Size returns the number of peers.
func (c *Context) Size() int { return len(c.peers) }

// SetName says what a report calls the context.
func (c *Context) SetName(name string) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.name = name
}

// MakePrivate says that the program sends no messages on c, so that a report shows no tags for it.
func (c *Context) MakePrivate() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.private = true
}

// ForService returns a view of c for a goroutine that serves peers. Its waits are not the program's.
func (c *Context) ForService() *Context {
	view := *c
	view.service = true
	return &view
}

// Sparse and Partitioned return views of c whose messages are apart from the program's, and from each other's.
func (c *Context) Sparse() *Context { return c.on(sparse) }

// Partitioned is described at Sparse.
func (c *Context) Partitioned() *Context { return c.on(partitioned) }

func (c *Context) on(plane uint32) *Context {
	view := *c
	view.plane = plane
	return &view
}

// Hold keeps c open past Close, until Release.
func (c *Context) Hold() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.holds++
}

// Release undoes Hold.
func (c *Context) Release() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.release()
}

// Close frees the context, once the schedules that are running on it have finished. Receives
// that are posted still get their messages. All others are dropped, now or when they come.
func (c *Context) Close() {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	c.closed = true
	c.release()
	c.engine.signalWatchers() // a probe has nothing more to wait for
}

func (c *Context) release() {
	c.holds--
	if c.holds > 0 {
		return
	}
	e := c.engine
	delete(e.contexts, c.id)
	for plane := uint32(0); c.queued > 0; {
		m := e.claim(match.Key{Context: c.id + plane, Source: Any, Tag: Any})
		if m == nil {
			plane++
			continue
		}
		e.drop(&m.arrival)
		e.pool.put(m)
	}
	c.untie()
}
