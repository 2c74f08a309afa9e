package agent

import (
	"io"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// A scheduler may signal its own task alone, which is the keeper, or every process
// of the job on the host. The launcher hears of either, and has the signal sent to
// all ranks. Whether those here have had it already, a canary tells: a process that
// stands where a rank does, and that only a signal to every process reaches.

// reachedLasts is how long after the canary's signal the launcher's order is taken for its echo.
const reachedLasts = 5 * time.Second

// Canary writes a byte for each signal that this process gets, until its input ends.
// Each is a line of its own, since srun passes on nothing less.
func Canary(in io.Reader, out io.Writer) {
	signals := link.CatchSignals()
	go func() {
		for s := range signals {
			_, _ = out.Write([]byte{'@' + byte(s.(syscall.Signal)), '\n'}) // whoever listened has closed the input too
		}
	}()
	_, _ = io.Copy(io.Discard, in) // any end will do
}

// HearCanary calls heard for each signal that a Canary reports.
func HearCanary(from io.Reader, heard func(syscall.Signal)) {
	var line [2]byte
	for {
		if _, err := io.ReadFull(from, line[:]); err != nil || line[1] != '\n' {
			return
		}
		heard(syscall.Signal(line[0] - '@'))
	}
}

// reportSignals tells the launcher of those that the agent or its canary gets.
func (a *agent) reportSignals() {
	go func() {
		for s := range a.catchSignals() {
			a.link.Send(link.Report{Signalled: s.(syscall.Signal)})
		}
	}()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return // without a canary, the worst is a signal that comes twice
	}
	defer syscall.Close(fds[1])
	ours := os.NewFile(uintptr(fds[0]), "canary")
	// Its name keeps `pkill muster`, which misses the ranks, from reaching it.
	_, err = syscall.ForkExec("/proc/self/exe", []string{"canary", "agent", "--canary"}, &syscall.ProcAttr{
		Files: []uintptr{uintptr(fds[1]), uintptr(fds[1])}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		ours.Close()
		return
	}
	go HearCanary(ours, func(s syscall.Signal) {
		a.eachRun(func(r *run) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.reached[s] = time.Now()
		})
		a.link.Send(link.Report{Signalled: s})
	})
}

// signal sends the ranks a signal, unless they have just had it.
func (r *run) signal(s syscall.Signal) {
	r.mu.Lock()
	had := time.Since(r.reached[s]) < reachedLasts
	delete(r.reached, s)
	r.mu.Unlock()
	if !had {
		r.ranks.signal(s)
	}
}

// interruptDebuggers sends SIGINT to the debugger, if there is one, of each rank that reads the input.
func (r *run) interruptDebuggers() (found bool) {
	debugger := regexp.MustCompile(`^((.*-|roc)?gdb(-.*)?|lldb(-\d+)?|dlv|i?pdb3?)$`)
	for _, rank := range r.ranks.living() {
		if !rank.readsInput {
			continue
		}
		for _, pid := range proc.Family(rank.pid) {
			if stat, err := proc.ReadStat(strconv.Itoa(pid)); err == nil && debugger.MatchString(stat.Name) {
				found = syscall.Kill(pid, syscall.SIGINT) == nil || found
				break // it passes the signal on as it sees fit
			}
		}
	}
	return found
}

// resize gives the ranks' terminals the launcher's new size.
func (r *run) resize(w link.Window) {
	r.mu.Lock()
	output := r.output
	r.mu.Unlock()
	if output != nil {
		output.resize(w)
		r.ranks.signal(syscall.SIGWINCH)
	}
}
