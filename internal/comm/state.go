package comm

import (
	"runtime"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// target is what a call waits for. It is only written down, until someone asks for the State.
type target struct {
	peer, tag int32 // a world rank; either may be Any
	how       stall.Kind
}

const (
	waitsToReceive = stall.Receive
	waitsToSend    = stall.Send
	waitsInside    = stall.Inside
)

func (g *Group) target(peer, tag int, how stall.Kind) target {
	if peer != Any {
		peer = int(g.members[peer])
	}
	if g.context%contextsPerGroup != 0 {
		how = waitsInside // the tag is the library's own
	}
	return target{int32(peer), int32(tag), how}
}

// State tells what this rank's calls wait for. Only sleepers count, and they
// find out where they were called only now, so a busy rank pays nothing for it.
func (e *Engine) State() stall.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	var asked []*waiter
	for _, w := range e.waiters {
		if w.asleep && !w.service && !w.asked && w.callers == nil {
			asked = append(asked, w)
			w.wake <- struct{}{}
			w.asked = true
		}
	}
	for slices.ContainsFunc(asked, func(w *waiter) bool { return w.asked }) {
		e.answered.Wait()
	}
	s := stall.State{Sent: e.sent, Received: e.received}
	s.Stuck = e.asleep > 0 && e.err == nil && len(e.backlogged) == 0
	byOp := map[*waiter][]target{}
	for _, o := range e.ops {
		if o.waiter != nil {
			byOp[o.waiter] = append(byOp[o.waiter], o.target)
		}
	}
	tasks := e.tasks
	for _, w := range e.waiters {
		if !w.asleep || w.service {
			continue
		}
		s.Stuck = s.Stuck && !w.mayGiveUp && w.callers != nil
		wait := callSite(w.callers)
		if wait.File == "" {
			tasks--
		}
		targets := byOp[w]
		if targets == nil {
			targets = []target{w.target}
		}
		for _, t := range targets[:min(len(targets), stall.MaxWaits)] {
			wait.Peer, wait.Tag, wait.Kind = int(t.peer), int(t.tag), t.how
			s.Waits = append(s.Waits, wait)
		}
	}
	s.Waits = s.Waits[:min(len(s.Waits), stall.MaxWaits)]
	s.Stuck = s.Stuck && tasks <= 0 // else one is computing
	return s
}

// callSite finds the outermost call into package mpi, and who made it.
func callSite(callers []uintptr) (w stall.Wait) {
	const library = stall.Module + "/mpi."
	for frames, more := runtime.CallersFrames(callers), len(callers) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		name, ours := strings.CutPrefix(f.Function, library)
		switch {
		case ours && name != "Main":
			name = strings.ReplaceAll(name, "[...]", "")
			w.Call = name[strings.LastIndexByte(name, '.')+1:]
		case strings.HasPrefix(f.Function, stall.Module+"/internal/comm"), strings.HasPrefix(f.Function, "runtime."):
		default:
			w.File, w.Line = f.File, f.Line
			return w
		}
	}
	return w // a goroutine of the library's own
}
