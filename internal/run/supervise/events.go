package supervise

import (
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
)

// Event is something that has happened to a run. Hosts are named by their place in its allocation.
type Event interface{ isEvent() }

// The events.
type (
	// Reported is a message from a host's agent.
	Reported struct {
		Host int
		link.Report
	}
	// Lost says that a host will report no more.
	Lost struct {
		Host  int
		Err   error
		Since time.Time // when it was last known to be there
	}
	// Signalled is a signal for the ranks.
	Signalled struct {
		Signal  syscall.Signal
		Relayed bool // the scheduler sent it to another of muster's processes
	}
	// Stopped ends the run for a reason outside it, such as lost output.
	Stopped struct{ Outcome }
	// Woken says that the time which Wake gave has come.
	Woken struct{}
	// Drained answers Drain.
	Drained struct{}
)

func (Reported) isEvent()  {}
func (Lost) isEvent()      {}
func (Signalled) isEvent() {}
func (Stopped) isEvent()   {}
func (Woken) isEvent()     {}
func (Drained) isEvent()   {}

// Action is something that a run wants done. Actions must be done in their order.
type Action interface{ isAction() }

// The actions.
type (
	// Send gives a host's agent an order.
	Send struct {
		Host int
		link.Order
	}
	// SendImage sends a program's executable to a host, unless it has it.
	SendImage struct{ Host, Program int }
	// OpenOutput opens the stream of a host's output.
	OpenOutput struct{ Host int }
	// CopyOutput prints some lines, and then, if that has not begun yet, the host's output.
	CopyOutput struct {
		Host  int
		Lines []string
	}
	// CreateFiles makes the output files, if any are wanted, of some ranks of a job of a size.
	CreateFiles struct {
		Job, Size int
		Ranks     []int
	}
	// ForwardInput copies standard input to some hosts.
	ForwardInput struct{ Hosts []int }
	// Say prints a message.
	Say struct{ Text string }
	// Warn prints a warning, unless it has been given before.
	Warn struct{ Text string }
	// RecordTask says that a staged task has ended for good.
	RecordTask struct {
		Task, Host int
		Command    []string
		Start, End time.Time
		link.Failure
	}
	// Drain asks for Drained, once all hosts' output has been written, and after it some lines.
	Drain struct{ Lines []string }
)

func (Send) isAction()         {}
func (SendImage) isAction()    {}
func (OpenOutput) isAction()   {}
func (CopyOutput) isAction()   {}
func (CreateFiles) isAction()  {}
func (ForwardInput) isAction() {}
func (Say) isAction()          {}
func (Warn) isAction()         {}
func (RecordTask) isAction()   {}
func (Drain) isAction()        {}
