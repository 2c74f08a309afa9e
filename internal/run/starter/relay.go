package starter

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
)

// relayRequest asks an agent to log in to a further host, or about the connection of such a login.
type relayRequest struct {
	Login    login
	Patience time.Duration // without progress
	About    *Socket
}

// relayReply is progress, until it is Done.
type relayReply struct {
	Done, OK bool
	Socket   Socket
}

// Relay starts agents on the launcher's behalf. It then only copies bytes, so
// the launcher has a link of its own to every agent, without an ssh for each.
type Relay struct {
	mu    sync.Mutex
	pids  []int
	image func() (image, error)
}

// PIDs lists the ssh processes, which are the agent's children but not the job's.
func (r *Relay) PIDs() []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.pids)
}

// Serve answers one request.
func (r *Relay) Serve(stream net.Conn) {
	defer stream.Close()
	request, err := link.ReadMessage[relayRequest](stream)
	if err != nil {
		return
	}
	if request.About != nil {
		_ = link.WriteMessage(stream, request.About.evidence()) // whoever asked may have gone
		return
	}
	r.mu.Lock()
	if r.image == nil {
		r.image = sync.OnceValues(readImage)
	}
	r.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stalled := time.AfterFunc(request.Patience, cancel)
	c, err := request.Login.connect(ctx, supplier{
		image: r.image,
		started: func(p *process) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.pids = append(r.pids, p.cmd.Process.Pid)
		},
		moved: func() {
			stalled.Reset(request.Patience)
			_ = link.WriteMessage(stream, relayReply{}) // a broken stream shows at the last reply
		},
	})
	stalled.Stop()
	if err != nil {
		_ = link.WriteMessage(stream, relayReply{Done: true}) // no reply says the same
		return
	} else if link.WriteMessage(stream, relayReply{Done: true, OK: true, Socket: c.Socket}) != nil {
		c.Close()
		return
	}
	// Either side's end is the end of both, and the launcher reports it.
	go func() {
		_, _ = io.Copy(c, stream)
		c.Close()
		c.process.stop(2*time.Second, syscall.SIGKILL)
	}()
	_, _ = io.Copy(stream, c)
}

// connectVia has another agent log in.
func (l login) connectVia(parent *link.ToAgent, patience time.Duration, moved func()) (*Conn, error) {
	stream, err := parent.Open(link.Relay, 0)
	if err != nil {
		return nil, err
	}
	var reply relayReply
	for err = link.WriteMessage(stream, relayRequest{Login: l, Patience: patience}); err == nil && !reply.Done; {
		if reply, err = link.ReadMessage[relayReply](stream); err == nil && !reply.Done {
			moved()
		}
	}
	if !reply.OK {
		stream.Close()
		return nil, errors.Join(err, errors.New("the other agent could not log in"))
	}
	c := &Conn{Reader: stream, Writer: stream, Socket: reply.Socket, closers: []io.Closer{interrupting{stream}}}
	c.Witness = func() link.Evidence { return askParent(parent, c.Socket) }
	return c, nil
}

// askParent has an agent look at its connection to a further one. While that agent is
// stopped this waits; its own link is watched, and if that ends, so does the further one.
func askParent(parent *link.ToAgent, about Socket) (e link.Evidence) {
	if stream, err := parent.Open(link.Relay, 0); err == nil {
		defer stream.Close()
		if link.WriteMessage(stream, relayRequest{About: &about}) == nil {
			e, _ = link.ReadMessage[link.Evidence](stream) // without an answer, nothing is known
		}
	}
	return e
}

// interrupting closes a stream so that a read in progress ends too.
type interrupting struct{ net.Conn }

func (s interrupting) Close() error {
	return errors.Join(s.Conn.Close(), s.SetDeadline(time.Now()))
}
