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
)

// dial looks for a rank at all its addresses, until the pair has a connection or none is left.
func (s *switchboard) dial(rank int, a Address) {
	ctx := s.pair(rank).ctx
	targets := s.config.candidates(s.nics, a)
	failures := make([]error, len(targets))
	var all sync.WaitGroup
	for i, target := range targets {
		all.Go(func() {
			wait := time.Duration(i) * stagger
			for try := 0; try < dialTries && pause(ctx, wait); try++ {
				failures[i], wait = s.call(ctx, rank, &a, target), dialPause
				switch {
				case errors.Is(failures[i], syscall.ETIMEDOUT):
					return // the kernel has waited long enough
				case errors.Is(failures[i], io.EOF):
					// The peer may have chosen a connection that we have yet to hear of.
					pause(ctx, dialTime/dialTries)
				}
			}
		})
	}
	all.Wait()
	if !s.settle(rank) {
		return
	}
	kind, tried := transport.ErrPeerLost, make([]string, len(targets))
	for i, err := range failures {
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			kind = transport.ErrResource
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
	s.post(news{err: fmt.Errorf("%w: cannot reach rank %d on %s: %s", kind, rank, a.host, why)})
}

// call tries one address once. It waits for an answer as long as the other kernel
// lives, since a rank that is stopped looks just so.
func (s *switchboard) call(ctx context.Context, rank int, a *Address, target netip.AddrPort) error {
	dialer := net.Dialer{Timeout: dialTime, KeepAliveConfig: keepAlive(), Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { limitHandshake(int(fd)) })
	}}
	c, err := dialer.DialContext(ctx, "tcp", target.String())
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	if err := introduce(c, &a.secret, s.config.Rank, rank); err != nil {
		return err
	}
	return s.agree(c.(*net.TCPConn), rank)
}
