package tuner

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/output"
)

// logEvery is how often a file or a pipe gets a line of progress.
const logEvery = 5 * time.Second

// progress is what tune says on standard error. On a terminal, the state of the race is one line that changes.
type progress struct {
	to     output.Blocking
	quiet  bool
	shown  bool
	logged time.Time
}

func newProgress(stderr *os.File, quiet bool) *progress {
	return &progress{to: output.Blocking{File: stderr}, quiet: quiet}
}

func (p *progress) say(text string) {
	p.erase()
	fmt.Fprintln(p.to, "muster:", words.Printable(text))
}

func (p *progress) inform(text string) {
	if !p.quiet {
		p.say(text)
	}
}

func (p *progress) show(state string) {
	width, _, err := term.GetSize(int(p.to.File.Fd()))
	switch {
	case p.quiet:
	case err == nil && width > 1:
		// With the cursor at its start, a message of the launcher's takes the line's place.
		fmt.Fprintf(p.to, "\r\x1b[K%.*s\r", width-1, "muster: "+state)
		p.shown = true
	case time.Since(p.logged) >= logEvery:
		p.say(state)
		p.logged = time.Now()
	}
}

func (p *progress) erase() {
	if p.shown {
		fmt.Fprint(p.to, "\r\x1b[K")
		p.shown = false
	}
}
