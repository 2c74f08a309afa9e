// Package output writes the ranks' output, and muster's own messages, so that
// no line is torn by another.
package output

import (
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
)

const (
	// patience is how long others wait while one rank's line is unfinished.
	patience = 2 * time.Second
	// maxHeld bounds what they may pile up meanwhile.
	maxHeld = 4 << 20
	// self stands for muster among the ranks.
	self = -1
)

// Writer is the job's standard output and standard error.
type Writer struct {
	stdout, stderr *sink
	files          *files // nil if none are wanted
	failed         chan error
}

// New returns a Writer. If both files are the same, lines are kept whole across the two.
func New(stdout, stderr io.Writer, options cmdline.Output) *Writer {
	w := &Writer{failed: make(chan error, 3)}
	if options.Dir != "" || options.File != "" {
		w.files = newFiles(options, w.failed)
	}
	w.stdout = &sink{to: stdout, prefix: prefixer{Output: options}, failed: w.failed}
	if w.stderr = w.stdout; !sameFile(stdout, stderr) {
		w.stderr = &sink{to: stderr, prefix: prefixer{Output: options}, failed: w.failed}
	}
	return w
}

func sameFile(a, b io.Writer) bool {
	fa, ok1 := a.(*os.File)
	fb, ok2 := b.(*os.File)
	if !ok1 || !ok2 {
		return a == b
	}
	sa, err1 := fa.Stat()
	sb, err2 := fb.Stat()
	return err1 == nil && err2 == nil && os.SameFile(sa, sb)
}

// Failed delivers the first error of each file. Later output to it is dropped.
func (w *Writer) Failed() <-chan error { return w.failed }

// Write passes on a rank's output. It blocks while the reader is slow.
func (w *Writer) Write(f link.Frame) {
	if w.files != nil && f.Rank != self {
		if w.files.write(f); w.files.options.OnlyFiles {
			return
		}
	}
	if f.Stderr {
		w.stderr.take(f)
	} else {
		w.stdout.take(f)
	}
}

// Say prints a message of muster's own on standard error.
func (w *Writer) Say(text string) {
	w.Write(link.Frame{Rank: self, Stderr: true, Data: []byte(words.Printable(text) + "\n")})
}

// Flush writes whatever is still held back.
func (w *Writer) Flush() {
	for _, s := range []*sink{w.stdout, w.stderr} {
		s.mu.Lock()
		for len(s.held) > 0 {
			s.interrupt()
		}
		s.mu.Unlock()
	}
}

// sink is one file.
type sink struct {
	to     io.Writer
	failed chan<- error

	mu        sync.Mutex
	prefix    prefixer
	broken    bool
	midLine   bool   // the file does not end in a line end
	owner     *owner // whose line is unfinished
	held      []link.Frame
	heldBytes int
	timer     *time.Timer
}

type owner struct {
	job, rank int
	stderr    bool
}

// admits reports whether a frame may be written now. A rank's own two streams
// never wait for each other: it may be showing a prompt.
func (s *sink) admits(f link.Frame) bool {
	return s.owner == nil || s.owner.job == f.Job && s.owner.rank == f.Rank
}

func (s *sink) take(f link.Frame) {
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

// interrupt ends the unfinished line, so that the others can go on.
func (s *sink) interrupt() {
	s.put([]byte("\n"))
	s.owner = nil
	s.release()
}

func (s *sink) write(f link.Frame) {
	who := owner{f.Job, f.Rank, f.Stderr}
	continues := s.owner != nil && *s.owner == who
	if s.midLine && !continues && (s.prefix.applies(f) || f.Rank == self) && len(f.Data) > 0 {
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
	if _, err := s.to.Write(data); err != nil {
		s.broken, s.midLine = true, false
		s.failed <- err
	}
}
