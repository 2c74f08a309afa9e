package wireup

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// Fence is a meeting of ranks. Those who give the same Name and Members meet.
type Fence struct {
	Name    []byte
	Members []int // none means the whole job
	Collect bool  // bring along what the members committed, to save later fetches
	Context bool  // give the members a fresh context id
	// Parties takes the place of Members when ranks of several jobs meet. All must
	// spell them alike, but for the order. Such a fence carries no data.
	Parties []Party `cbor:",omitempty"`
}

// Party is the ranks that one job brings to a Fence.
type Party struct {
	Job     string
	Members []int // none means the whole job
}

func (f Fence) key() string {
	var key []byte
	add := func(name string, members []int) {
		key = append(binary.AppendUvarint(key, uint64(len(name))), name...)
		key = binary.AppendUvarint(key, uint64(len(members)))
		for _, rank := range members {
			key = binary.AppendUvarint(key, uint64(rank))
		}
	}
	add(string(f.Name), f.Members)
	for _, p := range f.Parties {
		add(p.Job, p.Members)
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
	entered map[int]func(Gathered, error)
	offers  []Entry
}

// Gathered is what the members of a fence get.
type Gathered struct {
	Context uint64
	Offers  []Entry // of all members that made one
}

// Fence enters a local rank, and calls done when all members have entered.
func (s *Store) Fence(rank int, f Fence, done func(context uint64, err error)) {
	s.Gather(rank, f, nil, func(g Gathered, err error) { done(g.Context, err) })
}

// Gather is Fence, and gives all members the small value that each may offer.
func (s *Store) Gather(rank int, f Fence, offer []byte, done func(Gathered, error)) {
	here, err := s.checkFence(rank, &f)
	if err == nil && len(offer) > maxOfferBytes {
		err = ErrLimit
	}
	if err != nil {
		done(Gathered{}, err)
		return
	}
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
	if offer != nil {
		r.offers = append(r.offers, Entry{Job: s.job.Name, Rank: rank, Value: offer})
	}
	if len(r.entered) < here {
		return
	}
	q.filling = q.filling[1:]
	if allHere := here == len(f.Members) || here == s.job.Size(); allHere && !r.Context && len(f.Parties) == 0 {
		s.finish(key, r, Gathered{Offers: r.offers}, nil)
		return
	}
	q.sent = append(q.sent, r)
	for _, m := range batches(s.contribution(r)) {
		s.post(m)
	}
	s.post(Message{Kind: kindEnter, Fence: &r.Fence, Entries: r.offers})
}

// checkFence gives a fence its one canonical form, and counts its local ranks.
func (s *Store) checkFence(rank int, f *Fence) (here int, err error) {
	if len(f.Parties) == 0 {
		f.Members, here, err = s.checkMembers(rank, f.Members)
		return here, err
	}
	if len(f.Parties) > maxParties {
		return 0, ErrLimit
	}
	f.Members, f.Parties = nil, slices.Clone(f.Parties)
	err = ErrMembers // unless this job is a party
	slices.SortFunc(f.Parties, func(a, b Party) int { return strings.Compare(a.Job, b.Job) })
	for i, p := range f.Parties {
		if !isJobName(p.Job) || i > 0 && p.Job == f.Parties[i-1].Job {
			return 0, ErrMembers
		}
		f.Parties[i].Members = slices.Compact(slices.Sorted(slices.Values(p.Members)))
		if p.Job == s.job.Name {
			_, here, err = s.checkMembers(rank, p.Members)
		}
	}
	return here, err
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
func (q *fenceQueue) enter(rank int, f Fence, done func(Gathered, error)) *round {
	i := slices.IndexFunc(q.filling, func(r *round) bool { return r.entered[rank] == nil })
	if i < 0 {
		i = len(q.filling)
		q.filling = append(q.filling, &round{Fence: f, entered: map[int]func(Gathered, error){}})
	}
	r := q.filling[i]
	r.entered[rank] = done
	r.Collect = r.Collect || f.Collect
	r.Context = r.Context || f.Context
	return r
}

// contribution takes what the other hosts are to learn from a full round.
func (s *Store) contribution(r *round) []Entry {
	if len(r.Parties) > 0 {
		return nil
	}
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
		s.finish(key, r, Gathered{m.ID, m.Entries}, m.err())
	}
}

func (s *Store) finish(key string, r *round, g Gathered, err error) {
	if q := s.fences[key]; len(q.filling)+len(q.sent) == 0 {
		delete(s.fences, key)
	}
	for _, done := range r.entered {
		s.later(func() { done(g, err) })
	}
}
