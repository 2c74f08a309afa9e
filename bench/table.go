package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

// row is one measurement: the samples of each contender, where less is better.
type row struct {
	name, unit string
	samples    [][]float64
}

func newRow(name, unit string, contenders int) row {
	return row{name, unit, make([][]float64, contenders)}
}

func median(samples []float64) float64 {
	if len(samples) == 0 {
		return math.Inf(1)
	}
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratio is our median over the best peer's.
func (r row) ratio() float64 {
	best := math.Inf(1)
	for _, samples := range r.samples[1:] {
		best = min(best, median(samples))
	}
	return median(r.samples[0]) / best
}

var errSkipped = errors.New("not measured")

// measure fills a row, contender by contender in each round. A peer that fails is left out of it.
func measure(r row, rounds int, sample func(contender int) (float64, error)) (row, error) {
	failed := make([]bool, len(r.samples))
	for range rounds {
		for i := range r.samples {
			if failed[i] {
				continue
			}
			value, err := sample(i)
			if failed[i] = err != nil; err == nil {
				r.samples[i] = append(r.samples[i], value)
			} else if i == 0 {
				return r, err
			} else if !errors.Is(err, errSkipped) {
				fmt.Fprintln(os.Stderr, "bench:", err)
			}
		}
	}
	return r, nil
}

func figure(value float64) string {
	switch {
	case math.IsInf(value, 0) || math.IsNaN(value) || value == 0:
		return "-"
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	case value >= 0.1:
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.3f", value)
}

// printTable prints Markdown, as docs/performance.md holds it.
func printTable(contenders []contender, rows []row) {
	header := "| | Unit |"
	for _, c := range contenders {
		header += " " + c.name + " |"
	}
	fmt.Printf("%s Ours / best peer |\n|---|---|%s\n", header, strings.Repeat("--:|", len(contenders)+1))
	for _, r := range rows {
		fmt.Printf("| %s | %s |", r.name, r.unit)
		for _, samples := range r.samples {
			fmt.Printf(" %s |", figure(median(samples)))
		}
		fmt.Printf(" %s |\n", figure(r.ratio()))
	}
	fmt.Println()
}
