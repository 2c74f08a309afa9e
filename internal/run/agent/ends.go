package agent

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
)

// ends is the files that connect a rank to the agent. The agent's ends do not
// block, so that thousands of ranks need no thread each.
type ends struct {
	child                      [4]uintptr // standard input, output and error, and PMI
	opened                     []int      // those of the child's that are ours to close
	stdin, stdout, stderr, pmi *os.File
}

// openEnds gives the child a terminal of a size, unless that is nil, and input for its own unless the agent feeds it.
func openEnds(terminal *link.Window, merge, feed bool, input int) (*ends, error) {
	e := &ends{}
	e.child[0] = uintptr(input)
	var err error
	open := func(index int, pair func() (ours, theirs int, err error)) *os.File {
		var ours, theirs int
		if err == nil {
			ours, theirs, err = pair()
		}
		if err == nil {
			e.child[index], e.opened = uintptr(theirs), append(e.opened, theirs)
			err = unix.SetNonblock(ours, true)
		}
		if err != nil {
			return nil
		}
		return os.NewFile(uintptr(ours), "rank")
	}
	if feed {
		e.stdin = open(0, func() (int, int, error) {
			read, write, err := pipe()
			return write, read, err
		})
	}
	e.stdout = open(1, func() (int, int, error) {
		if terminal != nil {
			if master, slave, err := pseudoTerminal(*terminal); err == nil {
				return master, slave, nil
			}
		}
		return pipe()
	})
	if e.child[2] = e.child[1]; !merge {
		e.stderr = open(2, pipe)
	}
	e.pmi = open(3, func() (int, int, error) {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		return fds[0], fds[1], err
	})
	return e, err
}

func (e *ends) closeChild() {
	for _, fd := range e.opened {
		unix.Close(fd)
	}
}

// closeOurs is for a child that could not start.
func (e *ends) closeOurs() {
	for _, f := range []*os.File{e.stdin, e.stdout, e.stderr, e.pmi} {
		f.Close() // a nil file refuses, and no more
	}
}

func pipe() (read, write int, err error) {
	var fds [2]int
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds[0], fds[1], err
}

// pseudoTerminal returns a terminal that passes bytes unchanged.
func pseudoTerminal(w link.Window) (master, slave int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	if master, err = unix.Open("/dev/ptmx", flags, 0); err != nil {
		return 0, 0, err
	}
	number, err := unix.IoctlGetInt(master, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		err = unix.IoctlSetTermios(master, unix.TCSETS, &unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.B38400})
	}
	if err == nil {
		err = setWindow(master, w)
	}
	if err == nil {
		slave, err = unix.Open("/dev/pts/"+strconv.Itoa(number), flags, 0)
	}
	if err != nil {
		unix.Close(master)
	}
	return master, slave, err
}

func setWindow(fd int, w link.Window) error {
	return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: w.Rows, Col: w.Columns})
}
