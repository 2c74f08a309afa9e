package wireup

import (
	"path/filepath"
	"slices"
	"strings"
)

// Store holds one host's part of a job's wire-up. It is safe for concurrent use.
//
// A request that may have to wait takes a function, which is called once, from
// any goroutine and perhaps before the request returns. It must not block.
type Store struct {
	job    Job
	local  Local
	ranks  []int // on this host, ascending
	events Events
	send   func(Message)

	monitor
	peers    map[int]*peer   // by local rank
	remote   map[int][]Entry // what ranks of other hosts committed, as far as seen
	table    map[string]string
	unshared []Entry // puts that the other hosts lack
	attrs    map[string]string
	heldAttr map[string][]func(string, error)
	fences   map[string]*fenceQueue
	staged   []Entry // for the next release
	lastID   uint64
	asked    map[uint64]func(Message)
	logged   map[string]bool
	cleanups map[string]bool
}

// peer is a local rank.
type peer struct {
	joined, committed, exited bool
	library                   Library

	spent   int // against maxRankBytes
	entries map[entryKey]Entry
	held    []func() // gets that wait for the first commit
}

// NewStore returns the store of one host. send carries a message to the Hub, and must not block.
func NewStore(job Job, local Local, events Events, send func(Message)) *Store {
	s := &Store{
		job: job, local: local, ranks: job.RanksOn(local.Host), events: events, send: send,
		peers:    map[int]*peer{},
		remote:   map[int][]Entry{},
		table:    map[string]string{},
		attrs:    map[string]string{},
		heldAttr: map[string][]func(string, error){},
		fences:   map[string]*fenceQueue{},
		asked:    map[uint64]func(Message){},
		logged:   map[string]bool{},
		cleanups: map[string]bool{},
	}
	if job.Parent != nil {
		for _, e := range job.Parent.Preput {
			s.table[string(e.Key)] = string(e.Value)
		}
	}
	for _, rank := range s.ranks {
		s.peers[rank] = &peer{}
	}
	return s
}

// Job returns the job.
func (s *Store) Job() Job { return s.job }

// Local returns what is particular to this host.
func (s *Store) Local() Local { return s.local }

// Events returns the listener, for what a server passes straight on.
func (s *Store) Events() Events { return s.events }

// Ranks returns this host's ranks in order. The caller must not change them.
func (s *Store) Ranks() []int { return s.ranks }

// LocalRank returns a rank's position on this host, and whether it is here.
func (s *Store) LocalRank(rank int) (int, bool) { return slices.BinarySearch(s.ranks, rank) }

// Receive takes a message from the Hub.
func (s *Store) Receive(m Message) {
	s.lock()
	defer s.unlock()
	switch m.Kind {
	case kindData:
		s.staged = append(s.staged, m.Entries...)
	case kindRelease:
		s.release(m)
	case kindFetch:
		s.serveFetch(m)
	case kindDescribe:
		s.serveDescribe(m)
	case kindAnswer:
		if answered := s.asked[m.ID]; answered != nil {
			delete(s.asked, m.ID)
			answered(m)
		}
	}
}

func (s *Store) post(m Message) { s.later(func() { s.send(m) }) }

// ask sends a request to the Hub. answered runs with the lock held.
func (s *Store) ask(m Message, answered func(Message)) uint64 {
	s.lastID++
	m.ID = s.lastID
	s.asked[m.ID] = answered
	s.post(m)
	return m.ID
}

// Join records that a local rank has started to use wire-up. It may do so more
// than once, as in sh -c 'a; b', and then the earlier program's addresses are void.
func (s *Store) Join(rank int) {
	s.lock()
	p := s.peers[rank]
	if p.joined {
		p.committed, p.entries, p.spent = false, nil, 0
		clear(s.remote)
	}
	p.joined = true
	s.unlock()
	s.events.Joined(rank)
}

// Exited records that a local rank is gone, and fails the gets that wait for
// it. What it committed stays. Fences go on waiting: the caller ends the job.
func (s *Store) Exited(rank int) {
	s.lock()
	defer s.unlock()
	if p := s.peers[rank]; p != nil {
		p.exited = true
		p.wake()
	}
}

// Log passes a rank's message on, unless one with the same nonempty topic went before.
func (s *Store) Log(rank int, topic, text string) {
	s.lock()
	seen := s.logged[topic]
	if topic != "" && !s.local.RepeatLogs && len(s.logged) < maxLogsFolded {
		s.logged[topic] = true
	}
	s.unlock()
	if !seen {
		s.events.Log(rank, text)
	}
}

// maxAbortText bounds what the launcher repeats of an abort's message.
const maxAbortText = 1 << 10

// Abort passes on a rank's request to end the job, with its message if that says anything.
func (s *Store) Abort(rank, code int, message string) {
	switch {
	case message == "N/A" || message == "abort": // Open MPI 4's and MPICH 5's words for none
		message = ""
	case len(message) > maxAbortText:
		message = strings.ToValidUTF8(message[:maxAbortText], "") + "..."
	}
	s.events.Aborted(rank, code, message)
}

// Cleanup asks for a path to be removed at the end of the job. A relative
// path is ignored, since only the rank knows its working directory.
func (s *Store) Cleanup(path string, recursive bool) {
	if path = filepath.Clean(path); !filepath.IsAbs(path) || path == "/" {
		return
	}
	s.lock()
	wasRecursive, seen := s.cleanups[path]
	news := (!seen || recursive && !wasRecursive) && len(s.cleanups) < maxCleanups
	if news {
		s.cleanups[path] = recursive
	}
	s.unlock()
	if news {
		s.events.Cleanup(path, recursive)
	}
}
