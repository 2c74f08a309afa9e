package tune

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Finding is what a race has come to.
type Finding int

// The findings.
const (
	Nothing   Finding = iota // no candidate has run to its end
	Alone                    // only one has, as there is no other or the others failed
	TooFew                   // the runs are too few for any test
	Undecided                // the best ones differ by no more than the noise
	Tie                      // they have been shown to be within the margin of each other
	Winner                   // one has beaten all others
)

// Verdict is the end of a race.
type Verdict struct {
	Finding Finding
	// Best is the candidate to use, or -1. That is the command as given, unless it has failed or been beaten.
	Best      int
	Contested []int // those that nothing has beaten, the best first
	Standings []Standing

	Needs  time.Duration // as Race.Needs
	Capped bool          // --rounds has ended the race, and not the budget
}

// Standing is how one candidate did.
type Standing struct {
	Seconds []float64 // of the runs that count
	Median  float64   // of the figure, or of Seconds
	Spread  float64   // the median distance from that, as a part of it
	Change  float64   // from the command as given, as a part of it, within the rounds; NaN if unknown
	Failure string
	Beaten  bool
}

// Verdict judges the runs so far, and ends the race.
func (r *Race) Verdict() Verdict {
	r.over = true
	r.dropLosers(fewRounds)
	// The first run is cut at half the budget. That was no hang if the others take nearly as long, or longer.
	if first := r.entries[0]; first.cutAfter > 0 && (r.slowest() == 0 || first.cutAfter < 2*r.slowest()) {
		first.failure = ""
	}
	v := Verdict{Best: -1, Capped: r.round == r.options.Rounds && len(r.queue) == 0, Needs: r.Needs()}
	for _, e := range r.entries {
		v.Standings = append(v.Standings, r.standingOf(e))
	}
	order := r.standing()
	for _, e := range order {
		v.Contested = append(v.Contested, e.number)
	}
	if len(order) == 0 {
		return v
	}
	if v.Best = v.Contested[0]; r.live()[0].number == 0 {
		v.Best = 0
	}
	switch {
	case r.Running() == 1 && slices.ContainsFunc(r.entries, func(e *entry) bool { return e.beatenBy != nil }):
		v.Finding = Winner
	case r.Running() == 1:
		v.Finding = Alone
	case slices.ContainsFunc(r.live(), func(e *entry) bool { return len(e.samples) < fewRounds }):
		v.Finding = TooFew
	case r.isTied():
		v.Finding = Tie
	default:
		v.Finding = Undecided
	}
	return v
}

func (r *Race) standingOf(e *entry) Standing {
	s := Standing{Seconds: []float64{}, Change: math.NaN(), Failure: e.failure, Beaten: e.beatenBy != nil}
	if e.failure != "" || e.samples == nil {
		return s
	}
	s.Seconds = e.each(func(s sample) float64 { return float64(s.wall.Microseconds()) / 1e6 })
	s.Median = median(e.each(func(s sample) float64 { return s.value }))
	s.Spread = median(e.each(func(run sample) float64 { return math.Abs(relative(run.value, s.Median)) }))
	change := func(value, given float64) float64 { return (value - given) / cmp.Or(math.Abs(given), math.NaN()) }
	if changes := paired(e, r.entries[0], change); len(changes) > 0 && r.entries[0].failure == "" {
		s.Change = median(changes)
	}
	return s
}
