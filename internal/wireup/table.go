package wireup

// Put adds to the job's one table, which is PMI's way to share. Other hosts see
// the value after the next fence of the whole job.
func (s *Store) Put(rank int, key, value string) error {
	s.lock()
	defer s.unlock()
	e := Entry{Rank: rank, Scope: Shared, Key: []byte(key), Value: []byte(value)}
	if err := s.peers[rank].charge(e.cost()); err != nil {
		return err
	}
	s.table[key] = value
	if len(s.ranks) < s.job.Size() {
		s.unshared = append(s.unshared, e)
	}
	return nil
}

// Value reads the job's table.
func (s *Store) Value(key string) (string, bool) {
	s.lock()
	defer s.unlock()
	value, ok := s.table[key]
	return value, ok
}

// PutAttribute sets a value that the ranks of this host see at once.
func (s *Store) PutAttribute(rank int, key, value string) error {
	s.lock()
	defer s.unlock()
	if err := s.peers[rank].charge(len(key) + len(value) + entryOverhead); err != nil {
		return err
	}
	s.attrs[key] = value
	for _, done := range s.heldAttr[key] {
		s.later(func() { done(value, nil) })
	}
	delete(s.heldAttr, key)
	return nil
}

// Attribute reads what PutAttribute set, and can wait for it.
func (s *Store) Attribute(key string, wait bool, done func(string, error)) {
	s.lock()
	defer s.unlock()
	switch value, ok := s.attrs[key]; {
	case ok:
		s.later(func() { done(value, nil) })
	case wait:
		s.heldAttr[key] = append(s.heldAttr[key], done)
	default:
		s.later(func() { done("", ErrNotFound) })
	}
}

func (p *peer) charge(cost int) error {
	if p.spent+cost > maxRankBytes {
		return ErrLimit
	}
	p.spent += cost
	return nil
}
