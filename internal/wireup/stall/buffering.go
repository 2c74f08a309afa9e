package stall

import (
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/site"
)

// This file is for a job under --check, where no send is buffered. To tell whether a deadlock comes from that alone,
// its watcher has the ranks buffer their short sends after all. If one of those is then received, its sender reports
// a finding that says so. Otherwise the job comes to a deadlock that it would have without the check, or to its end.

// Origin is the call that has started a send or a receive. Only a checked rank knows it.
type Origin struct {
	Call       string `json:",omitempty"`
	Site       site.Site
	Unbuffered bool `json:",omitempty"` // it is a send that the standard lets a library buffer
	Short      bool `json:",omitempty"` // and this library would
}

// Sites returns all that a state has.
func (s *State) Sites() (sites []*site.Site) {
	for i := range s.Waits {
		sites = append(sites, &s.Waits[i].Site, &s.Waits[i].Origin.Site)
	}
	for i := range s.Unreceived {
		sites = append(sites, &s.Unreceived[i].Origin.Site)
	}
	return sites
}

// after words an origin for the end of a row, unless it is the call itself.
func (o Origin) after(verb, call string) string {
	if o.Call == "" || o.Call == call {
		return ""
	}
	return fmt.Sprintf(", %s by %s at %v", verb, o.Call, o.Site)
}

func anyWait(states []State, wanted func(Wait) bool) bool {
	return slices.ContainsFunc(states, func(s State) bool { return slices.ContainsFunc(s.Waits, wanted) })
}

// Trial is the state of that question. The zero value has not asked it.
type Trial struct{ report string }

// Begins takes a deadlock, and reports whether the watcher is to have the ranks buffer their sends, and go on watching.
func (t *Trial) Begins(states []State) bool {
	if t.report != "" || !anyWait(states, func(w Wait) bool { return w.Origin.Short }) {
		return false
	}
	t.report = Report(states)
	return true
}

// Verdict words the deadlock, once a rank has reported that its send was all that it came from.
func (t *Trial) Verdict() string {
	return "the program works only because a send is buffered, which the standard does not promise\n" + t.report +
		"\n  Fix: " + unsafeSends
}

const unsafeSends = "post the receive before the send, or use a nonblocking send, or one call that sends and receives."

// Advice returns the likely fix for a deadlock of a checked job, to follow its Report.
func Advice(states []State) string {
	fix := "each call that waits needs its counterpart on another rank, in an order in which all can go on."
	finalizes := func(w Wait) bool { return w.Call == "MPI_Finalize" || w.Call == "Finalize" || w.Returned }
	missed := slices.ContainsFunc(states, func(s State) bool {
		return len(s.Unreceived) > 0 && slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Kind == Receive })
	})
	switch {
	case missed:
		fix = "a message has come that the receive does not match; compare their sources, tags and communicators."
	case anyWait(states, finalizes):
		fix = "a rank has come to its end without the call that the others wait for; add that call, or drop theirs."
	case anyWait(states, func(w Wait) bool { return w.Origin.Unbuffered }):
		fix = "a send may wait for its receive, so " + unsafeSends
	case anyWait(states, func(w Wait) bool { return w.Kind == Inside }):
		fix = "a collective may wait for all ranks, and under --check it does, so all must reach it without its help."
	}
	return "\n  Fix: " + fix
}
