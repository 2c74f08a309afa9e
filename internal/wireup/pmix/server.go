package pmix

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/wireup"
)

const (
	helloTimeout = 60 * time.Second // generous: a rank may be one of thousands on a swapping host
	acceptPause  = 50 * time.Millisecond
)

// Server serves the ranks of one host, on a loopback port.
type Server struct {
	store    *wireup.Store
	listener *net.TCPListener
	uid      int           // of those who may connect
	own      func() view   // built when the first rank asks
	jobData  func() []byte // likewise, and the same for all ranks
	makeDirs func() error  // likewise; most jobs speak PMI, and need none
	views    sync.Map      // of other jobs, by name
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu        sync.Mutex
	connected map[int]*session // by rank, from hello to finalize
}

func newServer(store *wireup.Store) *Server {
	s := &Server{store: store, uid: os.Geteuid(), connected: map[int]*session{}}
	s.own = sync.OnceValue(func() view { return ownView(store) })
	s.jobData = sync.OnceValue(func() []byte { return s.own().jobData() })
	s.makeDirs = sync.OnceValue(func() error {
		// Unlike MkdirAll, this cannot bring back a directory that the caller has removed.
		for _, dir := range []string{store.Local().Dir, jobDir(store.Local())} {
			if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
		return nil
	})
	return s
}

// Listen starts a server.
func Listen(store *wireup.Store) (*Server, error) {
	// Multipath TCP is Go's default for a listener, and of no use on loopback.
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	ctx, stop := context.WithCancel(context.Background())
	listener, err := config.Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		stop()
		return nil, fmt.Errorf("start the PMIx server: %w", err)
	}
	s := newServer(store)
	s.listener, s.stop = listener.(*net.TCPListener), stop
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

// Env returns the variables that lead a rank to the server. The rank must
// inherit no other PMIX_SERVER_URI variable, since it would prefer that one.
func (s *Server) Env(rank int) []string {
	job, local := s.store.Job(), s.store.Local()
	h := fnv.New128a()
	launch, _, _ := strings.Cut(job.Name, "@") // jobs that talk to each other need the same key
	h.Write([]byte(launch))
	key := h.Sum(nil)
	env := []string{
		"PMIX_NAMESPACE=" + job.Name,
		"PMIX_RANK=" + strconv.Itoa(rank),
		"PMIX_SERVER_URI3=muster.0;tcp4://" + s.listener.Addr().String(), // 3 selects the encoding
		"PMIX_GDS_MODULE=hash",                                           // or libpmix 5 expects shared memory
		"PMIX_SECURITY_MODE=native",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		"PMIX_HOSTNAME=" + job.Hosts[local.Host],
		"OMPI_MCA_schizo=ompi", // or Open MPI 4 silently runs each rank as a job of its own
		"OMPI_MCA_orte_bound_at_launch=1",
		fmt.Sprintf("OMPI_MCA_orte_precondition_transports=%x-%x", key[:8], key[8:]), // PSM2's job key
	}
	if local.Oversubscribed {
		env = append(env, "OMPI_MCA_mpi_oversubscribe=1") // for Open MPI 4; 5 reads the job data
	}
	return env
}

// Close drops all clients, and returns when none is being served.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	s.running.Wait()
	return err
}

func (s *Server) accept(ctx context.Context) {
	for ctx.Err() == nil {
		conn, err := s.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.noteShortage(err)
			time.Sleep(acceptPause)
			continue
		}
		// Any user can reach the port. A stranger costs no goroutine, and is never read.
		if uid, err := peerUID(conn); err != nil || uid != s.uid {
			s.noteShortage(err)
			refuse(conn, statusBadCredential)
			conn.Close()
			continue
		}
		s.running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			s.serve(conn)
		})
	}
}

// noteShortage ends the job if the server is out of descriptors while a rank has yet to join. That rank would
// fail without a word of why. A stranger's connections are closed as they come, and so cannot bring this about.
func (s *Server) noteShortage(err error) {
	if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
		return
	}
	s.mu.Lock()
	ranks := s.store.Ranks()
	i := slices.IndexFunc(ranks, func(rank int) bool { return s.connected[rank] == nil })
	s.mu.Unlock()
	if i >= 0 {
		s.store.Events().Broke(ranks[i], fmt.Errorf("%w; each rank takes up to four files here, so raise `ulimit -Hn`",
			syscall.EMFILE))
	}
}

// refuse cannot block: it writes four bytes to a new connection.
func refuse(conn net.Conn, why status) {
	_, _ = conn.Write(new(encoder).status(why).b)
}

func (s *Server) serve(conn net.Conn) {
	in := bufio.NewReader(conn)
	c := s.greet(conn, in)
	if c == nil {
		return
	}
	defer c.leave()
	for {
		tag, body, err := readMessage(in, binary.BigEndian, maxBody)
		if err == nil && tag != tagHeartbeat {
			err = c.handle(tag, body)
		}
		if errors.Is(err, errMalformed) {
			s.store.Events().Broke(c.rank, err)
		}
		if err != nil {
			return
		}
	}
}

// greet admits a rank, or returns nil. Only a client that knows the job's name
// and one of this host's ranks can break the job.
func (s *Server) greet(conn net.Conn, in *bufio.Reader) *session {
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout))
	_, body, err := readMessage(in, binary.NativeEndian, maxHello)
	if err != nil {
		return nil
	}
	_ = conn.SetReadDeadline(time.Time{})
	h, err := parseHello(body)
	if err != nil {
		refuse(conn, statusUnsupported)
		return nil
	}
	rank := int(h.proc.rank)
	if _, here := s.store.LocalRank(rank); !here || h.proc.namespace != s.store.Job().Name {
		refuse(conn, statusNotFound)
		return nil
	}
	c := &session{server: s, store: s.store, rank: rank, version: h.version, out: conn}
	if err = h.check(); err == nil {
		err = s.makeDirs()
	}
	if err == nil {
		err = c.enter()
	}
	if err != nil {
		s.store.Events().Broke(rank, err) // Open MPI 5 hangs when it is refused
		refuse(conn, statusUnsupported)
		return nil
	}
	s.store.CheckLibrary(rank, wireup.OverPMIx, h.ours)
	s.store.Join(rank)
	c.write(new(encoder).status(statusOK).u32(h.proc.rank).b)
	return c
}

func (c *session) enter() error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.server.connected[c.rank] != nil {
		return errors.New("a second process joined PMIx as this rank; a rank can run only one MPI program at a time")
	}
	c.server.connected[c.rank] = c
	return nil
}

func (c *session) leave() {
	c.lookups.cancel()
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.server.connected[c.rank] == c {
		delete(c.server.connected, c.rank)
	}
}
