package pmix

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/wireup"
)

const (
	maxHeld  = 1 << 16 // one rank's requests that wait for an answer
	maxTopic = 1 << 10 // of the name by which duplicate messages are known
)

var errTimeout = errors.New("timed out")

// session serves one rank, from its hello on.
type session struct {
	server  *Server
	store   *wireup.Store
	rank    int
	version version
	groups  map[string]wireup.Fence // by id: the fence that will destruct each
	held    atomic.Int32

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
		return c.commit(r)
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
	time.AfterFunc(time.Duration(seconds)*time.Second, func() {
		r.done(errTimeout)
		if cancel != nil {
			cancel()
		}
	})
}

// abort serves [status] [string] list(proc). It ends the whole job, whoever is listed.
func (c *session) abort(r *request) error {
	code, message := int32(r.field().u32()), r.field().string()
	if r.err != nil {
		return r.err
	}
	if message == "N/A" { // Open MPI 4's word for no message
		message = ""
	}
	c.store.Events().Aborted(c.rank, int(code), message)
	r.done(nil)
	return nil
}

// notify serves [status] [range] list(info). Events are not relayed, so only
// one that stays inside its sender succeeds.
func (c *session) notify(r *request) error {
	const rangeProcess = 7
	r.field().u32()
	reach := r.field().u8()
	if r.err != nil {
		return r.err
	}
	if reach != rangeProcess {
		return errUnsupported
	}
	r.done(nil)
	return nil
}

// log serves [time] list(info) list(info). Open MPI 5 prints its errors this way.
func (c *session) log(r *request) error {
	r.field().take(8)
	messages, directives := r.infos(), r.infos()
	if r.err != nil {
		return r.err
	}
	var topic string
	if key := directives.get("pmix.log.key").text; key != "" && directives.flag("pmix.log.agg") {
		topic = key + "\x00" + directives.get("pmix.log.val").text
	}
	if len(topic) > maxTopic {
		topic = ""
	}
	var text strings.Builder
	for _, m := range messages {
		if m.key == "pmix.log.stderr" || m.key == "pmix.log.stdout" {
			text.WriteString(m.text)
		}
	}
	if text.Len() == 0 {
		return errUnsupported
	}
	c.store.Log(c.rank, topic, text.String())
	r.done(nil)
	return nil
}

// jobControl serves list(proc) list(info), but only to register files for
// removal. Open MPI 5 leaves its shared memory to that even after a clean exit.
func (c *session) jobControl(r *request) error {
	r.procs()
	directives := r.infos()
	if r.err != nil {
		return r.err
	}
	served := false
	for _, i := range directives {
		if isDir := i.key == "pmix.reg.cleanupdir"; isDir || i.key == "pmix.reg.cleanup" {
			served = true
			for path := range strings.SplitSeq(i.text, ",") {
				c.store.Cleanup(path, isDir && directives.flag("pmix.clnup.recurse"))
			}
		}
	}
	if !served {
		return errUnsupported
	}
	r.reply(success().list(0).b)
	return nil
}
