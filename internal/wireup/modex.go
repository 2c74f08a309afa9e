package wireup

import (
	"bytes"
	"slices"
)

type entryKey struct {
	scope Scope
	key   string
}

// Commit adds to a rank's own entries, which is PMIx's way to share. It merges
// by key, since some clients send all their keys each time and some only the new.
func (s *Store) Commit(rank int, entries []Entry) error {
	s.lock()
	defer s.unlock()
	p := s.peers[rank]
	if p.entries == nil {
		p.entries = map[entryKey]Entry{}
	}
	for _, e := range entries {
		e.Rank = rank
		key, cost := entryKey{e.Scope, string(e.Key)}, e.cost()
		if old, ok := p.entries[key]; ok {
			cost -= old.cost()
		}
		if err := p.charge(cost); err != nil {
			return err
		}
		p.entries[key] = e
	}
	p.committed = true
	p.wake()
	return nil
}

// Query asks for the entries of one rank.
type Query struct {
	Job   string // empty for the store's own
	Rank  int
	Key   string // if set, a copy from another host that lacks it is fetched again
	Fresh bool   // never use such a copy
	Wait  bool   // for the rank's first commit
}

// Get finds all that a rank has committed for this host's ranks.
func (s *Store) Get(q Query, done func([]Entry, error)) {
	s.lock()
	defer s.unlock()
	finish := func(m Message) { s.later(func() { done(m.Entries, m.err()) }) }
	known, cached := s.remote[q.Rank]
	hasKey := func(e Entry) bool { return string(e.Key) == q.Key }
	switch {
	case q.Job != "" && q.Job != s.job.Name && isJobName(q.Job):
		s.ask(Message{Kind: kindFetch, About: q.Job, Rank: q.Rank, Wait: q.Wait}, finish)
	case !isJobName(q.Job) || !s.job.has(q.Rank):
		finish(Message{Failure: failNotFound})
	case s.peers[q.Rank] != nil:
		s.peers[q.Rank].read(SameHost, q.Wait, finish)
	case cached && !q.Fresh && (q.Key == "" || slices.ContainsFunc(known, hasKey)):
		finish(Message{Entries: known})
	default:
		s.ask(Message{Kind: kindFetch, About: s.job.Name, Rank: q.Rank, Wait: q.Wait}, func(m Message) {
			if m.err() == nil {
				s.remote[q.Rank] = m.Entries
			}
			finish(m)
		})
	}
}

func (s *Store) serveFetch(request Message) {
	scope := OtherHosts
	if request.Near {
		scope = SameHost
	}
	if p := s.peers[request.Rank]; p != nil {
		p.read(scope, request.Wait, func(m Message) { s.post(answer(request, m.Failure, m.Entries)) })
	}
}

// read answers with the rank's entries of one scope, now or when there are some.
func (p *peer) read(scope Scope, wait bool, found func(Message)) {
	switch {
	case p.committed:
		found(Message{Entries: p.inScope(scope)})
	case wait && !p.exited:
		p.held = append(p.held, func() { p.read(scope, false, found) })
	default:
		found(Message{Failure: failNotFound})
	}
}

func (p *peer) wake() {
	for _, retry := range p.held {
		retry()
	}
	p.held = nil
}

func (p *peer) inScope(scope Scope) []Entry {
	var out []Entry
	for _, e := range p.entries {
		if e.Scope == scope {
			out = append(out, e)
		}
	}
	slices.SortFunc(out, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
	return out
}
