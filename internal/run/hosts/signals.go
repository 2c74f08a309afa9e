package hosts

import (
	"context"
	"time"

	"github.com/muster-mpi/muster/internal/run/agent"
)

// stepDelay spares short jobs, and the scheduler, a step that would hardly have started by their end.
const stepDelay = 500 * time.Millisecond

// HearSlurm listens, until the set is closed, for the signals that Slurm sends only to a job's
// steps, where no agent is in one. The job runs just as well without, so no failure is reported.
func (s *Set) HearSlurm() {
	select {
	case <-s.open.Done():
		return
	case <-time.After(stepDelay):
	}
	if step := s.starter.StartCanary(); step != nil {
		defer context.AfterFunc(s.open, func() { step.Close() })()
		agent.HearCanary(step, s.options.Signalled)
	}
}
