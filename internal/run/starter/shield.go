package starter

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// startShielded starts ssh so that the ranks' signals do not end it, as that would cut the link to them.
// To ignore them is not enough: a multiplexing ssh installs handlers all the same. So it leaves our process
// group, unless there is a terminal, where it may have to ask for a password; then they are blocked too.
func startShielded(args []string) (c *Conn, err error) {
	signals := append(link.RankSignals(), syscall.SIGTSTP)
	var numbers []string
	for _, s := range signals {
		numbers = append(numbers, strconv.Itoa(int(s)))
	}
	script := `trap '' ` + strings.Join(numbers, " ") + `; exec "$@"`
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	var blocked []syscall.Signal // dash, bash and BusyBox pass them on
	if tty, err := os.Open("/dev/tty"); err == nil {
		tty.Close()
		blocked, cmd.SysProcAttr.Setpgid = signals, false
	}
	err = proc.WithBlocked(blocked, func() error {
		c, err = piped(cmd)
		return err
	})
	return c, err
}
