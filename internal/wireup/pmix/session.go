package pmix

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxHeld bounds one rank's requests that wait for an answer.
const maxHeld = 1 << 16

var errTimeout = errors.New("timed out")

// session serves one rank, from its hello on.
type session struct {
	server  *Server
	store   *wireup.Store
	rank    int
	version version
	groups  map[string]wireup.Fence // by id: the fence that will destruct each
	held    atomic.Int32
	lookups lookups

	mu  sync.Mutex // keeps replies whole
	out io.Writer
}

// request is a message being served. Its handler decodes the rest, and then
// either returns an error or sees to it that reply is called.
type request struct {
	decoder
	session  *session
	tag      uint32
	answered atomic.Bool
	timeout  atomic.Pointer[time.Timer]
}

// handle serves one message. An error is the end of the session.
func (c *session) handle(tag uint32, body []byte) error {
	if c.held.Add(1) > maxHeld {
		return fmt.Errorf("%w: more than %d requests are waiting", errMalformed, maxHeld)
	}
	r := &request{decoder: decoder{b: body}, session: c, tag: tag}
	cmd := command(r.field().u8())
	err := r.err
	if err == nil {
		err = c.dispatch(cmd, r)
	}
	if errors.Is(err, errMalformed) {
		return fmt.Errorf("command %d: %w", cmd, err)
	}
	if err != nil {
		r.done(err)
	}
	return nil
}

func (c *session) dispatch(cmd command, r *request) error {
	switch cmd {
	case cmdJobData:
		r.reply(c.server.jobData())
	case cmdAbort:
		return c.abort(r)
	case cmdCommit:
		err := c.commit(r)
		// The client takes any answer for success, and its peers would wait for ever.
		if errors.Is(err, wireup.ErrLimit) {
			c.store.Events().Broke(c.rank,
				fmt.Errorf("%w: a rank may commit 64 MiB, and what is global counts twice", err))
		}
		return err
	case cmdFence:
		return c.fence(r, "fence")
	case cmdSpawn:
		return c.spawn(r)
	case cmdConnect:
		return c.connect(r)
	case cmdDisconnect:
		return c.fence(r, "disconnect")
	case cmdGet:
		return c.get(r)
	case cmdRefresh:
		return c.refresh(r)
	case cmdFinalize:
		c.leave() // the rank's next program may connect before this connection ends
		c.store.Events().Finalized(c.rank)
		r.done(nil)
	case cmdPublish:
		return c.publish(r)
	case cmdLookup:
		return c.lookup(r)
	case cmdUnpublish:
		return c.unpublish(r)
	case cmdNotify:
		return c.notify(r)
	case cmdRegister:
		r.done(nil) // MPI_Init needs this to succeed, though no event ever comes
	case cmdDeregister:
		c.held.Add(-1) // the client expects no reply, and complains of one
	case cmdLog:
		return c.log(r)
	case cmdJobControl:
		return c.jobControl(r)
	case cmdGroupConstruct:
		return c.construct(r)
	case cmdGroupDestruct:
		return c.destruct(r)
	default:
		return errUnsupported
	}
	return nil
}

func (c *session) write(b []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = c.out.Write(b) // the reader sees a lost connection too
}

// reply answers a request, unless that has been done. It does not block, so a
// rank that stops reading holds up nobody else. Replies may pass each other.
func (r *request) reply(body []byte) {
	if r.answered.Swap(true) {
		return
	}
	if timer := r.timeout.Load(); timer != nil {
		timer.Stop() // or it would hold the request, for minutes
	}
	go func() {
		r.session.write(frame(uint32(r.session.rank), r.tag, body))
		r.session.held.Add(-1)
	}()
}

// done answers with a status alone.
func (r *request) done(err error) { r.reply(new(encoder).field().status(statusOf(err)).b) }

// success starts a reply that has more than its status.
func success() *encoder { return new(encoder).field().status(statusOK) }

func statusOf(err error) status {
	switch {
	case err == nil:
		return statusOK
	case errors.Is(err, wireup.ErrNotFound):
		return statusNotFound
	case errors.Is(err, wireup.ErrExists):
		return statusExists
	case errors.Is(err, wireup.ErrLimit):
		return statusNoResource
	case errors.Is(err, wireup.ErrMembers):
		return statusBadParameter
	case errors.Is(err, errTimeout):
		return statusTimeout
	}
	return statusUnsupported
}

// expire fails a request when its timeout has passed, if it has one.
func (r *request) expire(directives infos, cancel func()) {
	seconds := int32(directives.get("pmix.timeout").number)
	if seconds <= 0 || r.answered.Load() {
		return
	}
	r.timeout.Store(time.AfterFunc(time.Duration(seconds)*time.Second, func() {
		r.done(errTimeout)
		if cancel != nil {
			cancel()
		}
	}))
}
