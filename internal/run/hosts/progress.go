package hosts

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan/words"
)

const progressTick = 250 * time.Millisecond

// startProgress shows a slow start, and ends one that has stalled.
type startProgress struct {
	*Set
	shown            bool
	elapsed, stalled time.Duration // counted in ticks, so that time spent suspended is left out
}

func (p *startProgress) tick() error {
	p.elapsed, p.stalled = p.elapsed+progressTick, p.stalled+progressTick
	if p.starter.Moved() {
		p.stalled = 0
	}
	var missing []string
	for _, h := range p.hosts {
		if h.machine.Topology == nil {
			missing = append(missing, h.Name)
		}
	}
	remote := slices.ContainsFunc(p.hosts, func(h *host) bool { return !p.starter.IsDirect(h.Host) })
	if limit := p.options.Launch.HostTimeout; limit > 0 && p.stalled >= limit && remote {
		return fmt.Errorf("cannot start on %s: no answer through %s for %v (--host-timeout sets the limit)",
			words.List(missing), p.starter.Name(), limit)
	}
	if p.options.Progress != nil && p.elapsed >= 2*time.Second {
		line := fmt.Sprintf("muster: %d of %d hosts are up; waiting for %s", len(p.hosts)-len(missing), len(p.hosts),
			words.List(missing))
		width, _, err := term.GetSize(int(p.options.Progress.Fd()))
		if err != nil || width < 2 {
			width = 80
		}
		fmt.Fprintf(p.options.Progress, "\r\x1b[K%.*s", width-1, words.Printable(line))
		p.shown = true
	}
	return nil
}

func (p *startProgress) erase() {
	if p.shown {
		fmt.Fprint(p.options.Progress, "\r\x1b[K")
	}
}
