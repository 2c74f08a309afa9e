package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	_ "embed"
)

//go:embed twin/files.c
var filesSource []byte

// split is how the array of twin/files.c is cut into blocks.
type split struct {
	x, y, z int
	hint    int // cb_buffer_size in MiB, or 0 for none
}

func (s split) String() string {
	name := fmt.Sprintf("%d x %d x %d blocks", s.x, s.y, s.z)
	if s.hint > 0 {
		name += fmt.Sprintf(", hint of %d MiB", s.hint)
	}
	return name
}

// run returns the figures of twin/files.c.
func (s split) run(c contender, program []string, path string) ([]float64, error) {
	defer func() { _ = os.Remove(path) }()
	args := slices.Concat(program, []string{path, strconv.Itoa(s.x), strconv.Itoa(s.y), strconv.Itoa(s.z)})
	if s.hint > 0 {
		args = append(args, strconv.Itoa(s.hint*mib))
	}
	var out bytes.Buffer
	ranks := s.x * s.y * s.z
	if _, err := execute(c.launch(ranks, ranks == 2, args...), c.env(false), &out); err != nil {
		return nil, err
	}
	figures := make([]float64, 3)
	_, err := fmt.Fscan(&out, &figures[0], &figures[1], &figures[2])
	return figures, err
}

// inC returns the contenders for a program that has no twin in Go.
func inC(contenders []contender) []contender {
	contenders = slices.Clone(contenders)
	for i, c := range contenders {
		if c.family == muster {
			contenders[i].compiler = []string{c.launcher[0], "cc"}
		}
	}
	return contenders
}

// filesSuite times a collective write and read, of a file in the temporary directory.
func filesSuite(o options, contenders []contender) (all []row, err error) {
	contenders = inC(contenders)
	programs, err := compile(o, contenders, "files", filesSource)
	if err != nil {
		return nil, err
	}
	for _, s := range []split{{2, 1, 1, 0}, {1, 1, 2, 0}, {1, 1, 2, 4}, {2, 2, 2, 0}} {
		rows := []row{
			newRow("file write, "+s.String(), "ms", len(contenders)),
			newRow("file read, "+s.String(), "ms", len(contenders)),
			newRow("file memory, "+s.String(), "MiB", len(contenders)),
		}
		if !slices.ContainsFunc(rows, func(r row) bool { return o.only.MatchString(r.name) }) {
			continue
		}
		err := measureAll(rows, o.rounds, func(i int) ([]float64, error) {
			return s.run(contenders[i], programs[i], filepath.Join(o.work, "array"))
		})
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}
