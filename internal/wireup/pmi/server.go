package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxHeld bounds one rank's requests that wait for an answer: one for each of its threads.
const maxHeld = 1024

// Env returns the variables that lead a rank to its server, on descriptor fd.
func Env(store *wireup.Store, rank, fd int) []string {
	job := store.Job()
	localRank, _ := store.LocalRank(rank)
	env := []string{
		"PMI_FD=" + strconv.Itoa(fd),
		"PMI_RANK=" + strconv.Itoa(rank),
		"PMI_SIZE=" + strconv.Itoa(job.Size()),
		"MPIR_CVAR_PMI_VERSION=1", // or MPICH 5 aborts on seeing PMIx's variables too
		"PMI_HOSTNAME=" + job.Hosts[store.Local().Host],
		"MPI_LOCALNRANKS=" + strconv.Itoa(len(store.Ranks())),
		"MPI_LOCALRANKID=" + strconv.Itoa(localRank),
	}
	if job.Parent != nil {
		env = append(env, "PMI_SPAWNED=1")
	}
	return env
}

// session serves one rank.
type session struct {
	store *wireup.Store
	rank  int
	in    *bufio.Reader
	v2    bool
	ours  bool // the rank runs on muster's library
	held  atomic.Int32

	spawning spawnRequest

	mu  sync.Mutex // keeps replies whole
	out io.Writer
}

// Serve answers a local rank in PMI-1 or PMI-2, until the connection ends or
// the rank breaks the protocol.
func Serve(conn io.ReadWriter, store *wireup.Store, rank int) {
	// Most ranks never speak, so they get no buffer until they do.
	var first [1]byte
	if _, err := io.ReadFull(conn, first[:]); err != nil {
		return
	}
	in := bufio.NewReader(io.MultiReader(strings.NewReader(string(first[:])), conn))
	s := &session{store: store, rank: rank, in: in, out: conn}
	var err error
	for err == nil {
		if s.v2 {
			err = s.nextFrame()
		} else {
			err = s.nextLine()
		}
		if s.held.Load() > maxHeld {
			err = fmt.Errorf("%w: more than %d requests are waiting", errProtocol, maxHeld)
		}
	}
	if errors.Is(err, errProtocol) {
		store.Events().Broke(rank, err)
	}
}

func (s *session) write(reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = io.WriteString(s.out, reply) // the reader sees a lost connection too
}

// hold returns a write for later, which does not block. The session reads on
// meanwhile, so that it sees an abort or the end of the connection.
func (s *session) hold() func(reply string) {
	s.held.Add(1)
	return func(reply string) {
		go func() {
			s.write(reply)
			s.held.Add(-1)
		}()
	}
}

func (s *session) join() {
	// MPICH 5 leaves these behind when it is killed, and never mentions them.
	// It names them after a hash of the job's name, and its number for the host.
	h := fnv.New32a()
	h.Write([]byte(s.store.Job().Name))
	node := nodeNumber(s.store.Job(), s.rank)
	for _, kind := range []string{"shm", "vci"} {
		s.store.Cleanup(fmt.Sprintf("/dev/shm/mpich_%s_%x_%d", kind, h.Sum32(), node), false)
	}
	s.store.CheckLibrary(s.rank, wireup.OverPMI, s.ours)
	s.store.Join(s.rank)
}

// value reads the job's table, in which some keys are the launcher's.
func (s *session) value(key string) (string, bool) {
	if key == "PMI_process_mapping" {
		return processMapping(s.store.Job())
	}
	return s.store.Value(key)
}

func (s *session) barrier(done func(error)) {
	s.store.Fence(s.rank, wireup.Fence{Name: []byte("pmi")}, func(_ uint64, err error) { done(err) })
}

// service gives a published name a key apart from PMIx's, whose values are not plain text.
func service(name string) string { return "\x00pmi " + name }

func (s *session) publish(name, port string, done func(error)) {
	s.store.Publish(s.rank, []wireup.Entry{{Key: []byte(service(name)), Value: []byte(port)}}, done)
}

func (s *session) unpublish(name string, done func(error)) {
	s.store.Unpublish(s.rank, []string{service(name)}, done)
}

func (s *session) lookup(name string, done func(port string, err error)) {
	s.store.Lookup([]string{service(name)}, false, func(found []wireup.Entry, err error) {
		if err != nil {
			done("", err)
			return
		}
		done(string(found[0].Value), nil)
	})
}
