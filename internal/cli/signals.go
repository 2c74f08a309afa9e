package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/link"
)

// relaySignals hands this process's signals to a launcher, from now on.
func relaySignals(l *launcher.Launcher) {
	signals := link.CatchSignals(syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH)
	go func() {
		for s := range signals {
			switch s {
			case syscall.SIGTSTP:
				l.Suspend()
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
			case syscall.SIGCONT:
				l.Resume()
				l.Resize() // only the job in the foreground hears of a new size
			case syscall.SIGWINCH:
				l.Resize()
			default:
				l.Signal(s.(syscall.Signal))
			}
		}
	}()
}

// dieOfCtrlC ends the launcher by SIGINT if that may have come from its terminal.
// A shell goes on with its loop or script after a command that merely exits with 130.
func dieOfCtrlC() {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return
	}
	defer tty.Close()
	if background, terminal := launcher.InBackground(tty); terminal && !background {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // if not, the status says the same
		time.Sleep(time.Second)
	}
}
