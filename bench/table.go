package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// row is one measurement, where less is better.
type row struct {
	name, unit string
	flag       float64 // the microseconds of a bare flag between the cores, if that was timed
	cells      []cell  // by contender; muster's is the first
}

// cell is one contender's part of a row.
type cell struct {
	samples []float64
	failed  bool
}

func newRow(name, unit string, contenders int) row {
	return row{name: name, unit: unit, cells: make([]cell, contenders)}
}

// ownRow is a figure that only muster has.
func ownRow(name, unit string, contenders int, value float64) row {
	r := newRow(name, unit, contenders)
	r.cells[0].samples = []float64{value}
	return r
}

// median is infinite for a cell without samples.
func (c cell) median() float64 {
	if len(c.samples) == 0 {
		return math.Inf(1)
	}
	sorted := slices.Sorted(slices.Values(c.samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (c cell) String() string {
	if c.failed {
		return "fails"
	}
	return figure(c.median())
}

// ratio is one contender's median over the best peer's.
func (r row) ratio(contenders []contender, of int) float64 {
	best := math.Inf(1)
	for i, c := range r.cells {
		if !contenders[i].own && !contenders[i].floor {
			best = min(best, c.median())
		}
	}
	return r.cells[of].median() / best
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
	header, columns := "| | Unit |", len(contenders)
	flags := slices.ContainsFunc(rows, func(r row) bool { return r.flag > 0 })
	floor := slices.IndexFunc(contenders, func(c contender) bool { return c.floor })
	if flags {
		header, columns = header+" Bare flag |", columns+1
	}
	for _, c := range contenders {
		header += " " + c.name + " |"
	}
	for _, c := range contenders {
		if c.own {
			header, columns = header+" "+strings.TrimPrefix(c.name, "muster, ")+" / best peer |", columns+1
		}
		if c.own && floor >= 0 {
			header, columns = header+" "+strings.TrimPrefix(c.name, "muster, ")+" / bare |", columns+1
		}
	}
	fmt.Printf("%s\n|---|---|%s\n", header, strings.Repeat("--:|", columns))
	for _, r := range rows {
		fmt.Printf("| %s | %s |", r.name, r.unit)
		if flags {
			fmt.Printf(" %s |", figure(r.flag))
		}
		for _, c := range r.cells {
			fmt.Printf(" %s |", c)
		}
		for i, c := range contenders {
			if c.own {
				fmt.Printf(" %s |", figure(r.ratio(contenders, i)))
			}
			if c.own && floor >= 0 {
				fmt.Printf(" %s |", figure(r.cells[i].median()/r.cells[floor].median()))
			}
		}
		fmt.Println()
	}
	fmt.Println()
}
