package main

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAPeerThatFailsLeavesTheOthersFigures(t *testing.T) {
	flaky := 0
	r, err := measure(newRow("row", "ms", 5), 3, func(contender int) (float64, error) {
		switch contender {
		case 1:
			if flaky++; flaky > 1 {
				return 0, errors.New("the second round fails")
			}
		case 2:
			return 0, errSkipped
		case 3:
			// It ends the process group that it leads, and succeeds if it leads none.
			_, err := execute([]string{"sh", "-c", "kill -TERM -$$; true"}, nil, io.Discard)
			return 0, err
		}
		return float64(1 + contender), nil
	})
	contenders := []contender{ours("muster"), {}, {}, {}, {}}
	if got, want := fmt.Sprint(r.cells, r.ratio(contenders, 0), err), "[1.00 fails - fails 5.00] 0.2 <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOurOwnFailureIsAnError(t *testing.T) {
	broken := errors.New("broken")
	if _, err := measure(newRow("row", "ms", 2), 1, func(int) (float64, error) { return 0, broken }); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyRunsAtOneDistanceAreCompared(t *testing.T) {
	// Each run has a flag before and after it. In the third, the cores move.
	flags := []float64{0.3, 0.3, 0.06, 0.06, 0.3, 0.06, 0.28, 0.28, 0.07, 0.07, 1, 1}
	run := 0.0
	rows, err := measureByDistance([]row{newRow("row", "µs", 2)}, 3, func() (flag float64, _ error) {
		flag, flags = flags[0], flags[1:]
		return flag, nil
	}, func(int) ([]float64, error) {
		run++
		return []float64{run}, nil
	})
	if got, want := fmt.Sprint(len(rows), rows[0].cells, rows[1].cells, err), "2 [5.00 2.00] [1.00 4.00] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
