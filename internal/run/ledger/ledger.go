// Package ledger lets the jobs on one host know of each other, across users and
// with no daemon. A claim on a CPU is an abstract socket named after it: only
// one process can bind the name, the kernel frees it when that process dies,
// and SO_PEERCRED tells who holds it. Claims are advice, never enforcement.
//
// After the ledger's prefix, the names are:
//
//	cpu/N             a claim
//	cpu/N/in/D        a claim inside another, by a launch that is nested D deep
//	.../w/TICKET      after either: a place in the queue for it, which lower tickets go before
package ledger

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/proc"
)

const (
	// Variable names a ledger apart from the usual one. Jobs see each other if they use the same.
	Variable = "MUSTER_LEDGER"
	// OwnedVariable tells a launch inside a rank which cores its parent holds, as AGENT'S PID:DEPTH:CPUS.
	OwnedVariable = "MUSTER_OWNED"
	// Newcomer is a ticket that all others go before.
	Newcomer = math.MaxInt64
	// ticketBase keeps the longest name within the 108 bytes that a socket's may have.
	ticketBase = 36
)

// Ledger is one process's view of the claims.
type Ledger struct {
	prefix string
	depth  int        // how many launches are above this one
	owned  cpuset.Set // by the one just above
}

// Open returns the ledger that the environment names.
func Open() *Ledger { return named(os.Getenv(Variable), os.Getenv(OwnedVariable)) }

func named(name, owned string) *Ledger {
	if len(name) > 64 || strings.ContainsAny(name, " \n") {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	l := &Ledger{prefix: "@muster/" + name + "/"}
	// The variable also reaches a batch job that a rank has submitted, which is not inside that rank.
	if fields := strings.Split(owned, ":"); len(fields) == 3 && isAncestor(fields[0]) {
		// With a damaged value, the parent is merely another job.
		l.depth, _ = strconv.Atoi(fields[1])
		l.owned, _ = cpuset.Parse(fields[2])
	}
	return l
}

func isAncestor(pid string) bool {
	number, err := strconv.Atoi(pid)
	return err == nil && descends(proc.Stat{Parent: os.Getpid()}, map[int]bool{number: true})
}

// Nested reports whether this process is inside one of muster's ranks or tasks.
func (l *Ledger) Nested() bool { return l.depth > 0 }

// Bequeath returns the entry for the environment of a rank whose job holds some CPUs.
func (l *Ledger) Bequeath(cpus cpuset.Set) string {
	return fmt.Sprintf("%s=%d:%d:%v", OwnedVariable, os.Getpid(), l.depth+1, cpus)
}

// socket names this process's claim on a CPU.
func (l *Ledger) socket(cpu int) string {
	name := l.prefix + "cpu/" + strconv.Itoa(cpu)
	if l.owned.Has(cpu) {
		name += "/in/" + strconv.Itoa(l.depth)
	}
	return name
}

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

// entry is a claim, or a place in the queue for one.
type entry struct {
	socket string
	cpu    int
	ticket int64 // 0 for a claim
	rival  bool  // it is for the same name as ours would be, and not above or below it
}

func (l *Ledger) entries() (all []entry) {
	table, _ := proc.ReadFile("/proc/net/unix") // without it, conflicts still show when claiming
	for line := range strings.Lines(string(table)) {
		_, rest, ok := strings.Cut(strings.TrimSpace(line), " "+l.prefix+"cpu/")
		if !ok {
			continue
		}
		number, _, _ := strings.Cut(rest, "/")
		if cpu, err := strconv.ParseUint(number, 10, 16); err == nil {
			e := entry{socket: l.prefix + "cpu/" + rest, cpu: int(cpu)}
			claim, ticket, _ := strings.Cut(rest, "/w/")
			e.ticket, _ = strconv.ParseInt(ticket, ticketBase, 64)
			e.rival = l.prefix+"cpu/"+claim == l.socket(e.cpu)
			all = append(all, e)
		}
	}
	return all
}

// wholeEntries never sees half a claim.
func (l *Ledger) wholeEntries() []entry {
	defer l.lock()()
	return l.entries()
}

// precedes reports whether an entry keeps its CPU from the holder of a ticket.
func (e entry) precedes(ticket int64) bool { return e.rival && e.ticket < ticket }

// Hold is some names that this process has bound. A nil Hold is empty.
type Hold struct{ files []*os.File }

// add reports false only if another has the name. A sandbox without sockets must not keep a job from running.
func (h *Hold) add(name string) bool {
	fd, err := bind(name)
	if err != nil {
		return !errors.Is(err, unix.EADDRINUSE)
	}
	file := os.NewFile(uintptr(fd), "claim")
	h.files = append(h.files, file)
	if unix.Listen(fd, 64) == nil {
		go dismiss(file)
	}
	return true
}

// Release gives the names up. It may be called again, and from any goroutine.
func (h *Hold) Release() {
	if h != nil {
		for _, file := range h.files {
			file.Close()
		}
	}
}

// Claim takes all of cpus. If another holds one, or waits for one with a lower ticket, it takes none and
// returns that CPU.
func (l *Ledger) Claim(cpus cpuset.Set, ticket int64) (h *Hold, taken cpuset.Set) {
	if cpus.Empty() {
		return nil, taken
	}
	defer l.lock()()
	for _, e := range l.entries() {
		if e.ticket > 0 && e.precedes(ticket) && cpus.Has(e.cpu) {
			return nil, cpuset.Of(e.cpu)
		}
	}
	h = &Hold{}
	for cpu := range cpus.All() {
		if !h.add(l.socket(cpu)) {
			h.Release()
			return nil, cpuset.Of(cpu)
		}
	}
	return h, taken
}

// Await takes a place in the queue for some CPUs, so that later jobs leave them alone as they come free.
func (l *Ledger) Await(cpus cpuset.Set, ticket int64) *Hold {
	h := &Hold{}
	for cpu := range cpus.All() {
		h.add(l.socket(cpu) + "/w/" + strconv.FormatInt(ticket, ticketBase))
	}
	return h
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

// Holder is the process that holds a CPU.
type Holder struct {
	PID, UID int
	Name     string // of a program that muster did not start; "" for a job's agent
	Waiting  bool   // it is only next in the queue
}

func (h Holder) String() string {
	who := "user " + strconv.Itoa(h.UID)
	if u, err := user.LookupId(strconv.Itoa(h.UID)); err == nil {
		who = u.Username
	}
	if h.Waiting {
		return fmt.Sprintf("a job of %s (pid %d) that is waiting to start", who, h.PID)
	} else if h.Name == "" {
		return fmt.Sprintf("a job of %s (pid %d)", who, h.PID)
	}
	return fmt.Sprintf("%s of %s (pid %d)", h.Name, who, h.PID)
}

func (e entry) holder() (Holder, bool) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return Holder{}, false
	}
	defer unix.Close(fd)
	if unix.Connect(fd, &unix.SockaddrUnix{Name: e.socket}) != nil {
		return Holder{}, false
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Holder{}, false
	}
	return Holder{PID: int(peer.Pid), UID: int(peer.Uid), Waiting: e.ticket > 0}, true
}
