package agent

import (
	"os"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Embedded is an agent inside the launcher's own process, which saves a launch a second start of Go. Like any agent it
// kills all children in the end, so the launcher must keep none, such as ssh, but those that it spares.
type Embedded struct {
	Link  *link.ToAgent
	ended chan struct{}
}

// Embed starts one, whose first report answers wish. The process must be a subreaper, and catch the signals that would
// end it. If no guard can be set up, it fails and has changed nothing.
func Embed(scratch Scratch, here Surveyor, wish link.Survey, input *os.File, spare []int) (*Embedded, error) {
	a := newAgent(scratch, here, input)
	e := &Embedded{ended: make(chan struct{})}
	e.Link, a.link = link.Pair()
	a.embedded, a.spare = true, spare
	a.catchSignals = func() <-chan os.Signal { return nil }
	// The survey leaves nothing behind, and so need not wait for the guard.
	guarded := make(chan bool, 1)
	go func() {
		defer close(e.ended)
		a.attend(link.Order{Survey: &wish})
		if <-guarded {
			defer a.guard.Close()
			a.serve()
		}
	}()
	var err error
	if a.guard, err = StartGuard(scratch); err != nil {
		guarded <- false
		e.Close()
		return nil, err
	}
	a.inherited = proc.KeepInheritedFiles()
	guarded <- true
	return e, nil
}

// Close returns when the agent has cleaned up.
func (e *Embedded) Close() {
	e.Link.Close()
	<-e.ended
}
