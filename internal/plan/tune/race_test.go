package tune_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/tune"
)

// noise returns the factor by which each run of a race is slowed, in turn.
type noise func(*rand.Rand) func() float64

// jitter is a spread of so much around the true time.
func jitter(spread float64) noise {
	return func(r *rand.Rand) func() float64 {
		return func() float64 { return math.Exp(spread * r.NormFloat64()) }
	}
}

// outliers makes one run in ten up to three times as long.
func outliers(r *rand.Rand) func() float64 {
	return func() float64 {
		if r.Float64() < 0.1 {
			return 1.1 + 1.9*r.Float64()*r.Float64()
		}
		return 1
	}
}

// drift is a machine that warms up by 0.3% a run, and wanders besides.
func drift(r *rand.Rand) func() float64 {
	level := 0.0
	return func() float64 {
		level += 0.003 + 0.004*r.NormFloat64()
		return math.Exp(level)
	}
}

// neighbour slows all by 40%, and comes or goes at each run with some chance.
func neighbour(chance float64) noise {
	return func(r *rand.Rand) func() float64 {
		there := false
		return func() float64 {
			if there = there != (r.Float64() < chance); there {
				return 1.4
			}
			return 1
		}
	}
}

// everyOther slows every second run, which a fixed order would blame on one of two candidates.
func everyOther(*rand.Rand) func() float64 {
	factor := 1.1
	return func() float64 {
		factor = 2.1 - factor
		return factor
	}
}

// race runs candidates whose results come from a function of the run, and of how many the candidate has had.
func race(n int, options cmdline.Tune, seed uint64, result func(tune.Run, int) tune.Result) (tune.Verdict, time.Duration) {
	r, runs, spent := tune.NewRace(n, options, rand.New(rand.NewPCG(seed, 1))), make([]int, n), time.Duration(0)
	for run, due := r.Next(); due; run, due = r.Next() {
		got := result(run, runs[run.Candidate])
		if got.Wall > run.Limit {
			got = tune.Result{Wall: run.Limit, Cut: true, Failure: "cut"}
		}
		r.Record(got)
		runs[run.Candidate], spent = runs[run.Candidate]+1, spent+got.Wall
	}
	return r.Verdict(), spent
}

func took(seconds float64) tune.Result {
	return tune.Result{Wall: time.Duration(seconds * float64(time.Second))}
}

// simulate races candidates of known times, with the default options. The first run is from cold caches.
func simulate(seconds []float64, seed uint64, noises []noise) tune.Verdict {
	random, cold := rand.New(rand.NewPCG(seed, 2)), 2.0
	var factors []func() float64
	for _, n := range noises {
		factors = append(factors, n(random))
	}
	v, _ := race(len(seconds), cmdline.Tune{}, seed, func(run tune.Run, _ int) tune.Result {
		s := seconds[run.Candidate] * cold
		for _, factor := range factors {
			s *= factor()
		}
		cold = 1
		return took(s)
	})
	return v
}

var tries = flag.Int("tries", 200, "how many races to simulate for each kind of noise and each field of candidates")

// TestVerdictsUnderNoise wants the right verdict in 19 of 20 tries.
func TestVerdictsUnderNoise(t *testing.T) {
	tries, least := *tries, *tries*19/20
	for _, machine := range []struct {
		name   string
		noises []noise
		gap    float64 // to be found between the best and the next
	}{
		{"quiet", []noise{jitter(0.005)}, 0.03},
		{"jitter", []noise{jitter(0.03)}, 0.06},
		{"heavy jitter", []noise{jitter(0.15)}, 0.30},
		{"outliers", []noise{jitter(0.02), outliers}, 0.15},
		{"drift", []noise{jitter(0.02), drift}, 0.06},
		{"a neighbour", []noise{jitter(0.01), neighbour(0.03)}, 0.05},
		{"two speeds", []noise{jitter(0.005), neighbour(0.5)}, 0.50},
		{"a rhythm", []noise{jitter(0.005), everyOther}, 0.15},
		{"all at once", []noise{jitter(0.02), outliers, drift, neighbour(0.02)}, 0.25},
	} {
		slow := 1 + machine.gap
		for _, field := range []struct {
			name    string
			seconds []float64
			best    []int
		}{
			{"best of 2", []float64{slow, 1}, []int{1}},
			{"best of 8", []float64{slow, 1.6, 2.5, slow * 1.1, 1.8, 1, slow * 1.2, 3}, []int{5}},
			{"given is best", []float64{1, slow, slow * 1.05, 2}, []int{0}},
			{"2 equals", []float64{1, 1}, []int{0, 1}},
			{"8 equals", slices.Repeat([]float64{1}, 8), []int{0, 1, 2, 3, 4, 5, 6, 7}},
			{"2 equals of 5", []float64{slow * 1.2, 1, 2, 1, slow}, []int{1, 3}},
		} {
			t.Run(machine.name+"/"+field.name, func(t *testing.T) {
				right, runs := 0, 0
				for seed := range uint64(tries) {
					v := simulate(field.seconds, seed, machine.noises)
					tied := v.Finding == tune.Tie || v.Finding == tune.Undecided
					if len(field.best) == 1 && v.Finding == tune.Winner && v.Best == field.best[0] ||
						len(field.best) > 1 && tied && slices.Contains(field.best, v.Best) && (v.Best == 0) == (field.best[0] == 0) {
						right++
					}
					for _, s := range v.Standings {
						runs += len(s.Seconds)
					}
				}
				if t.Logf("right in %d of %d, with %d runs each", right, tries, runs/tries); right < least {
					t.Errorf("want %d", least)
				}
			})
		}
	}
}

// TestFewRoundsNameNoWinnerAmongEquals is the case of a long program, where the last look has to do with less.
func TestFewRoundsNameNoWinnerAmongEquals(t *testing.T) {
	for rounds := 1; rounds <= 7; rounds++ {
		for name, n := range map[string]noise{"jitter": jitter(0.05), "outliers": outliers, "two speeds": neighbour(0.5)} {
			const tries = 1000
			winners := 0
			for seed := range uint64(tries) {
				random := rand.New(rand.NewPCG(seed, 3))
				factor, fine := n(random), jitter(0.005)(random)
				v, _ := race(2, cmdline.Tune{Rounds: rounds}, seed, func(tune.Run, int) tune.Result { return took(factor() * fine()) })
				if v.Finding == tune.Winner {
					winners++
				}
			}
			if t.Logf("%d rounds, %s: %d", rounds, name, winners); winners > tries/20 {
				t.Errorf("%d rounds, %s: %d winners in %d tries", rounds, name, winners, tries)
			}
		}
	}
}

func TestRaces(t *testing.T) {
	const hangs, fails = 1e6, -1
	for _, c := range []struct {
		name    string
		options cmdline.Tune
		seconds [][]float64 // of each candidate's runs; the last repeats
		finding tune.Finding
		best    int
		runs    string // that count, or x for a failure
	}{
		{"a clear winner takes seven rounds", cmdline.Tune{}, [][]float64{{2}, {1}}, tune.Winner, 1, "[7 7]"},
		{"so does a clear tie", cmdline.Tune{}, [][]float64{{1}, {1}}, tune.Tie, 0, "[7 7]"},
		{"1% is no reason for a flag", cmdline.Tune{}, [][]float64{{1.01}, {1}}, tune.Tie, 0, "[7 7]"},
		{"nor are 3 ms", cmdline.Tune{}, [][]float64{{0.006}, {0.003}}, tune.Tie, 0, "[7 7]"},
		{"losers go early", cmdline.Tune{}, [][]float64{{1.1}, {3}, {1}, {1.5}}, tune.Winner, 2, "[7 2 7 3]"},
		{"a cold start is left out", cmdline.Tune{Rounds: 3}, [][]float64{{9, 1}, {2}}, tune.Winner, 0, "[3 3]"},
		{"one candidate runs once", cmdline.Tune{}, [][]float64{{1}}, tune.Alone, 0, "[1]"},
		{"a failure cannot win", cmdline.Tune{}, [][]float64{{2}, {fails}, {3}}, tune.Winner, 0, "[7 x 7]"},
		{"nor can one that fails late", cmdline.Tune{}, [][]float64{{2}, {1, 1, 1, fails}}, tune.Alone, 0, "[4 x]"},
		{"and those that it has beaten come back", cmdline.Tune{},
			[][]float64{{4}, {1, 1, 1, 1, fails}, {2.5}}, tune.Winner, 2, "[10 x 7]"},
		{"the given may fail", cmdline.Tune{}, [][]float64{{fails}, {1}, {1}}, tune.Tie, 1, "[x 7 7]"},
		{"all fail", cmdline.Tune{}, [][]float64{{fails}, {fails}}, tune.Nothing, -1, "[x x]"},
		{"a hang is cut", cmdline.Tune{}, [][]float64{{2}, {hangs}, {1}}, tune.Winner, 2, "[7 x 7]"},
		{"also in a short budget", cmdline.Tune{Budget: 5 * time.Second},
			[][]float64{{0.2}, {hangs}, {0.1}}, tune.Winner, 2, "[7 x 7]"},
		{"and in the first run", cmdline.Tune{}, [][]float64{{hangs}, {2}, {1}}, tune.Winner, 2, "[x 7 7]"},
		{"a long program needs three rounds", cmdline.Tune{}, [][]float64{{55}, {35}}, tune.Winner, 1, "[3 3]"},
		{"and two are too few", cmdline.Tune{}, [][]float64{{80}, {40}}, tune.TooFew, 0, "[2 2]"},
		{"half the budget is no hang", cmdline.Tune{}, [][]float64{{160}, {140}}, tune.TooFew, 0, "[0 1]"},
		{"nor is all of it", cmdline.Tune{}, [][]float64{{400}, {400}, {400}}, tune.Nothing, -1, "[0 0 0]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v, spent := race(len(c.seconds), c.options, 1, func(run tune.Run, before int) tune.Result {
				own := c.seconds[run.Candidate]
				if s := own[min(before, len(own)-1)]; s != fails {
					return took(s)
				}
				return tune.Result{Wall: time.Millisecond, Failure: "it crashed"}
			})
			var runs []string
			for _, s := range v.Standings {
				if runs = append(runs, fmt.Sprint(len(s.Seconds))); s.Failure != "" && len(s.Seconds) == 0 {
					runs[len(runs)-1] = "x"
				}
			}
			if v.Finding != c.finding || v.Best != c.best || fmt.Sprint(runs) != c.runs {
				t.Errorf("finding %d, best %d, runs %v; want %d, %d, %v", v.Finding, v.Best, runs, c.finding, c.best, c.runs)
			}
			if spent > cmp.Or(c.options.Budget, tune.DefaultBudget) {
				t.Errorf("it took %v, which is over the budget", spent)
			}
		})
	}
}

func TestAFigureTakesThePlaceOfTime(t *testing.T) {
	for _, figures := range [][]float64{{10, 30, 20}, {-30, -10, -20}, {0, 2, 1}, {1e-9, 3e-9, 2e-9}} {
		for maximize, want := range map[bool]int{true: 1, false: 0} {
			options := cmdline.Tune{Figure: regexp.MustCompile("rate"), Maximize: maximize}
			v, _ := race(3, options, 1, func(run tune.Run, _ int) tune.Result {
				return tune.Result{Wall: time.Second / time.Duration(1+run.Candidate), Figure: figures[run.Candidate]}
			})
			if v.Finding != tune.Winner || v.Best != want || v.Standings[want].Median != figures[want] ||
				v.Standings[want].Seconds[0] != 1/float64(1+want) {
				t.Errorf("%v, maximize %v: got %+v", figures, maximize, v)
			}
		}
	}
}
