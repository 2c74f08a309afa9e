package tcp

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

// spareGreetings is how many callers may be unproven at once, beyond two for each
// peer. The oldest then makes way, so silent strangers cannot keep a rank out.
const spareGreetings = 64

// connector makes connections, in goroutines of its own, and leaves them for Poll.
type connector struct {
	config  Config
	address address
	nics    []nic
	wake    func()

	ctx     context.Context // ends at close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	hasNews atomic.Bool

	mu        sync.Mutex // guards the rest
	news      []news
	pairs     map[transport.Name]*pair
	rounds    map[transport.Name]byte // counts a pair's connections that have ended in good order
	greetings list.List               // of net.Conn, oldest first
}

// news is a connection to a rank, or a failure.
type news struct {
	peer   transport.Name
	fd     int
	remote string
	err    error
}

// pair is the search for a connection to one rank.
type pair struct {
	peer   transport.Name
	round  byte            // a straggler from the search for an earlier connection must not be chosen
	ctx    context.Context // ends when the search does
	cancel context.CancelFunc
}

func (s *connector) open(c Config, wake func()) (err error) {
	s.config, s.wake, s.pairs = c, wake, map[transport.Name]*pair{}
	s.rounds = map[transport.Name]byte{}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.address.machine = c.Machine
	_, _ = rand.Read(s.address.secret[:]) // it never fails
	if c.Spread || c.Include != "" || c.Exclude != "" {
		if s.nics, err = interfaces(); err != nil {
			return err
		}
	}
	offered, err := c.offered(s.nics)
	if err != nil {
		return err
	}
	if err = s.listen(netip.AddrFrom4([4]byte{127, 0, 0, 1})); err != nil && s.listen(netip.IPv6Loopback()) == nil {
		err = nil
	}
	if len(offered) == 0 {
		return err
	}
	// One that is still tentative, say, cannot be bound, and the others may do.
	loopbacks := len(s.address.endpoints)
	for _, n := range offered {
		if len(s.address.endpoints) < maxEndpoints {
			err = s.listen(n.prefix.Addr())
		}
	}
	if len(s.address.endpoints) == loopbacks {
		return err
	}
	return nil
}

func keepAlive() net.KeepAliveConfig {
	return net.KeepAliveConfig{Enable: true, Idle: silenceTime - probeCount*probeEvery, Interval: probeEvery, Count: probeCount}
}

// listen opens an address's port and its witness. Both are served alike, so neither's queue fills up.
func (s *connector) listen(ip netip.Addr) error {
	config := net.ListenConfig{KeepAliveConfig: keepAlive()}
	config.SetMultipathTCP(false)
	var ports [2]uint16
	for i := range ports {
		l, err := config.Listen(s.ctx, "tcp", netip.AddrPortFrom(ip, 0).String())
		if err != nil {
			return err
		}
		ports[i] = uint16(l.Addr().(*net.TCPAddr).Port)
		s.workers.Go(func() {
			<-s.ctx.Done()
			l.Close()
		})
		s.workers.Go(func() { s.serve(l) })
	}
	s.address.endpoints = append(s.address.endpoints, endpoint{netip.AddrPortFrom(ip, ports[0]), ports[1]})
	return nil
}

func (s *connector) serve(l net.Listener) {
	// A shortage that outlasts every stranger's turn is the rank's own.
	const patience = int((greetTime + dialTime) / dialPause)
	for failures := 0; s.ctx.Err() == nil; {
		c, err := l.Accept()
		if err != nil {
			if failures++; failures == patience {
				s.post(news{err: errclass.NoMem.Errorf("accepting a connection: %w", err)})
			}
			pause(s.ctx, dialPause)
			continue
		}
		failures = 0
		s.mu.Lock()
		if s.greetings.Len() >= spareGreetings+2*s.config.Callers {
			s.greetings.Remove(s.greetings.Front()).(net.Conn).Close()
		}
		place := s.greetings.PushBack(c)
		s.mu.Unlock()
		s.workers.Go(func() { s.greet(c.(*net.TCPConn), place) })
	}
}

func (s *connector) greet(c *net.TCPConn, place *list.Element) {
	defer c.Close()
	defer context.AfterFunc(s.ctx, func() { c.Close() })()
	_ = c.SetDeadline(time.Now().Add(greetTime)) // fails only if c is closed
	peer, err := challenge(c, &s.address.secret, s.config.Name)
	s.mu.Lock()
	s.greetings.Remove(place)
	s.mu.Unlock()
	if err == nil && c.SetDeadline(time.Time{}) == nil {
		_ = s.agree(c, s.pair(peer)) // a failure is for the dialer to report
	}
}

func (s *connector) pair(peer transport.Name) *pair {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pairs[peer]
	if p == nil {
		p = &pair{peer: peer, round: s.rounds[peer]}
		p.ctx, p.cancel = context.WithCancel(s.ctx)
		s.pairs[peer] = p
	}
	return p
}

// settle ends the search for a rank, and reports whether it was still going on.
func (s *connector) settle(p *pair) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := p.ctx.Err() == nil
	p.cancel()
	return first
}

// reopen allows a pair another connection, in the round that next gives for the present one.
func (s *connector) reopen(peer transport.Name, next func(round byte) byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pairs[peer]; p != nil {
		p.cancel()
		delete(s.pairs, peer)
	}
	s.rounds[peer] = next(s.rounds[peer])
}

var errNotChosen = errors.New("another connection was chosen")

// agree finds out whether c, which is proven, is the pair's one connection, and if so posts it.
func (s *connector) agree(c *net.TCPConn, p *pair) error {
	peer := p.peer
	lower := s.config.Name.Compare(peer) < 0
	if lower {
		if err := expect(c, stepReady, p.round); err != nil {
			return err
		}
	} else {
		if _, err := c.Write([]byte{stepReady, p.round}); err != nil {
			return err
		}
		if err := expect(c, stepChosen); err != nil {
			return err
		}
	}
	// Settling closes the connections that are being dialed, perhaps c too.
	fd, err := detach(c)
	if !s.settle(p) {
		if err == nil {
			unix.Close(fd)
		}
		return errNotChosen
	}
	if err != nil {
		s.post(news{err: errclass.NoMem.Errorf("keeping the connection to rank %d: %w", peer.Rank, err)})
		return err
	}
	if lower {
		_, _ = write(fd, []byte{stepChosen}, nil) // there is room, and Poll will see a break
	}
	s.post(news{peer: peer, fd: fd, remote: c.RemoteAddr().String()})
	return nil
}

// detach returns a descriptor for c's socket that Go's poller does not watch.
func detach(c *net.TCPConn) (fd int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return 0, closed
	}
	return fd, err
}

func (s *connector) post(n news) {
	s.mu.Lock()
	s.news = append(s.news, n)
	s.hasNews.Store(true)
	s.mu.Unlock()
	s.wake()
}

func (s *connector) take() []news {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.news
	s.news = nil
	s.hasNews.Store(false)
	return taken
}

func (s *connector) close() {
	s.cancel()
	s.workers.Wait()
	for _, n := range s.take() {
		if n.err == nil {
			unix.Close(n.fd)
		}
	}
}

// pause waits for d, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
