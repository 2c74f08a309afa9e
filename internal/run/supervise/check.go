package supervise

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup/finding"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	// foldTime is how long a finding waits for the same from other ranks.
	foldTime = 500 * time.Millisecond
	// inspectCheckedEvery replaces inspectEvery, since a checked job is expected to deadlock.
	inspectCheckedEvery = 200 * time.Millisecond
	statusMisuse        = 1
)

// checking is what --check has found.
type checking struct {
	folder finding.Folder
	due    time.Time
	away   map[int]finding.Finding // by link.Finding.Errand
	sent   int
	erring map[int]bool // the ranks that have reported an error
	trial  stall.Trial
}

func (r *Run) onFinding(host int, f link.Finding) {
	c := &r.check
	if delete(c.away, f.Errand); f.Deadlock {
		r.end(ended(link.StatusTimeout, "deadlock: %s", c.trial.Verdict()), syscall.SIGTERM)
		return
	}
	if !f.Warning {
		c.erring[f.Sides[0].Rank] = true
	}
	f.Seen = append(f.Seen, host)
	if other, ok := r.nextToLocate(f); ok {
		if c.sent++; c.away == nil {
			c.away = map[int]finding.Finding{}
		}
		f.Errand, c.away[c.sent] = c.sent, f.Finding
		r.send(other, link.Order{Locate: &f})
		return
	}
	if c.folder.Add(f.Finding); c.due.IsZero() {
		c.due = r.now.Add(foldTime)
	}
}

// nextToLocate returns the host of a side whose line is not known yet. Its binary may be on that host alone.
func (r *Run) nextToLocate(f link.Finding) (host int, ok bool) {
	for _, side := range f.Sides {
		if !side.Site.Unresolved() || side.Rank < 0 || side.Rank >= len(r.Plan.Ranks) || r.finishing {
			continue
		}
		host = r.Plan.Ranks[side.Rank].Host
		if h := r.hosts[host]; h != nil && !h.done && !slices.Contains(f.Seen, host) {
			return host, true
		}
	}
	return 0, false
}

func (r *Run) sayFindings() {
	for _, text := range r.check.folder.Take() {
		if !text.Warning || !r.Job.Output.Quiet {
			r.act(Say{text.Lines})
		}
	}
}

// closeCheck follows the last report.
func (r *Run) closeCheck() {
	c := &r.check
	for _, errand := range slices.Sorted(maps.Keys(c.away)) { // their hosts have been lost, or are too slow
		c.folder.Add(c.away[errand])
	}
	r.sayFindings()
	if summary := c.folder.Summary(); summary != "" && c.folder.Errors() == 0 && !r.Job.Output.Quiet {
		r.act(Say{"check: " + summary})
	}
}

// checked makes an error fail a job that would otherwise succeed.
func (r *Run) checked(o Outcome) Outcome {
	if r.check.folder.Errors() == 0 {
		return o
	}
	summary := "check: " + r.check.folder.Summary()
	if o.Status == 0 {
		o.Status = statusMisuse
	}
	if o.Message != "" {
		summary += "; " + o.Message
	}
	o.Message = summary
	return o
}

// triesBuffering begins a stall.Trial, if a deadlock calls for one.
func (r *Run) triesBuffering(states []stall.State) bool {
	if !r.check.trial.Begins(states) {
		return false
	}
	r.hang.reported, r.hang.detector = false, stall.Detector{}
	for _, host := range r.hang.hosts {
		r.send(host, link.Order{Job: r.hosts[host].job, Inspect: &link.Inspect{BufferSends: true}})
	}
	return true
}

func (r *Run) inspectionGap() time.Duration {
	if r.Job.Launch.Check {
		return inspectCheckedEvery
	}
	return inspectEvery
}
