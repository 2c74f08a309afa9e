package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// melt is LAMMPS's usual benchmark: 32,000 atoms of a Lennard-Jones liquid.
const melt = `units lj
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neighbor 0.3 bin
neigh_modify delay 0 every 20 check no
fix 1 all nve
run 100
`

// countedLoop is a loop, and the calls that one rank makes for each of its operations.
type countedLoop struct {
	loop
	calls float64
}

func profileSuite(o options) error {
	return addedBy(o, []countedLoop{
		{loop{name: "stream, 8 B", benchmark: "rate", size: 8, iterations: 2_000_000}, 1},
		{loop{name: "latency, 8 B", benchmark: "latency", size: 8, iterations: 200_000}, 1},
		{loop{name: "allreduce, 8 B", benchmark: "allreduce", size: 8, iterations: 500_000}, 1},
		{loop{name: "fetch-op and flush", benchmark: "fetch-op", size: 8, iterations: 2_000_000}, 2},
	}, []string{"--profile"}, []string{"--trace", filepath.Join(o.work, "trace.json")})
}

func checkSuite(o options) error {
	return addedBy(o, []countedLoop{
		{loop{name: "latency, 8 B", benchmark: "latency", size: 8, iterations: 20_000}, 1},
		{loop{name: "latency, 1 MiB", benchmark: "latency", size: 1 << 20, iterations: 500}, 1},
		{loop{name: "allreduce, 8 B", benchmark: "allreduce", size: 8, iterations: 20_000}, 1},
	}, []string{"--check"})
}

// addedBy prints what some flags add, to a call and to an application. It compares muster with itself, so it has a
// table of its own.
func addedBy(o options, loops []countedLoop, flags ...[]string) error {
	libraries := withOurC([]contender{ours(o.muster)})
	all, err := programs(o, libraries)
	if err != nil {
		return err
	}
	fmt.Print("| | Unit | Bare flag | Plain |")
	for _, f := range flags {
		fmt.Printf(" `%s` | Added |", f[0])
	}
	fmt.Printf("\n|---|---|--:|--:|%s\n", strings.Repeat("--:|--:|", len(flags)))
	flags = slices.Insert(flags, 0, nil)
	with := func(c contender, i int, more ...string) contender {
		c.launcher = slices.Concat(c.launcher, flags[i], more)
		return c
	}
	for _, l := range loops {
		for j, library := range libraries {
			name := l.name + strings.TrimPrefix(library.name, "muster")
			if !o.only.MatchString(name) {
				continue
			}
			rows, err := measureByDistance([]row{newRow(name, "ns a call", len(flags))}, o.rounds, flagTime, func(i int) ([]float64, error) {
				times, err := l.run(with(library, i), all[j], l.size)
				if err != nil {
					return nil, err
				}
				return []float64{times[0] * 1000 / l.calls}, nil
			})
			if err != nil {
				return err
			}
			for _, r := range rows {
				printAdded(r, func(with, plain float64) string { return fmt.Sprintf("%.0f", with-plain) })
			}
		}
	}
	if _, err := exec.LookPath("lmp"); err != nil || !o.only.MatchString("LAMMPS") {
		return nil //nolint:nilerr // like a peer, it is measured where it is installed
	}
	input := filepath.Join(o.work, "in.melt")
	if err := os.WriteFile(input, []byte(melt), 0o600); err != nil {
		return err
	}
	rows := []row{newRow("LAMMPS, the whole launch", "s", len(flags)), newRow("LAMMPS, its own loop time", "s", len(flags))}
	// Many short runs, since the difference is less than that between any two.
	err = measureAll(rows, 6*o.rounds, func(i int) ([]float64, error) {
		var out bytes.Buffer
		took, err := execute(with(libraries[0], i, "--libmpi", "muster").launch(2, true, "lmp", "-log", "none", "-in", input), nil, &out)
		if err != nil {
			return nil, err
		}
		_, rest, _ := strings.Cut(out.String(), "Loop time of ")
		text, _, _ := strings.Cut(rest, " ")
		loop, err := strconv.ParseFloat(text, 64)
		return []float64{took.Seconds(), loop}, err
	})
	for _, r := range rows {
		printAdded(r, func(with, plain float64) string { return fmt.Sprintf("%.1f%%", 100*(with/plain-1)) })
	}
	return err
}

func printAdded(r row, added func(with, plain float64) string) {
	fmt.Printf("| %s | %s | %s | %s |", r.name, r.unit, figure(r.flag), r.cells[0])
	for _, c := range r.cells[1:] {
		fmt.Printf(" %s | %s |", c, added(c.median(), r.cells[0].median()))
	}
	fmt.Println()
}
