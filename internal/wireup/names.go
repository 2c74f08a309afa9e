package wireup

import "slices"

// Publish makes entries known to all jobs of the launch by their keys: all of them, or none.
func (s *Store) Publish(rank int, entries []Entry, done func(error)) {
	s.askNames(Message{Kind: kindPublish, Rank: rank, Entries: entries}, func(_ []Entry, err error) { done(err) })
}

// Unpublish withdraws what a rank published under the keys, or with no keys, all of it.
func (s *Store) Unpublish(rank int, keys []string, done func(error)) {
	s.askNames(Message{Kind: kindUnpublish, Rank: rank, Entries: keysOnly(keys)}, func(_ []Entry, err error) { done(err) })
}

// Lookup finds what is published under the keys. It can wait until all of them
// are, or until cancel is called.
func (s *Store) Lookup(keys []string, wait bool, done func([]Entry, error)) (cancel func()) {
	id := s.askNames(Message{Kind: kindLookup, Wait: wait, Entries: keysOnly(keys)}, done)
	return func() {
		s.lock()
		defer s.unlock()
		if s.asked[id] != nil {
			s.post(Message{Kind: kindCancel, ID: id})
		}
	}
}

func (s *Store) askNames(m Message, done func([]Entry, error)) uint64 {
	s.lock()
	defer s.unlock()
	return s.ask(m, func(m Message) { s.later(func() { done(m.Entries, m.err()) }) })
}

func keysOnly(keys []string) []Entry {
	entries := make([]Entry, len(keys))
	for i, key := range keys {
		entries[i].Key = []byte(key)
	}
	return entries
}

// directory is the Hub's side of the above. Its methods return the answers to send.
type directory struct {
	names map[string]Entry
	spent int       // against maxNameBytes
	held  []Message // lookups, oldest first
}

func (d *directory) has(e Entry) bool {
	_, ok := d.names[string(e.Key)]
	return ok
}

func (d *directory) remove(key string) {
	d.spent -= d.names[key].cost()
	delete(d.names, key)
}

func (d *directory) publish(m Message) []Message {
	if slices.ContainsFunc(m.Entries, d.has) {
		return []Message{answer(m, failExists, nil)}
	}
	spent := d.spent
	for _, e := range m.Entries {
		spent += e.cost()
	}
	if spent > maxNameBytes {
		return []Message{answer(m, failLimit, nil)}
	}
	for _, e := range m.Entries {
		if d.has(e) { // named twice in this request
			d.remove(string(e.Key))
		}
		e.Job, e.Rank = m.Job, m.Rank
		d.spent += e.cost()
		d.names[string(e.Key)] = e
	}
	answers, held := []Message{answer(m, succeeded, nil)}, d.held
	d.held = nil
	for _, request := range held {
		answers = append(answers, d.lookup(request)...)
	}
	return answers
}

func (d *directory) lookup(m Message) []Message {
	if m.Wait && slices.ContainsFunc(m.Entries, func(e Entry) bool { return !d.has(e) }) {
		d.held = append(d.held, m)
		return nil
	}
	var found []Entry
	for _, want := range m.Entries {
		if e, ok := d.names[string(want.Key)]; ok {
			found = append(found, e)
			if e.Scope == FirstRead {
				d.remove(string(e.Key))
			}
		}
	}
	if len(found) == 0 {
		return []Message{answer(m, failNotFound, nil)}
	}
	return []Message{answer(m, succeeded, found)}
}

func (d *directory) cancel(m Message) []Message {
	i := slices.IndexFunc(d.held, func(h Message) bool { return h.Job == m.Job && h.Host == m.Host && h.ID == m.ID })
	if i < 0 {
		return nil
	}
	d.held = slices.Delete(d.held, i, i+1)
	return []Message{answer(m, failNotFound, nil)}
}

func (d *directory) unpublish(m Message) []Message {
	why := succeeded
	for _, want := range m.Entries {
		if e, ok := d.names[string(want.Key)]; ok && e.Job == m.Job && e.Rank == m.Rank {
			d.remove(string(e.Key))
		} else {
			why = failNotFound
		}
	}
	if len(m.Entries) == 0 {
		for key, e := range d.names {
			if e.Job == m.Job && e.Rank == m.Rank {
				d.remove(key)
			}
		}
	}
	return []Message{answer(m, why, nil)}
}
