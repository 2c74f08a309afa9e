package wireup

import (
	"encoding/binary"
	"maps"
	"slices"
)

// Fence is a meeting of ranks. Those who give the same Name and Members meet.
type Fence struct {
	Name    []byte
	Members []int // none means the whole job
	Collect bool  // bring along what the members committed, to save later fetches
	Context bool  // give the members a fresh context id
}

func (f Fence) key() string {
	key := binary.AppendUvarint(nil, uint64(len(f.Name)))
	key = append(key, f.Name...)
	for _, rank := range f.Members {
		key = binary.AppendUvarint(key, uint64(rank))
	}
	return string(key)
}

// fenceQueue holds the rounds of one fence, oldest first. There can be several,
// because a rank need not wait for one before it enters the next.
type fenceQueue struct {
	filling []*round
	sent    []*round // full, and waiting for the other hosts
}

type round struct {
	Fence
	entered map[int]func(uint64, error)
}

// Fence enters a local rank, and calls done when all members have entered.
func (s *Store) Fence(rank int, f Fence, done func(context uint64, err error)) {
	members, here, err := s.checkMembers(rank, f.Members)
	if err != nil {
		done(0, err)
		return
	}
	f.Members = members
	s.events.Waiting(rank)

	s.lock()
	defer s.unlock()
	key := f.key()
	q := s.fences[key]
	if q == nil {
		q = &fenceQueue{}
		s.fences[key] = q
	}
	r := q.enter(rank, f, done)
	if len(r.entered) < here {
		return
	}
	q.filling = q.filling[1:]
	if allHere := here == len(members) || here == s.job.Size(); allHere && !r.Context {
		s.finish(key, r, 0)
		return
	}
	q.sent = append(q.sent, r)
	for _, m := range batches(s.contribution(r)) {
		s.post(m)
	}
	s.post(Message{Kind: kindEnter, Fence: &r.Fence})
}

// checkMembers gives a list its one canonical form, and counts its local ranks.
func (s *Store) checkMembers(rank int, list []int) (members []int, here int, err error) {
	if len(list) == 0 {
		return nil, len(s.ranks), nil
	}
	members = slices.Compact(slices.Sorted(slices.Values(list)))
	if members[0] < 0 || members[len(members)-1] >= s.job.Size() || !slices.Contains(members, rank) {
		return nil, 0, ErrMembers
	}
	if len(members) == s.job.Size() {
		return nil, len(s.ranks), nil
	}
	for _, m := range members {
		if int(s.job.HostOf[m]) == s.local.Host {
			here++
		}
	}
	return members, here, nil
}

// enter adds a rank to the oldest round that lacks it.
func (q *fenceQueue) enter(rank int, f Fence, done func(uint64, error)) *round {
	i := slices.IndexFunc(q.filling, func(r *round) bool { return r.entered[rank] == nil })
	if i < 0 {
		i = len(q.filling)
		q.filling = append(q.filling, &round{f, map[int]func(uint64, error){}})
	}
	r := q.filling[i]
	r.entered[rank] = done
	r.Collect = r.Collect || f.Collect
	r.Context = r.Context || f.Context
	return r
}

// contribution takes what the other hosts are to learn from a full round.
func (s *Store) contribution(r *round) []Entry {
	var entries []Entry
	if r.Members == nil {
		entries, s.unshared = s.unshared, nil
	}
	if r.Collect {
		for _, rank := range slices.Sorted(maps.Keys(r.entered)) {
			entries = append(entries, s.peers[rank].inScope(OtherHosts)...)
		}
	}
	return entries
}

func (s *Store) release(m Message) {
	collected := map[int][]Entry{}
	for _, e := range s.staged {
		switch {
		case s.peers[e.Rank] != nil: // our own, come back
		case e.Scope == Shared:
			s.table[string(e.Key)] = string(e.Value)
		default:
			collected[e.Rank] = append(collected[e.Rank], e)
		}
	}
	s.staged = nil
	maps.Copy(s.remote, collected)
	if m.Fence == nil {
		return
	}
	key := m.Fence.key()
	if q := s.fences[key]; q != nil && len(q.sent) > 0 {
		r := q.sent[0]
		q.sent = q.sent[1:]
		s.finish(key, r, m.ID)
	}
}

func (s *Store) finish(key string, r *round, context uint64) {
	if q := s.fences[key]; len(q.filling)+len(q.sent) == 0 {
		delete(s.fences, key)
	}
	for _, done := range r.entered {
		s.later(func() { done(context, nil) })
	}
}
