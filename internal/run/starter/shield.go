package starter

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

func shieldedSignals() []syscall.Signal { return append(link.RankSignals(), syscall.SIGTSTP) }

// shielded returns a command for ssh that the ranks' signals do not end, as that would cut the link to them.
// To ignore them is not enough: a multiplexing ssh installs handlers all the same. So it leaves
// our process group, unless there is a terminal, where it may have to ask for a password; then Shield blocks them.
func shielded(args []string) *exec.Cmd {
	if tty, err := os.Open("/dev/tty"); err == nil {
		tty.Close()
		cmd := exec.Command(self, append([]string{"agent", "--shield", "--"}, args...)...)
		cmd.Args[0], cmd.SysProcAttr = "muster", &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	var numbers []string
	for _, s := range shieldedSignals() {
		numbers = append(numbers, strconv.Itoa(int(s)))
	}
	script := `trap '' ` + strings.Join(numbers, " ") + `; exec "$@"`
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// Shield replaces this process by a command that has the ranks' signals ignored and blocked. No shell can do
// the second.
func Shield(args []string) error {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	for _, s := range shieldedSignals() {
		signal.Ignore(s)
	}
	return proc.WithBlocked(shieldedSignals(), func() error {
		// The parent-death signal belongs to a thread, and this may not be the first.
		if err := proc.DieWithParent(); err != nil {
			return err
		}
		err := syscall.Exec(path, args, os.Environ())
		if errors.Is(err, syscall.ENOEXEC) {
			// It is a script that names no interpreter.
			err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), os.Environ())
		}
		return err
	})
}
