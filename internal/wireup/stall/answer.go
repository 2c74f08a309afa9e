package stall

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
)

// Variable names the socket where a launcher asks its ranks. In a spawned job a space and the job's number follow.
// A rank connects, and writes a line with its own number and that. For each question that it reads, it writes its
// State as a line of JSON.
const Variable = "MUSTER_WATCH"

// What a launcher writes, as one byte.
const (
	question   = '?'
	buffer     = 'b' // no answer; see Trial
	deadlocked = '!' // no answer; a call that holds up a failure gives up
)

// Rank is what answers.
type Rank interface {
	State() State
	// GiveUp makes the rank's calls fail.
	GiveUp()
	// BufferSends is for a Trial.
	BufferSends()
}

// Answer serves a launcher's questions, until that goes away or stop is called.
func Answer(variable string, number int, r Rank, p Program) (stop func()) {
	socket, spawn, _ := strings.Cut(variable, " ")
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			return // a rank runs just as well unwatched
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		_, err = fmt.Fprintln(conn, strings.TrimSpace(fmt.Sprint(number, " ", spawn)))
		for a := (answerer{rank: r, program: p, conn: conn}); err == nil; {
			err = a.serve()
		}
	}()
	return stop
}

type answerer struct {
	rank      Rank
	program   Program
	conn      net.Conn
	collected uint64 // one more than the packets at the last collection
}

func (a *answerer) serve() error {
	var word [1]byte
	if _, err := a.conn.Read(word[:]); err != nil {
		return err
	}
	switch word[0] {
	case buffer:
		a.rank.BufferSends()
	case deadlocked:
		if slices.ContainsFunc(a.rank.State().Waits, Wait.MayHideFailure) {
			a.rank.GiveUp()
		}
	default:
		return json.NewEncoder(a.conn).Encode(a.state())
	}
	return nil
}

// Surveyor returns what gives a rank's state as a launcher would get it.
func Surveyor(number int, r Rank, p Program) func() State {
	a := answerer{rank: r, program: p}
	return func() State {
		s := a.state()
		s.Rank = number
		return s
	}
}

func (a *answerer) state() State {
	s := a.rank.State()
	if s.Stuck = s.Stuck && a.program.Idle(); s.Stuck && a.program.HasTimers() {
		s.Timer = nextTimer()
	}
	if packets := 1 + s.packets(); s.Timer > soon && a.collected != packets {
		// A timer that has been stopped stays with an idle processor until that runs, as all do in a collection.
		runtime.GC()
		a.collected, s.Timer = packets, nextTimer()
	}
	return s
}
