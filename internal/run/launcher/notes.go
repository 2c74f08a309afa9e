package launcher

import (
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/output"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

const (
	// maxNotes bounds the messages that wait for a slow reader.
	maxNotes = 1 << 14
	// maxRemembered bounds the warnings that are known to have been given.
	maxRemembered = 4096
)

// notes prints muster's own messages, so that a slow reader cannot stall the launcher. It is safe for concurrent use.
type notes struct {
	console *output.Console
	await   func() // returns once a write to a closed pipe no longer kills the process

	mu       sync.Mutex
	queue    []string
	printing chan struct{} // closed when the queue has been printed; nil if that is so already
	warned   map[string]bool
}

func newNotes(console *output.Console, await func()) *notes {
	return &notes{console: console, await: await, warned: map[string]bool{}}
}

func (n *notes) say(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.queue = append(n.queue[max(0, len(n.queue)-maxNotes):], "muster: "+text)
	if n.printing == nil {
		n.printing = make(chan struct{})
		go n.print()
	}
}

func (n *notes) print() {
	n.await()
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(n.queue) > 0 {
		text := n.queue[0]
		n.queue = n.queue[1:]
		n.mu.Unlock()
		n.console.Say(text)
		n.mu.Lock()
	}
	close(n.printing)
	n.printing = nil
}

// first reports whether a topic comes up for the first time.
func (n *notes) first(topic string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	known := n.warned[topic]
	if len(n.warned) < maxRemembered {
		n.warned[topic] = true
	}
	return !known
}

// warn gives each warning once, unless the job is to be quiet.
func (n *notes) warn(job *plan.Job, warnings ...string) {
	for _, text := range warnings {
		if !job.Output.Quiet && n.first(text) {
			n.say("warning: " + text)
		}
	}
}

// flush waits until all is printed, or a signal ends the wait.
func (n *notes) flush(impatient bool, signals <-chan supervise.Signalled) {
	n.mu.Lock()
	printing := n.printing
	n.mu.Unlock()
	flushed := make(chan struct{})
	go func() {
		if printing != nil {
			<-printing
		}
		n.console.Flush()
		close(flushed)
	}()
	var limit <-chan time.Time
	if impatient {
		limit = time.After(time.Second)
	}
	for {
		select {
		case <-flushed:
			return
		case <-limit:
			return
		case s := <-signals:
			if link.Ends(s.Signal) {
				return
			}
		}
	}
}

// inform says something that is no warning, unless the job is to be quiet.
func (n *notes) inform(job *plan.Job, text string) {
	if !job.Output.Quiet {
		n.say(text)
	}
}
