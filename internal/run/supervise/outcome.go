package supervise

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
)

// Outcome is why a run ended: the first cause, not its consequences. The zero Outcome is success.
type Outcome struct {
	link.Failure
	Impatient bool // the user wants it over with, even if output is lost
	CtrlC     bool // SIGINT has ended it

	signal    syscall.Signal // for the ranks, if it stops a run from outside
	ofRank    bool           // a rank failed, perhaps because a host had gone
	mayFollow bool           // it could be a rank's reaction to another's crash
}

// Error makes an Outcome the cause of a context's end.
func (o Outcome) Error() string { return o.Message }

// CannotRun reports whether the program is missing or cannot be executed. A rank that exits with such a status has run.
func (o Outcome) CannotRun() bool {
	return !o.ofRank && (o.Status == link.StatusNotFound || o.Status == link.StatusCannotExecute)
}

func ended(status int, format string, args ...any) Outcome {
	return Outcome{Failure: link.Failure{Status: status, Message: fmt.Sprintf(format, args...)},
		signal: syscall.SIGTERM}
}

// Failed is the outcome for an error, which may be nil.
func Failed(err error) Outcome {
	if o, ok := errors.AsType[Outcome](err); ok || err == nil {
		return o
	}
	return Outcome{Failure: *link.AsFailure(err, link.StatusInternal), signal: syscall.SIGTERM}
}

// Reached is the outcome of a run that is out of time.
func (l Limit) Reached() Outcome {
	o := ended(link.StatusTimeout, "the job was ended at its time limit of %v", l.Length)
	o.Impatient = true
	return o
}

// Interrupted is the outcome of a signal that ends a run.
func Interrupted(s syscall.Signal) Outcome {
	o := ended(128+int(s), "the job was ended by %s", unix.SignalName(s))
	o.Impatient, o.CtrlC = true, s == syscall.SIGINT
	return o
}

// LostOutput is quiet about a closed pipe, as any program in a pipeline is.
func LostOutput(err error) Outcome {
	o := ended(link.StatusInternal, "the job's output was lost: %v", err)
	if o.signal = syscall.SIGKILL; errors.Is(err, syscall.EPIPE) {
		o.Failure = link.Failure{Status: 128 + int(syscall.SIGPIPE)}
	}
	return o
}

// OnHost names the host in an agent's failure, unless it is the only one and this one.
func OnHost(a *alloc.Allocation, host int, f *link.Failure) error {
	if len(a.Hosts) == 1 && a.Hosts[0].Local {
		return f
	}
	return fmt.Errorf("on %s: %w", a.Hosts[host].Name, f)
}

// aborted is the outcome of a rank's request to end the job. The check and the fatal error handler ask just as
// MPI_Abort does, so a rank that has reported an error is not said to have aborted.
func aborted(a *link.Abort, who string, afterError bool) Outcome {
	status := a.Code & 0xff
	if status == 0 && a.Code != 0 {
		status = 1 // 256 must not read as success
	}
	o := ended(status, "%s aborted the job with code %d", who, a.Code)
	if afterError {
		o.Message = fmt.Sprintf("after an error, %s ended the job with code %d", who, a.Code)
	}
	if text := strings.Join(strings.Fields(a.Message), " "); text != "" { // a cause is one line
		o.Message += ": " + words.Printable(text)
	}
	o.ofRank, o.mayFollow = true, true
	return o
}

// exited returns the outcome of a rank's end.
func exited(e link.Exit, rank string) (o Outcome) {
	who := fmt.Sprintf("%s (pid %d)", rank, e.PID)
	switch {
	case e.Unstarted != "":
		return ended(e.Code, "%s did not start: %s", rank, e.Unstarted)
	case e.Signal == syscall.SIGKILL:
		o = ended(128+int(e.Signal), "%s was killed by SIGKILL; if nobody sent it, "+
			"the host or the job's cgroup ran out of memory", who)
	case e.Signal != 0:
		o = ended(128+int(e.Signal), "%s was killed by signal %d (%s, %v)", who, e.Signal, unix.SignalName(e.Signal),
			e.Signal)
	case e.Code != 0:
		o = ended(e.Code, "%s was the first to fail: it exited with status %d", who, e.Code)
		o.mayFollow = true
	case e.Joined && !e.Finalized:
		o = ended(1, "%s exited without calling MPI_Finalize", who)
	default:
		return o
	}
	o.ofRank = true
	return o
}
