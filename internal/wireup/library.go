package wireup

import "errors"

// Signature is how muster's own library makes itself known when it greets a server.
const Signature = "muster"

var errOtherLibrary = errors.New("it runs on another MPI library than muster's, although --libmpi muster asks for " +
	"that; its program is linked statically, or to a library that muster has no stand-in for. " +
	"Build it with `muster cc`, or run it with --libmpi own")

// CheckLibrary ends a job that has asked for muster's library, if a rank that is joining has another.
func (s *Store) CheckLibrary(rank int, isMuster bool) {
	if s.Local().OnlyMuster && !isMuster {
		s.Events().Broke(rank, errOtherLibrary)
	}
}
