package link

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// endingSignals go to the ranks, which then have the grace period to end.
func endingSignals() []syscall.Signal {
	return []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
}

// Ends reports whether a signal ends a job.
func Ends(s syscall.Signal) bool { return slices.Contains(endingSignals(), s) }

// RankSignals lists the signals that are meant for the ranks, whichever of muster's processes gets one.
func RankSignals() []syscall.Signal {
	return append(endingSignals(), syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT, syscall.SIGXCPU)
}

// CatchSignals delivers the RankSignals and some more, and makes a write to a closed pipe
// fail. It leaves out those that the caller had ignored, as nohup does, so that ranks inherit that.
func CatchSignals(more ...syscall.Signal) <-chan os.Signal {
	caught := make(chan os.Signal, 16)
	for _, s := range append(RankSignals(), more...) {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return caught
}
