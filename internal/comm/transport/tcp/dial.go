package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

// dial looks for a rank at all its addresses, until the pair has a connection or none is left.
func (s *connector) dial(p *pair, a address) {
	ctx := p.ctx
	targets := s.config.candidates(s.nics, a)
	failures := make([]error, len(targets))
	var all sync.WaitGroup
	for i, target := range targets {
		all.Go(func() {
			wait := time.Duration(i) * stagger
			for try := 0; try < dialTries && pause(ctx, wait); try++ {
				failures[i], wait = s.call(p, &a, target), dialPause
				switch {
				case errors.Is(failures[i], syscall.ETIMEDOUT), errors.Is(failures[i], errSilent):
					return // that took long enough
				case errors.Is(failures[i], io.EOF):
					// The peer may have chosen a connection that we have yet to hear of.
					pause(ctx, dialTime/dialTries)
				}
			}
		})
	}
	all.Wait()
	if !s.settle(p) {
		return
	}
	class, tried := errclass.ProcAborted, make([]string, len(targets))
	for i, err := range failures {
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			class = errclass.NoMem
		}
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err // without the addresses
		}
		tried[i] = fmt.Sprintf("%v (%v)", targets[i], err)
	}
	why := "tried " + strings.Join(tried, ", ")
	if len(targets) == 0 {
		why = fmt.Sprintf("it listens only on %v", a.endpoints)
	}
	s.post(news{err: &transport.PeerError{Peer: p.peer, Err: class.Errorf("cannot reach it: %s", why)}})
}

func connect(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTime, KeepAliveConfig: keepAlive()}
	dialer.Control = func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { limitHandshake(int(fd)) })
	}
	return dialer.DialContext(ctx, "tcp", target.String())
}

// call tries one address once. It waits for an answer as long as the other kernel
// lives and has the witness, since a rank that is stopped looks just so.
func (s *connector) call(p *pair, a *address, target endpoint) error {
	ctx := p.ctx
	c, err := connect(ctx, target.AddrPort)
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	greeting, answered := context.WithCancelCause(ctx)
	s.workers.Go(func() {
		if pause(greeting, dialTime/dialTries) && !witnessed(greeting, target) {
			if answered(errSilent); errors.Is(context.Cause(greeting), errSilent) {
				c.Close()
			}
		}
	})
	err = introduce(c, &a.secret, s.config.Name, p.peer)
	if answered(nil); errors.Is(context.Cause(greeting), errSilent) {
		return errSilent
	} else if err != nil {
		return err
	}
	return s.agree(c.(*net.TCPConn), p)
}

var errSilent = errors.New("something else listens there, and says nothing")

// witnessed reports whether an endpoint's second port takes a call.
func witnessed(ctx context.Context, target endpoint) bool {
	for range dialTries {
		c, err := connect(ctx, netip.AddrPortFrom(target.Addr(), target.witness))
		if err == nil {
			c.Close()
			return true
		}
	}
	return false
}
