package proc

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Mark tells a process's descendants from all others once it has died, and can no longer adopt them. It is their limit
// on file locks, which Linux has not enforced since 2.4. Unlike a process group, a session or a variable, no daemon
// sheds that.
type Mark uint64

// NewMark fails if this process has such a limit already, which may be the mark of a launch that it is part of.
func NewMark() (Mark, error) {
	var limit unix.Rlimit
	if err := unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &limit); err != nil {
		return 0, err
	} else if limit.Cur != unix.RLIM_INFINITY {
		return 0, errors.New("the limit on file locks is in use")
	}
	return Mark(1<<62 | rand.Uint64()>>2), nil
}

// Wear gives the mark to this process, and so to those that it starts from now on.
func (m Mark) Wear() error {
	return unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, nil)
}

// Kill kills all that have the mark, and gives up as Sweep does.
func (m Mark) Kill() {
	for deadline := time.Now().Add(sweepTime); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		alive := false
		for _, pid := range UserProcesses() {
			var limit unix.Rlimit
			if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && Mark(limit.Cur) == m {
				stat, err := ReadStat(strconv.Itoa(pid))
				alive = unix.Kill(pid, unix.SIGKILL) == nil && (err != nil || stat.State != 'Z') || alive
			}
		}
		if !alive {
			return
		}
	}
}
