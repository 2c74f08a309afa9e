// Package output writes the ranks' output, and muster's own messages, so that
// no line is torn by another.
package output

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
)

// self stands for muster among the ranks.
const self = -1

// Console is the launcher's standard output and standard error, which all its runs share.
type Console struct {
	stdout, stderr *sink
	intact         context.Context // its cause is the first error; later output to that file is dropped

	mu      sync.Mutex
	emptied map[string]bool // the files that patterns have named so far
}

// NewConsole returns a Console. If both files are the same, lines are kept whole across the two.
func NewConsole(stdout, stderr io.Writer) *Console {
	intact, fail := context.WithCancelCause(context.Background())
	open := func(to io.Writer) *sink {
		if f, ok := to.(*os.File); ok {
			return &sink{to: Blocking{f}, terminal: term.IsTerminal(int(f.Fd())), fail: fail}
		}
		return &sink{to: to, fail: fail}
	}
	c := &Console{stdout: open(stdout), intact: intact, emptied: map[string]bool{}}
	if c.stderr = c.stdout; !sameFile(stdout, stderr) {
		c.stderr = open(stderr)
	}
	return c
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

// Err returns the first error of either file.
func (c *Console) Err() error { return context.Cause(c.intact) }

// Say prints a message of muster's own on standard error.
func (c *Console) Say(text string) {
	c.stderr.take(piece{Frame: link.Frame{Rank: self, Stderr: true, Data: []byte(words.Printable(text) + "\n")}})
}

// Print prints a report of muster's own on standard output.
func (c *Console) Print(text string) {
	c.stdout.take(piece{Frame: link.Frame{Rank: self, Data: []byte(words.Printable(text) + "\n")}})
}

// Flush writes whatever is still held back.
func (c *Console) Flush() {
	c.stdout.flush()
	c.stderr.flush()
}

// Writer is the output of one run.
type Writer struct {
	console  *Console
	options  cmdline.Output
	number   func(job int) int
	files    *files    // nil if none are wanted
	diverted *diverted // likewise
	start    time.Time
	intact   context.Context
	fail     context.CancelCauseFunc
}

// Writer starts a run's output. number gives a job's number in tags and file names; nil keeps its own.
func (c *Console) Writer(options cmdline.Output, number func(job int) int) *Writer {
	if number == nil {
		number = func(job int) int { return job }
	}
	w := &Writer{console: c, options: options, number: number, start: time.Now()}
	w.intact, w.fail = context.WithCancelCause(c.intact)
	if options.Dir != "" || options.File != "" {
		w.files = newFiles(options, w.fail)
	}
	if options.StdoutFile != "" || options.StderrFile != "" {
		w.diverted = &diverted{console: c, files: newFiles(options, w.fail), sinks: map[string]*sink{}}
	}
	return w
}

// CreateFiles empties the output files of some ranks of a job of a size, if files are wanted.
func (w *Writer) CreateFiles(job, size int, ranks []int) error {
	if w.files == nil {
		return nil
	}
	return w.files.create(w.number(job), size, ranks)
}

// Source is the output of one host's ranks.
type Source struct {
	w    *Writer
	host int
	name string
}

// From returns where a host's output goes. host is its place in the job's list.
func (w *Writer) From(host int, name string) *Source { return &Source{w, host, name} }

// Write passes on a rank's output. It blocks while the reader is slow.
func (s *Source) Write(f link.Frame) {
	w := s.w
	if only := w.options.OnlyRank; only != nil && f.Rank != *only {
		return
	}
	f.Job = w.number(f.Job)
	p := piece{f, &w.options, s}
	if w.files != nil {
		w.files.write(p)
	}
	switch {
	case f.Stderr && w.options.StderrFile != "":
		w.diverted.take(w.options.StderrFile.For(p.speaker()), p)
	case !f.Stderr && w.options.StdoutFile != "":
		w.diverted.take(w.options.StdoutFile.For(p.speaker()), p)
	case w.files != nil && w.options.OnlyFiles:
	case f.Stderr:
		w.console.stderr.take(p)
	default:
		w.console.stdout.take(p)
	}
}

// Failed is closed once some of the run's output has been lost. Err says how.
func (w *Writer) Failed() <-chan struct{} { return w.intact.Done() }

// Err returns the first error of the console or of the run's files.
func (w *Writer) Err() error { return context.Cause(w.intact) }

// Close closes the ranks' files, and returns the first error of the run.
func (w *Writer) Close() error {
	if w.files != nil {
		w.files.close()
	}
	if w.diverted != nil {
		w.diverted.flush()
		w.diverted.files.close()
	}
	if w.fail(os.ErrClosed); errors.Is(w.Err(), os.ErrClosed) {
		return nil
	}
	return w.Err()
}
