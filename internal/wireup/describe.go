package wireup

import "slices"

// Description is a job as the ranks of one host see it.
type Description struct {
	Job           Job
	Bindings      map[int]Binding `cbor:",omitempty"` // by rank, of its bound ranks on that host
	FirstNodeRank int             `cbor:",omitempty"`
}

// Describe finds a job of this launch by its name.
func (s *Store) Describe(name string, done func(Description, error)) {
	if !isJobName(name) {
		done(Description{}, ErrNotFound)
		return
	}
	s.lock()
	defer s.unlock()
	s.ask(Message{Kind: kindDescribe, About: name}, func(m Message) {
		if m.Described == nil {
			s.later(func() { done(Description{}, ErrNotFound) })
			return
		}
		s.later(func() { done(*m.Described, nil) })
	})
}

// describe answers for a job, unless it has a store on the asker's host: only that knows the bindings.
func (h *Hub) describe(request Message) {
	job, ok := h.jobs[request.About]
	if !ok {
		h.reply(answer(request, failNotFound, nil))
		return
	}
	if host := slices.Index(job.Hosts, h.jobs[request.Job].Hosts[request.Host]); host >= 0 {
		h.post(address{job.Name, host}, request)
		return
	}
	h.reply(described(request, Description{Job: job}))
}

func (s *Store) serveDescribe(request Message) {
	s.later(func() { s.send(described(request, s.Description())) })
}

// Description describes the store's own job.
func (s *Store) Description() Description {
	d := Description{Job: s.job, Bindings: map[int]Binding{}, FirstNodeRank: s.local.FirstNodeRank}
	if s.local.Binding == nil {
		return d
	}
	for _, rank := range s.ranks {
		if b, bound := s.local.Binding(rank); bound {
			d.Bindings[rank] = b
		}
	}
	return d
}

func described(request Message, d Description) Message {
	m := answer(request, succeeded, nil)
	m.Described = &d
	return m
}
