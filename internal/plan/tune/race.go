package tune

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

// DefaultBudget is the time for all runs, without --budget.
const DefaultBudget = 5 * time.Minute

const (
	defaultRounds = 40

	// risk bounds the chance of naming a winner among equals.
	risk = 0.02
	// tieRisk bounds that of calling two candidates equal that are not.
	tieRisk = 0.05
	// A difference below margin is not worth a flag. Nor is one in wall time below startNoise: it is in how the
	// processes start, and would not grow with the work.
	margin     = 0.02
	startNoise = 10 * time.Millisecond

	// fewRounds is the least on which any test rests. Noise with two levels can look like a clean difference for so
	// long, so a test waits for sureRounds while there is time for them: so many tosses of a coin agree less often
	// than the risk.
	fewRounds, sureRounds = 3, 7
	// hopeless is the relative difference of a candidate that takes twice as long.
	hopeless = 2.0 / 3

	// A run is taken to hang at hangFactor times that of the slowest candidate in the race, plus some slack.
	hangFactor = 5
	hangSlack  = 5 * time.Second
	// The first run fills caches, so it is not counted, unless it has taken more than this part of the budget.
	warmUpShare = 20
)

// Result is how a run went.
type Result struct {
	Wall    time.Duration
	Figure  float64 // if one is compared
	Failure string  // "" if it succeeded
	Cut     bool    // it was ended at its limit
}

// Race runs candidates in rounds, each once in a round and in random order, until it is clear which is best, or that
// none is, or the budget is spent. The caller does the running: it calls Next and Record in turn, and then Verdict.
type Race struct {
	options cmdline.Tune
	random  *rand.Rand
	entries []*entry

	round int
	queue []*entry // those that have yet to run in this round
	spent time.Duration
	limit time.Duration // of the run under way
	over  bool

	warm   bool
	warmUp time.Duration // what the run took that was not counted
}

// entry is a candidate in the race.
type entry struct {
	number    int
	samples   []sample
	usualWall time.Duration // their median
	failure   string
	cutAfter  time.Duration // if that was its failure
	beatenBy  *entry
}

type sample struct {
	round int
	wall  time.Duration
	value float64 // the figure, or the wall time in seconds
}

// Run is one that the race asks for.
type Run struct {
	Candidate int
	Round     int           // from 1
	Limit     time.Duration // after which it is to be ended
}

// NewRace starts a race of so many candidates, of which the first is the command as given.
func NewRace(candidates int, options cmdline.Tune, random *rand.Rand) *Race {
	options.Budget, options.Rounds = cmp.Or(options.Budget, DefaultBudget), cmp.Or(options.Rounds, defaultRounds)
	r := &Race{options: options, random: random, round: 1, warm: candidates == 1}
	for i := range candidates {
		r.entries = append(r.entries, &entry{number: i})
	}
	r.queue = slices.Clone(r.entries) // the likeliest first, in case the budget ends within the round
	return r
}

// Left returns what remains of the budget.
func (r *Race) Left() time.Duration { return max(r.options.Budget-r.spent, 0) }

// Needs returns the budget that lets a clear case be decided, if the race's own is too short for any test, or else 0.
func (r *Race) Needs() time.Duration {
	if round := r.slowest() * time.Duration(len(r.entries)); fewRounds*round > r.options.Budget && len(r.entries) > 1 {
		return (fewRounds + 2) * round
	}
	return 0
}

// Running returns how many candidates are still in the race.
func (r *Race) Running() int { return len(r.live()) }

func (r *Race) live() []*entry {
	return slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool { return e.failure != "" || e.beatenBy != nil })
}

// Next returns the run that is due, or false if the race is over.
func (r *Race) Next() (Run, bool) {
	if len(r.queue) == 0 && !r.over {
		r.startRound()
	}
	if r.over {
		return Run{}, false
	}
	e, slowest := r.queue[0], r.slowest()
	switch {
	case r.Left() <= cmp.Or(e.usualWall, slowest):
		r.over = true
		return Run{}, false
	case slowest > 0:
		r.limit = min(hangFactor*slowest+min(hangSlack, r.options.Budget/4), r.Left())
	case r.spent == 0 && len(r.queue) > 1:
		r.limit = r.Left() / 2 // if the first one hangs, the others still get their turn
	default:
		r.limit = r.Left()
	}
	return Run{Candidate: e.number, Round: r.round, Limit: r.limit}, true
}

// slowest returns how long a run may be expected to take, or 0 if none has ended yet.
func (r *Race) slowest() (wall time.Duration) {
	for _, e := range r.live() {
		wall = max(wall, e.usualWall)
	}
	return cmp.Or(wall, r.warmUp)
}

func (e *entry) add(s sample) {
	e.samples = append(e.samples, s)
	e.usualWall = time.Duration(median(e.each(func(s sample) float64 { return float64(s.wall) })))
}

func (e *entry) each(field func(sample) float64) []float64 {
	values := make([]float64, len(e.samples))
	for i, s := range e.samples {
		values[i] = field(s)
	}
	return values
}

// Record takes the result of the run that Next has asked for. It reports whether that counts as a failure.
func (r *Race) Record(result Result) (failed bool) {
	e, last, warm := r.queue[0], r.limit == r.Left(), r.warm
	r.spent, r.warm = r.spent+max(result.Wall, time.Nanosecond), true
	switch {
	case result.Cut && last: // which says nothing against the candidate
		r.over = true
		return false
	case result.Failure != "":
		if e.failure, r.warm = result.Failure, warm; result.Cut {
			e.cutAfter = r.limit
		}
		for _, other := range r.entries {
			if other.beatenBy == e {
				other.beatenBy = nil
			}
		}
	case !warm && result.Wall < r.options.Budget/warmUpShare:
		r.warmUp = result.Wall
		return false
	case r.options.Figure != nil:
		e.add(sample{r.round, result.Wall, result.Figure})
	default:
		e.add(sample{r.round, result.Wall, result.Wall.Seconds()})
	}
	r.queue = r.queue[1:]
	return e.failure != ""
}

func (r *Race) startRound() {
	r.dropLosers(sureRounds)
	if r.over = r.round == r.options.Rounds || r.isTied(); !r.over {
		r.round, r.queue = r.round+1, r.live()
		r.random.Shuffle(len(r.queue), func(i, j int) { r.queue[i], r.queue[j] = r.queue[j], r.queue[i] })
	}
}

// paired applies a function to two candidates' values in each round that has both.
func paired(a, b *entry, compare func(a, b float64) float64) []float64 {
	results, others := make([]float64, 0, len(a.samples)), b.samples
	for _, s := range a.samples {
		for len(others) > 0 && others[0].round < s.round {
			others = others[1:]
		}
		if len(others) > 0 && others[0].round == s.round {
			results = append(results, compare(s.value, others[0].value))
		}
	}
	return results
}

// lead returns by how much a was better than b in each round.
func (r *Race) lead(a, b *entry) []float64 {
	if r.options.Maximize {
		return paired(a, b, relative)
	}
	return paired(b, a, relative)
}

// marginOf returns the least relative difference from a candidate that counts.
func (r *Race) marginOf(e *entry) float64 {
	if r.options.Figure != nil {
		return margin
	}
	return max(margin, float64(startNoise)/float64(max(e.usualWall, 1)))
}

// beats reports whether a is better than b beyond the noise, and by enough to matter. A winner among equals needs one
// of two best candidates to be beaten by any of its rivals, so the risk is shared among that many tests.
func (r *Race) beats(a, b *entry, leastRounds int) bool {
	lead, tests := r.lead(a, b), float64(2*(len(r.entries)-1))
	return len(lead) >= leastRounds && evidence(lead) >= tests/risk && median(lead) >= r.marginOf(b)
}

// outclasses reports whether b is a clear loser before any test is sure: a has been twice as good in two rounds, or in
// three has led by more than any candidate's runs vary.
func (r *Race) outclasses(a, b *entry, variation float64) bool {
	lead := r.lead(a, b)
	if len(lead) < 2 || slices.Min(lead) < r.marginOf(b) {
		return false
	}
	return slices.Min(lead) >= hopeless || slices.Min(lead) > variation && r.beats(a, b, fewRounds)
}

// variation returns the widest relative range of any candidate's values.
func (r *Race) variation() (widest float64) {
	for _, e := range r.entries {
		if values := e.each(func(s sample) float64 { return s.value }); len(values) > 0 {
			widest = max(widest, relative(slices.Max(values), slices.Min(values)))
		}
	}
	return widest
}

// dropLosers takes those out of the race that another has beaten, the worst first. The runner-up and the command as
// given are never just outclassed, so a winner has passed the test against both.
func (r *Race) dropLosers(leastRounds int) {
	order, variation := r.standing(), r.variation()
	for _, e := range slices.Backward(order) {
		decides := e.number == 0 || r.Running() == 2
		if i := slices.IndexFunc(order, func(rival *entry) bool {
			return rival.beatenBy == nil &&
				(r.beats(rival, e, leastRounds) || !decides && r.outclasses(rival, e, variation))
		}); i >= 0 {
			e.beatenBy = order[i]
		}
	}
}

// standing orders the candidates that are in the race and have run, the best first, by their leads over each other.
func (r *Race) standing() []*entry {
	order := slices.DeleteFunc(r.live(), func(e *entry) bool { return e.samples == nil })
	leads := map[*entry]float64{}
	for i, a := range order {
		for _, b := range order[:i] {
			lead := median(r.lead(a, b))
			leads[a], leads[b] = leads[a]+lead, leads[b]-lead
		}
	}
	slices.SortStableFunc(order, func(a, b *entry) int { return cmp.Compare(leads[b], leads[a]) })
	return order
}

// isTied reports whether all that are left have been shown to lie within the margin of the best. So has one alone.
func (r *Race) isTied() bool {
	order := r.standing()
	if len(order) < r.Running() {
		return false
	}
	for _, e := range order[min(1, len(order)):] {
		room := r.lead(order[0], e)
		for i := range room {
			room[i] = r.marginOf(e) - room[i]
		}
		if len(room) < sureRounds || evidence(room) < 1/tieRisk {
			return false
		}
	}
	return true
}
