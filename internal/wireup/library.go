package wireup

import (
	"errors"
	"fmt"
)

// Signature is how muster's own library makes itself known when it greets a server.
const Signature = "muster"

var errOtherLibrary = errors.New("it runs on another MPI library than muster's, which --libmpi muster and --check " +
	"need; its program is linked statically, or to a library that muster has no stand-in for. " +
	"Build it with `muster cc`, or run it with --libmpi own and without --check")

// Library is a family of MPI libraries, as far as a rank's greeting tells. Ranks of two families cannot connect.
type Library string

// The families.
const (
	Muster   Library = "muster's MPI library"
	OverPMI  Library = "an MPI that speaks PMI, as MPICH does"
	OverPMIx Library = "an MPI that speaks PMIx, as Open MPI does"
)

// LibraryOf returns the library of a local rank that has joined.
func (s *Store) LibraryOf(rank int) Library {
	s.lock()
	defer s.unlock()
	return s.peers[rank].library
}

// CheckLibrary ends a job that has asked for muster's library, if a rank that is joining has another. So it does a
// spawned job on another library than its parent's: that may take itself for a first job, and leave the parent waiting.
// A rank has the library of its protocol, unless it has signed its greeting.
func (s *Store) CheckLibrary(rank int, library Library, signed bool) {
	if signed {
		library = Muster
	}
	s.lock()
	s.peers[rank].library = library
	s.unlock()
	if parent := s.job.Parent; s.local.OnlyMuster && !signed {
		s.events.Broke(rank, errOtherLibrary)
	} else if parent != nil && parent.Library != "" && parent.Library != library {
		s.events.Broke(rank, fmt.Errorf("it was spawned, and runs on %s, but its parent runs on %s; "+
			"build both programs with one MPI, or run them with --libmpi muster", library, parent.Library))
	}
}
