// Package ledger lets the jobs on one host know of each other, across users and
// with no daemon. A claim on a CPU is an abstract socket named after it: only
// one process can bind the name, the kernel frees it when that process dies,
// and SO_PEERCRED tells who holds it. Claims are advice, never enforcement.
package ledger

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Ledger is one process's view of the claims, and its own.
type Ledger struct {
	prefix string
	held   []*os.File
}

// Variable names a ledger apart from the usual one. Jobs see each other if they use the same.
const Variable = "MUSTER_LEDGER"

// Open returns the ledger that the environment names.
func Open() *Ledger { return named(os.Getenv(Variable)) }

func named(name string) *Ledger {
	if len(name) > 64 || strings.ContainsAny(name, " \n") {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return &Ledger{prefix: "@muster/" + name + "/"}
}

func (l *Ledger) socket(cpu int) string { return l.prefix + "cpu/" + strconv.Itoa(cpu) }

func bind(name string) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: name}); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// lock keeps others from seeing half a claim. Anyone could hold it for ever, so it is not waited for long.
func (l *Ledger) lock() (unlock func()) {
	for range 200 {
		fd, err := bind(l.prefix + "lock")
		if err == nil {
			return func() { unix.Close(fd) }
		} else if !errors.Is(err, unix.EADDRINUSE) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return func() {}
}

// Claimed returns the CPUs that jobs have claimed.
func (l *Ledger) Claimed() cpuset.Set {
	defer l.lock()()
	table, _ := proc.ReadFile("/proc/net/unix") // without it, conflicts still show when claiming
	var cpus []int
	for line := range strings.Lines(string(table)) {
		if _, number, ok := strings.Cut(line, " "+l.prefix+"cpu/"); ok {
			if cpu, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16); err == nil {
				cpus = append(cpus, int(cpu))
			}
		}
	}
	return cpuset.Of(cpus...)
}

// Claim replaces this process's claims by all of cpus. If another holds one, it
// takes none and returns that CPU.
func (l *Ledger) Claim(cpus cpuset.Set) (taken cpuset.Set) {
	defer l.lock()()
	l.Release()
	for cpu := range cpus.All() {
		fd, err := bind(l.socket(cpu))
		if errors.Is(err, unix.EADDRINUSE) {
			l.Release()
			return cpuset.Of(cpu)
		} else if err != nil {
			continue // a sandbox without sockets must not keep the job from running
		}
		file := os.NewFile(uintptr(fd), "claim")
		if l.held = append(l.held, file); unix.Listen(fd, 64) == nil {
			go dismiss(file)
		}
	}
	return cpuset.Set{}
}

// dismiss empties a claim's queue of those who came to ask for its holder.
func dismiss(claim *os.File) {
	if raw, err := claim.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool { // until the claim is released
			for {
				asker, _, err := unix.Accept4(int(fd), unix.SOCK_CLOEXEC)
				if err != nil {
					return false
				}
				unix.Close(asker)
			}
		})
	}
}

// Release gives up this process's claims.
func (l *Ledger) Release() {
	for _, file := range l.held {
		file.Close()
	}
	l.held = nil
}

// Holder is the process that holds a CPU.
type Holder struct {
	PID, UID int
	Name     string // of a program that muster did not start; "" for a job's agent
}

func (h Holder) String() string {
	who := "user " + strconv.Itoa(h.UID)
	if u, err := user.LookupId(strconv.Itoa(h.UID)); err == nil {
		who = u.Username
	}
	if h.Name == "" {
		return fmt.Sprintf("a job of %s (pid %d)", who, h.PID)
	}
	return fmt.Sprintf("%s of %s (pid %d)", h.Name, who, h.PID)
}

// Claimant returns the holder of a claim.
func (l *Ledger) Claimant(cpu int) (Holder, bool) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return Holder{}, false
	}
	defer unix.Close(fd)
	if unix.Connect(fd, &unix.SockaddrUnix{Name: l.socket(cpu)}) != nil {
		return Holder{}, false
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Holder{}, false
	}
	return Holder{PID: int(peer.Pid), UID: int(peer.Uid)}, true
}
