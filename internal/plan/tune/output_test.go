package tune_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/tune"
)

func TestFigures(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{`Loop time of`, "Loop time of 1.25 on 4 procs for 100 steps\n", "1.25"},
		{`([0-9.]+) timesteps/s`, "Performance: 0.4 ns/day, 55.2 hours/ns, 503.1 timesteps/s\n", "503.1"},
		{`[0-9.]+ ns/day`, "step 7: 12.5 ns/day", "12.5"},
		{`L2 time`, "L2 time=.5s\n", "0.5"},
		{`^rate`, "rate: 1\nrate: 3\nthe rate: 9\n", "3"},
		{`rate (.*)$`, "rate -1.5D+02\r\n", "-150"},
		{`rate`, "rate 1\rrate 2\rrate unknown\n", "2"},
		{`a(\d)|b`, "1 b 2\n", "2"},
		{`rate`, "rate NaN\nrate 1e999\n", "none"},
		{`rate`, "rate\n5\n", "none"},
	} {
		// However the output is cut into pieces, it reads the same.
		for size := 1; size <= len(c.text); size++ {
			o := tune.NewOutput(regexp.MustCompile(c.pattern), false)
			for piece := range slices.Chunk([]byte(c.text), size) {
				o.Write(tune.Stream{}, piece)
				o.Write(tune.Stream{Rank: 1}, []byte("0"))
			}
			o.Close()
			got := "none"
			if figure, found := o.Figure(); found {
				got = fmt.Sprint(figure)
			}
			if got != c.want {
				t.Errorf("%s in %q, by %d: got %s, want %s", c.pattern, c.text, size, got, c.want)
			}
		}
	}
}

func TestTheWorstRankCounts(t *testing.T) {
	for maximize, want := range map[bool]float64{true: 2, false: 7} {
		o := tune.NewOutput(regexp.MustCompile("t="), maximize)
		for rank, text := range []string{"t=99\nt=5\n", "t=7\n", "t=0\nt=2\n", "silent\n"} {
			o.Write(tune.Stream{Rank: rank}, []byte(text))
		}
		if got, _ := o.Figure(); got != want {
			t.Errorf("maximize %v: got %v", maximize, got)
		}
	}
}

func TestTheTailIsShort(t *testing.T) {
	o := tune.NewOutput(nil, false)
	o.Write(tune.Stream{}, []byte("1\n2\n3\n4\n"))
	o.Write(tune.Stream{Stderr: true}, []byte("5\n\n6\n"+strings.Repeat("x", 3<<20)))
	o.Write(tune.Stream{}, []byte("7"))
	o.Close()
	if want := []string{"3", "4", "5", "6", strings.Repeat("x", 200), "7"}; !slices.Equal(o.Tail(), want) {
		t.Errorf("got %.300q", o.Tail())
	}
}
