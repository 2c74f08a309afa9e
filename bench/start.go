package main

import (
	"bytes"
	"fmt"
	"slices"

	_ "embed"
)

//go:embed twin/start.c
var startSource []byte

// startRows measures what a C program pays to have MPI at all.
func startRows(o options, contenders []contender) ([]row, error) {
	rows := []row{
		newRow("Init to Finalize", "ms", len(contenders)),
		newRow("resident after Init", "MiB", len(contenders)),
	}
	if !slices.ContainsFunc(rows, func(r row) bool { return o.only.MatchString(r.name) }) {
		return nil, nil
	}
	all, err := compile(o, contenders, "start", startSource)
	if err != nil {
		return nil, err
	}
	return rows, measureAll(rows, 2*o.rounds, func(i int) ([]float64, error) {
		if all[i] == nil {
			return nil, errSkipped
		}
		var out bytes.Buffer
		if _, err := execute(contenders[i].launch(2, true, all[i]...), contenders[i].env(false), &out); err != nil {
			return nil, err
		}
		var took, resident float64
		_, err := fmt.Fscan(&out, &took, &resident)
		return []float64{took, resident}, err
	})
}
