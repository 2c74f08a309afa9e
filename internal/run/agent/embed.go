package agent

import (
	"os"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Embedded is an agent inside the launcher's own process, which saves a launch a second start of Go. Like any agent it
// kills all children in the end, so the launcher must keep none, such as ssh, but those that it spares.
type Embedded struct {
	Link  *link.ToAgent
	ended chan struct{}
}

// Embed starts one. The process must be a subreaper, and catch the signals that would end it.
// survey is from SurveyAhead. If no guard can be set up, it fails and has changed nothing.
func Embed(scratch Scratch, survey func() (plan.Machine, error), input *os.File, spare []int) (*Embedded, error) {
	g, err := StartGuard(scratch)
	if err != nil {
		return nil, err
	}
	a := newAgent(scratch, survey, input, g)
	e := &Embedded{ended: make(chan struct{})}
	e.Link, a.link = link.Pair()
	a.embedded, a.spare, a.inherited = true, spare, proc.KeepInheritedFiles()
	a.catchSignals = func() <-chan os.Signal { return nil }
	go func() {
		defer close(e.ended)
		defer g.Close()
		a.serve()
	}()
	return e, nil
}

// Close returns when the agent has cleaned up.
func (e *Embedded) Close() {
	e.Link.Close()
	<-e.ended
}
