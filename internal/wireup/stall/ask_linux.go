package stall

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// answerTime is generous: a rank that computes on its only thread answers at its next preemption.
	answerTime = 500 * time.Millisecond
	maxAnswer  = 1 << 20
)

// Asker questions the ranks of one host.
type Asker struct {
	socket string
	joined func()

	mu    sync.Mutex
	ranks map[name]*asked
}

type asked struct {
	conn    net.Conn
	answers chan State
	owed    int // questions that it has not answered yet
}

// Listen waits for ranks as long as the process lives, and calls joined for the first.
func Listen(joined func()) (*Asker, error) {
	a := &Asker{socket: "@muster-watch/" + rand.Text(), joined: sync.OnceFunc(joined), ranks: map[name]*asked{}}
	listener, err := net.Listen("unix", a.socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				time.Sleep(100 * time.Millisecond) // out of files
				continue
			}
			go a.serve(conn.(*net.UnixConn))
		}
	}()
	return a, nil
}

// Value returns the value of Variable for one of a run's jobs, which are numbered from 1.
func (a *Asker) Value(job int) string {
	if job == 1 {
		return a.socket
	}
	return a.socket + " " + strconv.Itoa(job)
}

// OwnPeer returns the process at the other end, and whether it is this user's.
func OwnPeer(conn *net.UnixConn) (pid int, own bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // if it fails, the answer is no
			peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
			if err == nil {
				pid, own = int(peer.Pid), int(peer.Uid) == os.Geteuid()
			}
		})
	}
	return pid, own
}

func (a *Asker) serve(conn *net.UnixConn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	lines.Buffer(make([]byte, 256), maxAnswer)
	if _, own := OwnPeer(conn); !own || !lines.Scan() {
		return
	}
	var rank name
	if n, _ := fmt.Sscan(lines.Text(), &rank.rank, &rank.spawn); n == 0 { // the second may be missing
		return
	}
	r := &asked{conn: conn, answers: make(chan State, 1)}
	defer a.forget(rank, r)
	a.mu.Lock()
	a.ranks[rank] = r
	a.mu.Unlock()
	a.joined()
	for lines.Scan() {
		var s State
		if json.Unmarshal(lines.Bytes(), &s) != nil {
			return
		}
		s.Rank, s.Spawn = rank.rank, rank.spawn
		r.answers <- s
	}
}

func (a *Asker) forget(rank name, r *asked) {
	close(r.answers) // first, since a survey may wait for it with the lock
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ranks[rank] == r {
		delete(a.ranks, rank)
	}
}

// Survey returns the states of the ranks that answer. Unless all are wanted it
// ends at the first that is not stuck, so a healthy job has one rank disturbed.
func (a *Asker) Survey(all bool) (states []State) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ranks := slices.Collect(maps.Values(a.ranks)) // in no order, so it is not always the same one
	for len(ranks) > 0 {
		batch := ranks
		if !all {
			batch = ranks[:min(len(ranks), len(states)+1)]
		}
		answers := ask(batch)
		states, ranks = append(states, answers...), ranks[len(batch):]
		if len(answers) < len(batch) || slices.ContainsFunc(answers, State.mayMove) {
			break
		}
	}
	return states
}

// Deadlocked tells the ranks that they are, so that a call which holds up a failure gives up.
func (a *Asker) Deadlocked() { a.tell(deadlocked) }

// BufferSends tells the ranks that a Trial begins.
func (a *Asker) BufferSends() { a.tell(buffer) }

func (a *Asker) tell(word byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.ranks {
		_, _ = r.conn.Write([]byte{word}) // it fails only for a rank that has ended
	}
}

func ask(ranks []*asked) (states []State) {
	for _, r := range ranks {
		if r.owed < 2 { // a stopped rank must not fill its socket
			if _, err := r.conn.Write([]byte{question}); err == nil {
				r.owed++
			}
		}
	}
	late := make(chan struct{})
	defer time.AfterFunc(answerTime+time.Duration(len(ranks))*time.Millisecond, func() { close(late) }).Stop()
	for _, r := range ranks {
		if s, ok := r.answer(late); ok {
			states = append(states, s)
		}
	}
	return states
}

// answer skips those to earlier questions.
func (r *asked) answer(late <-chan struct{}) (s State, ok bool) {
	for ; r.owed > 0; r.owed-- {
		select {
		case s, ok = <-r.answers:
			continue
		default:
		}
		select {
		case s, ok = <-r.answers:
		case <-late:
			return s, false
		}
	}
	return s, ok
}
