package output

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

const (
	// patience is how long others wait while one rank's line is unfinished.
	patience = 2 * time.Second
	// maxHeld bounds what they may pile up meanwhile.
	maxHeld = 4 << 20
	// bulk is a write that shows output to come faster than it goes.
	bulk = 32 << 10
)

// piece is a frame on its way to a file. Its Job is the number that users see.
type piece struct {
	link.Frame
	options *cmdline.Output // those of its run, and so also which run it is of
	from    *Source
}

func (f piece) speaker() cmdline.Speaker {
	return cmdline.Speaker{Job: f.Job, Rank: f.Rank, Host: f.from.host, HostName: f.from.name, Start: f.from.w.start}
}

// sink is one file.
type sink struct {
	to       io.Writer
	terminal bool
	fail     func(error)

	mu        sync.Mutex
	prefix    prefixer
	broken    bool
	widened   bool
	midLine   bool   // the file does not end in a line end
	owner     *owner // whose line is unfinished
	held      []piece
	heldBytes int
	timer     *time.Timer
}

type owner struct {
	run       *cmdline.Output
	job, rank int
	stderr    bool
}

// admits reports whether a frame may be written now. A rank's own two streams
// never wait for each other: it may be showing a prompt.
func (s *sink) admits(f piece) bool {
	return s.owner == nil || s.owner.run == f.options && s.owner.job == f.Job && s.owner.rank == f.Rank
}

func (s *sink) take(f piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admits(f) {
		s.write(f)
		s.release()
		return
	}
	f.Data = slices.Clone(f.Data)
	s.held, s.heldBytes = append(s.held, f), s.heldBytes+len(f.Data)
	for s.heldBytes > maxHeld {
		s.interrupt()
	}
	s.release()
}

// release writes the held frames whose turn has come, and times the wait of the others.
func (s *sink) release() {
	for {
		i := slices.IndexFunc(s.held, s.admits)
		if i < 0 {
			break
		}
		f := s.held[i]
		if s.heldBytes -= len(f.Data); i == 0 {
			s.held = s.held[1:]
		} else {
			s.held = slices.Delete(s.held, i, i+1)
		}
		s.write(f)
	}
	switch {
	case len(s.held) == 0 && s.timer != nil:
		s.timer.Stop()
		s.timer = nil
	case len(s.held) > 0 && s.timer == nil:
		s.timer = time.AfterFunc(patience, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			for s.timer = nil; len(s.held) > 0; {
				s.interrupt()
			}
		})
	}
}

// interrupt lets the others go on, though a line is unfinished. Only a terminal
// gets a line end for that: a pipe or a file gets the ranks' bytes and no more.
func (s *sink) interrupt() {
	if s.terminal {
		s.put([]byte("\n"))
	}
	s.owner = nil
	s.release()
}

func (s *sink) write(f piece) {
	who := owner{f.options, f.Job, f.Rank, f.Stderr}
	continues := s.owner != nil && *s.owner == who
	if s.midLine && !continues && (f.prefixed() || f.Rank == self) && len(f.Data) > 0 {
		s.put([]byte("\n"))
	}
	s.put(s.prefix.apply(f, continues))
	if s.owner = nil; s.midLine && !f.Last {
		s.owner = &who
	}
}

func (s *sink) put(data []byte) {
	if len(data) == 0 || s.broken {
		return
	}
	s.midLine = data[len(data)-1] != '\n'
	if file, ok := s.to.(Blocking); ok && len(data) >= bulk && !s.widened {
		s.widened = true
		file.widen()
	}
	if _, err := s.to.Write(data); err != nil {
		s.broken, s.midLine = true, false
		s.fail(err)
	}
}

// isIdle reports whether a new sink would go on as this one does.
func (s *sink) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.midLine && len(s.held) == 0
}

func (s *sink) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.held) > 0 {
		s.interrupt()
	}
}
