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

// relayRequest asks an agent to log in to a further host.
type relayRequest struct {
	Login    login
	Patience time.Duration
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
	r.mu.Lock()
	if r.image == nil {
		r.image = sync.OnceValues(readImage)
	}
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), request.Patience)
	defer cancel()
	c, err := request.Login.connect(ctx, r.image, func(p *process) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pids = append(r.pids, p.cmd.Process.Pid)
	})
	if link.WriteMessage(stream, err == nil) != nil || err != nil {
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
func (l login) connectVia(parent *link.ToAgent, patience time.Duration) (*Conn, error) {
	stream, err := parent.Open(link.Relay)
	if err != nil {
		return nil, err
	}
	ok := false
	if err = link.WriteMessage(stream, relayRequest{l, patience}); err == nil {
		ok, err = link.ReadMessage[bool](stream)
	}
	if !ok {
		stream.Close()
		return nil, errors.Join(err, errors.New("the other agent could not log in"))
	}
	return &Conn{Reader: stream, Writer: stream, closers: []io.Closer{interrupting{stream}}}, nil
}

// interrupting closes a stream so that a read in progress ends too.
type interrupting struct{ net.Conn }

func (s interrupting) Close() error {
	return errors.Join(s.Conn.Close(), s.SetDeadline(time.Now()))
}
