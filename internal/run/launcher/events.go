package launcher

import (
	"fmt"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
)

// event is a new link, a report, or the loss of a host.
type event struct {
	host   *host
	link   *link.ToAgent
	report link.Report
	err    error
}

// gather waits until accept has taken a report from each of some hosts.
func (l *launch) gather(hosts []*host, accept func(*host, link.Report) bool) error {
	for waiting := len(hosts); waiting > 0; {
		e, err := l.next(nil)
		if err != nil {
			return err
		}
		if e.host != nil && accept(e.host, e.report) {
			waiting--
		}
	}
	return nil
}

// next returns the next event before any rank runs, or an empty one when wake fires.
func (l *launch) next(wake <-chan time.Time) (event, error) {
	for {
		select {
		case <-wake:
			return event{}, nil
		case <-l.timeout:
			return event{}, l.timedOut().Failure
		case s := <-l.signals:
			if l.interrupted = s == syscall.SIGINT; isEnding(s) {
				return event{}, interrupted(s).Failure
			} else if s == syscall.SIGTSTP || s == syscall.SIGCONT {
				l.suspend(s == syscall.SIGTSTP)
			}
		case e := <-l.events:
			switch f := e.report.Failure; {
			case e.err != nil:
				e.host.lost = true
				return e, e.err
			case f != nil:
				return e, l.onHost(e.host, f)
			case e.report.Warning != "":
				l.warn(e.report.Warning)
			default:
				return e, nil
			}
		}
	}
}

// onHost names the host in a failure, unless it is the only one and this one.
func (l *launch) onHost(h *host, f *link.Failure) *link.Failure {
	if len(l.hosts) == 1 && h.Local {
		return f
	}
	message := fmt.Sprintf("on %s: %s", h.Name, f.Message)
	if f.Status == link.StatusNotFound && !h.Local {
		message += "; --preload-binary sends it from here"
	}
	return &link.Failure{Status: f.Status, Message: message}
}

func (l *launch) post(e event) bool {
	select {
	case l.events <- e:
		return true
	case <-l.ctx.Done():
		return false
	}
}
