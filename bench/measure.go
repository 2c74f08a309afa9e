package main

import (
	"errors"
	"fmt"
	"os"
)

// errSkipped leaves a contender out of a row without counting that as its failure.
var errSkipped = errors.New("not measured")

// measure fills a row; see measureAll.
func measure(r row, rounds int, sample func(contender int) (float64, error)) (row, error) {
	return r, measureAll([]row{r}, rounds, func(contender int) ([]float64, error) {
		value, err := sample(contender)
		return []float64{value}, err
	})
}

// measureAll fills rows, contender by contender in each round; sample gives a value for each row.
// A peer that fails is marked so, and not run again. Only muster's own failure is an error.
func measureAll(rows []row, rounds int, sample func(contender int) ([]float64, error)) error {
	for range rounds {
		for i := range rows[0].cells {
			if rows[0].cells[i].failed {
				continue
			}
			values, err := sample(i)
			if err == nil && len(values) != len(rows) {
				err = fmt.Errorf("%s: got %d figures, want %d", rows[0].name, len(values), len(rows))
			}
			switch {
			case err == nil:
				for j, r := range rows {
					r.cells[i].samples = append(r.cells[i].samples, values[j])
				}
			case errors.Is(err, errSkipped):
			case i == 0:
				return err
			default:
				fmt.Fprintln(os.Stderr, "bench:", err)
				for _, r := range rows {
					r.cells[i] = cell{failed: true}
				}
			}
		}
	}
	return nil
}
