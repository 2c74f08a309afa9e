package hosts

import "github.com/muster-mpi/muster/internal/run/link"

// sendLibrary answers an agent that lacks the C library. If it cannot, the loss of the host is on its way.
func (s *Set) sendLibrary(to *link.ToAgent, lacked link.Library) {
	bundle := s.options.Library(lacked)
	if stream, err := to.Open(link.Libraries, 0); err == nil {
		defer stream.Close()
		_, _ = stream.Write(bundle)
	}
}
