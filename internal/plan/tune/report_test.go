package tune_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/tune"
)

// report races as given, spread, unbound and loose. A time of 0 is a failure, and every other run takes wobble longer.
func report(t *testing.T, options cmdline.Tune, wobble float64, seconds ...float64) *tune.Report {
	r := &tune.Report{Candidates: on(t, "pack:2 [numa] core:2").candidates("-n 2", "./app it's"), Options: options}
	r.Verdict, _ = race(len(seconds), options, 1, func(run tune.Run, _ int) tune.Result {
		if seconds[run.Candidate] == 0 {
			return tune.Result{Failure: "it crashed"}
		}
		return took(seconds[run.Candidate] + wobble*float64((run.Round+run.Candidate)%2))
	})
	return r
}

func TestReportText(t *testing.T) {
	var got strings.Builder
	if err := report(t, cmdline.Tune{}, 0, 2, 1.5, 0, 1.8).WriteText(&got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(`   candidate              runs  median   spread  change  flags
*  spread by package      7     1.500 s  0.0%    -25.0%  --map-by package --bind-to core
   loose in each package  3     1.800 s  0.0%    -10.0%  --map-by package --bind-to package
   as given (packed)      7     2.000 s  0.0%
   unbound                      failed                   --bind-to none

The winner is "spread by package", which takes 25% less time.

muster run -n 2 --map-by package --bind-to core ./app 'it'\''s'
`, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestConclusions(t *testing.T) {
	for want, r := range map[string]*tune.Report{
		"The winner is the command as given.": report(t, cmdline.Tune{}, 0, 1, 2, 2, 2),
		"A tie: the 4 candidates marked = differ by too little to matter.\nKeep the command as it is.": report(t,
			cmdline.Tune{}, 0, 1, 1, 1, 1),
		`A tie: "spread by package" and "unbound" differ by too little to matter.` + "\n" +
			`The command as given is worse, so use "spread by package", which takes 50% less time.`: report(t,
			cmdline.Tune{}, 0, 2, 1, 1.001, 2),
		"is within the noise.\nMore --rounds, or a quieter machine": report(t, cmdline.Tune{Rounds: 8}, 0.5, 1, 1, 1, 1),
		"too few runs to tell a difference from noise.\nGive the program less to do, or tune more time, such as " +
			"--budget 20m.\nKeep the command as it is.": report(t, cmdline.Tune{}, 0, 60, 50, 50, 50),
		`Only "unbound" works.`: report(t, cmdline.Tune{}, 0, 0, 0, 1, 0),
	} {
		var got strings.Builder
		if err := r.WriteText(&got); err != nil || !strings.Contains(got.String(), want) {
			t.Errorf("want %q in\n%s%v", want, got.String(), err)
		}
	}
}

func TestReportJSON(t *testing.T) {
	const others = `{"args":["--bind-to","none"],"seconds":[]},{"args":["--map-by","package","--bind-to","package"],"seconds":[]}]}`
	for want, seconds := range map[string][]float64{
		`{"best":{"args":["--map-by","package","--bind-to","core"]},"candidates":[{"args":[],"seconds":[2,2,2]},` +
			`{"args":["--map-by","package","--bind-to","core"],"seconds":[1.5,1.5,1.5]},`: {2, 1.5, 0, 0},
		`{"best":null,"candidates":[{"args":[],"seconds":[]},` +
			`{"args":["--map-by","package","--bind-to","core"],"seconds":[]},`: {0, 0, 0, 0},
	} {
		var got strings.Builder
		if err := report(t, cmdline.Tune{Rounds: 3}, 0, seconds...).WriteJSON(&got); err != nil || got.String() != want+others+"\n" {
			t.Errorf("got %s%v", got.String(), err)
		}
	}
}

func TestLength(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"5m": 5 * time.Minute, "2h": 2 * time.Hour, "1h31m": 90*time.Minute + 1, "1m10s": 70 * time.Second,
		"5.6s": 5512 * time.Millisecond, "250ms": 250 * time.Millisecond, "20m": 20 * time.Minute,
	} {
		if got := tune.Length(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}
