package launcher

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
)

// endingSignals go to the ranks, which then have the grace period to end.
func endingSignals() []syscall.Signal {
	return []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
}

// forwardedSignals go to the ranks, and the job goes on.
func forwardedSignals() []syscall.Signal {
	return []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT, syscall.SIGXCPU}
}

func isEnding(s os.Signal) bool { return slices.Contains(endingSignals(), s.(syscall.Signal)) }

// suspend stops the whole job, or lets it go on. The agents are told first, so
// that they do not take the launcher's silence for its loss.
func (l *launch) suspend(stop bool) {
	told := make(chan struct{}, len(l.hosts))
	waiting := 0
	for _, h := range l.hosts {
		if agent := h.link; agent != nil {
			agent.Send(link.Order{Suspend: stop, Resume: !stop})
			waiting++
			go func() {
				agent.Flush()
				told <- struct{}{}
			}()
		}
	}
	if !stop {
		return
	}
	for limit := time.After(time.Second); waiting > 0; waiting-- {
		select {
		case <-told:
		case <-limit:
			waiting = 0
		}
	}
	time.Sleep(20 * time.Millisecond)              // for orders that pass through other agents
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
}

// dieOfCtrlC ends the launcher by SIGINT if that may have come from its terminal.
// A shell goes on with its loop or script after a command that merely exits with 130.
func dieOfCtrlC() {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return
	}
	defer tty.Close()
	if background, terminal := inBackground(int(tty.Fd())); terminal && !background {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // if not, the status says the same
		time.Sleep(time.Second)
	}
}

// catchSignals leaves out those that the caller had ignored, as nohup does.
func (l *launch) catchSignals() {
	for _, s := range slices.Concat(endingSignals(), forwardedSignals(), []syscall.Signal{syscall.SIGTSTP, syscall.SIGCONT}) {
		if !signal.Ignored(s) {
			signal.Notify(l.signals, s)
		}
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a write fails instead
}

func (r *running) onSignal(s os.Signal) {
	// A terminal and a wrapper such as timeout(1) may each deliver the same Ctrl-C.
	const echo = 300 * time.Millisecond
	r.interrupted = r.interrupted || s == syscall.SIGINT
	switch number := s.(syscall.Signal); {
	case number == syscall.SIGINT && r.cause != nil && time.Since(r.causeAt) > echo:
		r.cause.impatient = true
		r.finish(0)
	case isEnding(s) && (r.cause == nil || !r.cause.impatient):
		r.end(interrupted(s), number)
	case number == syscall.SIGTSTP || number == syscall.SIGCONT:
		r.suspend(number == syscall.SIGTSTP)
	case !isEnding(s):
		r.broadcast(link.Order{Signal: number})
	}
}
