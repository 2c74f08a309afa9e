package agent

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/site/symbols"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// profiler sends the launcher each rank's profile as the rank ends. A run that is not profiled has a nil one.
type profiler struct {
	run     *run
	events  int
	files   atomic.Int64   // how many there have been
	pending sync.WaitGroup // ranks that have started, and whose end has not come here

	mu       sync.Mutex // guards the rest
	stream   net.Conn   // nil once it has failed or ended
	origin   time.Time  // of the launcher's clock
	resolver symbols.Resolver
	sending  sync.RWMutex // is read-locked for each rank that has ended, until it has been sent
}

func newProfiler(r *run, wish *link.Profile) *profiler {
	if wish == nil {
		return nil
	}
	p := &profiler{run: r, events: wish.Events}
	p.mu.Lock()
	go func() {
		defer p.mu.Unlock()
		a := r.agent
		stream, err := a.streams.take(link.Header{Kind: link.Profiles, Run: uint32(r.number)}, a.link.Closed())
		if err == nil {
			p.origin, err = link.AskTime(stream)
		}
		if err == nil { // or the launcher has gone
			p.stream = stream
		}
	}()
	return p
}

// profiledRank is a rank from just before its start.
type profiledRank struct {
	*profiler
	link.RankProfile
	file *tally.File // nil if it could not be made
}

// begin makes a rank's file, and adds it to the rank's environment. End or abandon must follow.
func (p *profiler) begin(j *job, rank link.Rank, env *[]string) *profiledRank {
	if p == nil {
		return nil
	}
	p.pending.Add(1)
	r := &profiledRank{profiler: p, RankProfile: link.RankProfile{Job: j.number, Rank: rank.Rank, Size: j.Size, Task: rank.Independent}}
	peers := j.Size
	if rank.Independent {
		peers = 0
	}
	var err error
	if r.file, err = tally.Create(filepath.Join(p.run.dir, fmt.Sprint("tally", p.files.Add(1))), peers, p.events); err != nil {
		p.warn(err)
	} else {
		*env = overlay(*env, []string{tally.Variable + "=" + r.file.Path})
	}
	return r
}

func (p *profiler) warn(err error) {
	if path, ok := err.(*os.PathError); ok { //nolint:errorlint // without each rank's own path, it is said once
		err = path.Err
	}
	p.run.report(link.Report{Warning: fmt.Sprintf(
		"the profile lacks some ranks' calls, which are counted in a temporary file: %v; set TMPDIR to a folder with room", err)})
}

// abandon is for a rank that could not start.
func (r *profiledRank) abandon() {
	if r != nil {
		r.remove()
		r.pending.Done()
	}
}

func (r *profiledRank) remove() {
	if r.file != nil {
		_ = os.Remove(r.file.Path) // its folder goes in the end anyway
	}
}

// end sends the rank's profile, which may take a while.
func (r *profiledRank) end(e end, at time.Time, how progress) {
	if r == nil {
		return
	}
	r.sending.RLock()
	defer r.sending.RUnlock()
	r.pending.Done()
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.remove()
	if r.stream == nil {
		return
	}
	r.Usage, r.Joined, r.Finalized, r.Start = e.usage, how.joined, how.finalized, at.Add(-e.usage.Wall).Sub(r.origin)
	trace := func(func(tally.Span) bool) {}
	if r.file != nil {
		if record, spans, err := r.file.Read(at); err != nil {
			r.warn(err)
		} else if record != nil {
			for i := range record.Calls {
				record.Calls[i].Site = r.resolver.Resolve(record.Calls[i].Site)
			}
			r.Record, r.Start, trace = record, r.file.Start().Sub(r.origin), spans
		}
	}
	r.send(link.Profiled{Rank: &r.RankProfile})
	var batch []tally.Span
	for span := range trace {
		if batch = append(batch, span); len(batch) == 4096 {
			r.send(link.Profiled{Spans: batch})
			batch = batch[:0]
		}
	}
	if len(batch) > 0 {
		r.send(link.Profiled{Spans: batch})
	}
}

func (p *profiler) send(message link.Profiled) {
	if p.stream != nil && link.WriteMessage(p.stream, message) != nil {
		p.stream.Close()
		p.stream = nil
	}
}

// finish kills the ranks that are left, and returns when all have been sent. It comes before their files and any
// executables that were sent are removed.
func (p *profiler) finish() {
	if p == nil {
		return
	}
	p.run.ranks.kill()
	waitAtMost(whenDone(&p.pending), 5*time.Second) // one that is stuck in the kernel is left out
	p.sending.Lock()
	defer p.sending.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.send(link.Profiled{End: true}); p.stream != nil {
		p.stream.Close()
		p.stream = nil
	}
}
