package stall

import "slices"

// namesWhom reports whether Peer is the rank that must act. A lock is waited for at its target, but any may hold it.
func (w Wait) namesWhom() bool {
	return w.Peer >= 0 && !slices.Contains([]string{"Lock", "RLock", "LockAll", "MPI_Win_lock", "MPI_Win_lock_all"}, w.Call)
}

// awaited returns the first peer that each rank is known to wait for.
func (j jobs) awaited(states []State) map[name]name {
	next := map[name]name{}
	for _, s := range states {
		if i := slices.IndexFunc(s.Waits, Wait.namesWhom); i >= 0 {
			if peer, known := j.find(s, s.Waits[i].PeerJob, s.Waits[i].Peer); known {
				next[s.name()] = peer
			}
		}
	}
	return next
}

// cycle follows the ranks from each to the next until it comes round.
func cycle(states []State, next map[name]name) []string {
	walk := map[name]int{} // on which walk each rank was met
	for i, s := range states {
		rank, ok := s.name(), true
		for ok && walk[rank] == 0 {
			walk[rank] = i + 1
			rank, ok = next[rank]
		}
		if ok && walk[rank] == i+1 {
			names := []string{rank.String()}
			for r := next[rank]; r != rank; r = next[r] {
				names = append(names, r.String())
			}
			return append(names, names[0])
		}
	}
	return nil
}
