package check

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/wireup/finding"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// watch finds a deadlock where no launcher of ours does. While rank 0 is stuck, it asks the others what they wait for.
// Their whispers do not count as packets, so they do not look like progress.
type watch struct {
	k      *Checker
	survey func() stall.State

	mu    sync.Mutex
	inbox []whisper

	// The rest is rank 0's.
	detector stall.Detector
	trial    stall.Trial
	states   []stall.State // of the round in progress
}

type whisper struct {
	Asks, Buffer bool         `json:",omitempty"` // from rank 0
	Buffered     bool         `json:",omitempty"` // the sender has met the verdict of a trial
	State        *stall.State `json:",omitempty"`
}

const (
	watchTick = 100 * time.Millisecond
	// statusDeadlock is the launcher's.
	statusDeadlock = 124
)

func (w *watch) hear(payload []byte) {
	var m whisper
	if json.Unmarshal(payload, &m) == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.inbox = append(w.inbox, m)
	}
}

func (w *watch) tell(to int, m whisper) {
	for {
		payload, _ := json.Marshal(m) // which has only strings and numbers
		if len(payload) <= comm.MaxWhisper {
			w.k.engine.Whisper(comm.Process(to), payload)
			return
		}
		s := m.State
		s.Waits, s.Unreceived, s.Abroad = s.Waits[:len(s.Waits)/2], s.Unreceived[:len(s.Unreceived)/2], nil
	}
}

func (w *watch) tellOthers(m whisper) {
	for rank := 1; rank < w.k.engine.World().Size(); rank++ {
		w.tell(rank, m)
	}
}

func (w *watch) run(e *comm.Engine) {
	for comm.SleepUnseen(watchTick); e.Err() == nil; comm.SleepUnseen(watchTick) {
		w.mu.Lock()
		inbox := w.inbox
		w.inbox = nil
		w.mu.Unlock()
		for _, m := range inbox {
			switch {
			case m.Asks:
				w.tell(0, whisper{State: new(w.survey())})
			case m.Buffer:
				e.BufferSends()
			case m.Buffered && e.World().Rank() != 0:
				w.tell(0, m)
			case m.Buffered:
				w.end(w.trial.Verdict())
			case m.State != nil:
				w.states = append(w.states, *m.State)
			}
		}
		if e.World().Rank() == 0 {
			w.lead(e.World().Size())
		}
	}
}

func (w *watch) lead(size int) {
	if len(w.states) == size {
		states := w.states
		if w.states = nil; w.detector.Deadlocked(states, size) && stall.Certain(states) {
			w.conclude(states)
		}
	}
	if w.states == nil {
		if own := w.survey(); own.Stuck {
			w.states = []stall.State{own}
			w.tellOthers(whisper{Asks: true})
		}
	}
}

func (w *watch) conclude(states []stall.State) {
	for i := 0; i < len(states) && w.k.face.Resolve != nil; i++ {
		for _, at := range states[i].Sites() {
			*at = w.k.face.Resolve(*at)
		}
	}
	if !w.trial.Begins(states) {
		w.end("every rank waits, and no message is on its way\n" + stall.Report(states) + stall.Advice(states))
	}
	w.tellOthers(whisper{Buffer: true})
	w.k.engine.BufferSends()
}

func (w *watch) end(report string) {
	fmt.Fprintln(os.Stderr, "mpi: deadlock:", report)
	w.k.engine.Abort(statusDeadlock)
}

// overseer is the checker as its engine sees it.
type overseer struct {
	*polls
	k *Checker
}

func (o overseer) Heard(payload []byte) {
	if o.k.watch != nil {
		o.k.watch.hear(payload)
	}
}

func (o overseer) BufferSends() { o.k.buffers.Store(true) }

func (o overseer) OriginOf(note []byte) stall.Origin {
	if _, call, ok := decodeNote[sendHead](note); ok {
		return call().origin()
	}
	return stall.Origin{}
}

func (c *Call) origin() stall.Origin { return stall.Origin{Call: c.Name, Site: c.Site} }

// foundBuffering follows the receipt of a send that had to be buffered to end a deadlock. The engine's lock is held.
func (k *Checker) foundBuffering(send *Call) {
	if k.watch == nil {
		k.report(finding.Finding{Deadlock: true, Sides: []finding.Side{k.Side(send, "is buffered")}})
	} else if !k.doomed.Swap(true) {
		k.watch.mu.Lock()
		defer k.watch.mu.Unlock()
		k.watch.inbox = append(k.watch.inbox, whisper{Buffered: true})
	}
}
