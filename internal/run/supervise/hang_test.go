package supervise

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/run/link"
)

func TestOnlyAnAbortOnDeadlockThatCannotWorkIsWarnedOf(t *testing.T) {
	for name, c := range map[string]struct {
		options              string
		trial, watched, want bool
	}{
		"another library":  {options: "--abort-on-deadlock", want: true},
		"an older release": {options: "--abort-on-deadlock", watched: true},
		"without the flag": {},
		"implied by tune":  {trial: true},
	} {
		b := start(t, c.options+" -H a,b app", func(config *Config) { config.Trial = c.trial })
		b.report(0, link.Report{Unsigned: true})
		if c.watched {
			b.report(0, link.Report{Watched: true})
		}
		warned := slices.ContainsFunc(b.run.Handle(b.now.Add(inspectEvery), Woken{}), func(a Action) bool {
			_, ok := a.(Warn)
			return ok
		})
		if warned != c.want {
			t.Errorf("%s: warned %t", name, warned)
		}
	}
}
