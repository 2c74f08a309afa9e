package launcher

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
)

// outcome is why a job ended: the first cause, not its consequences.
type outcome struct {
	*link.Failure
	impatient bool // the user wants it over with, even if output is lost
	mayFollow bool // it could be a rank's reaction to another's crash
}

func ended(status int, format string, args ...any) outcome {
	return outcome{Failure: &link.Failure{Status: status, Message: fmt.Sprintf(format, args...)}}
}

// failed is the outcome for an error, which may be nil.
func failed(err error) outcome {
	if err == nil {
		return outcome{Failure: &link.Failure{}}
	}
	return outcome{Failure: link.AsFailure(err, link.StatusInternal)}
}

func (l *launch) timedOut() outcome {
	o := ended(link.StatusTimeout, "the job was ended at its time limit of %v", l.Launch.Timeout)
	o.impatient = true
	return o
}

func interrupted(s os.Signal) outcome {
	number := s.(syscall.Signal)
	o := ended(128+int(number), "the job was ended by %s", unix.SignalName(number))
	o.impatient = true
	return o
}

// lostOutput is quiet about a closed pipe, as any program in a pipeline is.
func lostOutput(err error) outcome {
	if errors.Is(err, syscall.EPIPE) {
		return outcome{Failure: &link.Failure{Status: 128 + int(syscall.SIGPIPE)}}
	}
	return ended(link.StatusInternal, "the job's output was lost: %v", err)
}

func aborted(a *link.Abort, who string) outcome {
	status := a.Code & 0xff
	if status == 0 && a.Code != 0 {
		status = 1 // 256 must not read as success
	}
	o := ended(status, "%s aborted the job with code %d", who, a.Code)
	o.mayFollow = true
	return o
}

// exited returns the outcome of a rank's end, if that is a failure.
func exited(e *link.Exit, rank string) (o outcome, isFailure bool) {
	who := fmt.Sprintf("%s (pid %d)", rank, e.PID)
	switch {
	case e.Signal == syscall.SIGKILL:
		return ended(128+int(e.Signal), "%s was killed by SIGKILL; if nobody sent it, the host or the job's cgroup ran out of memory", who), true
	case e.Signal != 0:
		return ended(128+int(e.Signal), "%s was killed by signal %d (%s, %v)", who, e.Signal, unix.SignalName(e.Signal), e.Signal), true
	case e.Code != 0:
		o = ended(e.Code, "%s was the first to fail: it exited with status %d", who, e.Code)
		o.mayFollow = true
		return o, true
	case e.Joined && !e.Finalized:
		return ended(1, "%s exited without calling MPI_Finalize", who), true
	}
	return o, false
}
