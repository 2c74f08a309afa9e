package launcher

import (
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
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

func inBackground(fd int) (background, terminal bool) {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && int(int32(group)) != unix.Getpgrp(), err == nil
}

// forwardStdin copies standard input to the hosts whose ranks read it.
func (r *running) forwardStdin() {
	var streams []net.Conn
	for _, h := range r.hostsOf(r.plan) {
		if to := r.Launch.Stdin; to == cmdline.StdinAll || to >= 0 && r.plan.Ranks[to].Host == h.index {
			if stream, err := h.link.Open(link.Stdin); err == nil { // else the loss of the host is on its way
				streams = append(streams, stream)
			}
		}
	}
	if streams == nil {
		return
	}
	go func() {
		var writers []io.Writer
		for _, stream := range streams {
			writers = append(writers, stream)
			defer stream.Close()
		}
		_, _ = io.Copy(io.MultiWriter(writers...), foreground{r.Stdin}) // input that cannot be read has ended
	}()
}

// foreground reads a terminal only while the job is in the foreground. In the
// background a read would stop the launcher, even if no rank wants any input.
type foreground struct{ file *os.File }

func (f foreground) Read(p []byte) (int, error) {
	fd := int(f.file.Fd())
	for {
		background, terminal := inBackground(fd)
		if background {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		// The job may be moved to the background while this waits.
		if terminal {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
			if background, _ = inBackground(fd); ready < 1 || background {
				continue
			}
		}
		return f.file.Read(p)
	}
}
