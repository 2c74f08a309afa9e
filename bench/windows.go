package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	_ "embed"
)

//go:embed twin/windows.c
var windowsSource []byte

// windowEnv is env, with the components that give Open MPI every flavor of window, and none in shared memory over TCP.
func (c contender) windowEnv(tcp bool) []string {
	switch env := c.env(tcp); {
	case c.family != openMPI:
		return env
	case !tcp:
		return append(env, "OMPI_MCA_osc=sm,rdma")
	case c.name == "Open MPI 4.1":
		return append(env, "OMPI_MCA_osc=pt2pt")
	default:
		return append(env, "OMPI_MCA_osc=ucx", "OMPI_MCA_opal_common_ucx_tls=any", "OMPI_MCA_opal_common_ucx_devices=any",
			"UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo")
	}
}

// windowsSuite times the loops of twin/windows.c.
func windowsSuite(o options, contenders []contender) (rows []row, err error) {
	contenders = inC(contenders)
	programs, err := compile(o, contenders, "windows", windowsSource)
	if err != nil {
		return nil, err
	}
	for _, l := range []struct {
		name, loop, memory string
		size, rounds       int
		tcp                bool
	}{
		{"get-accumulate and flush, 64 B", "get-accumulate", "Win_allocate", 64, 100_000, false},
		{"compare-and-swap and flush", "swap", "Win_allocate", 8, 100_000, false},
		{"post, start, put, complete and wait, 8 B", "post", "Win_allocate", 8, 50_000, false},
		{"put and flush, 8 B, over `MPI_Alloc_mem`", "put", "Alloc_mem", 8, 50_000, false},
		{"put and flush, 8 B, over `malloc`", "put", "malloc", 8, 20_000, false},
		{"get-accumulate and flush, 64 B, over `malloc`", "get-accumulate", "malloc", 64, 20_000, false},
		{"post, start, put, complete and wait, 8 B, over `malloc`", "post", "malloc", 8, 20_000, false},
		{"a window's life, with one put", "create", "Alloc_mem", 8, 300, false},
		{"write at the shared file pointer, 64 B", "append", "Alloc_mem", 64, 5000, false},
		{"file write and read, 64 B, independent", "file-alone", "Alloc_mem", 64, 20_000, false},
		{"file write and read, 64 B, collective", "file-together", "Alloc_mem", 64, 20_000, false},
		{"TCP put and flush, 8 B", "put", "Win_allocate", 8, 3000, true},
		{"TCP put and flush, 32 KiB", "put", "Win_allocate", 32 * kib, 2000, true},
		{"TCP get-accumulate and flush, 1 MiB", "get-accumulate", "Win_allocate", mib, 50, true},
		{"TCP window's life, with one put", "create", "Alloc_mem", 8, 300, true},
		{"TCP write at the shared file pointer, 64 B", "append", "Alloc_mem", 64, 2000, true},
		{"TCP file write and read, 64 B, collective", "file-together", "Alloc_mem", 64, 2000, true},
	} {
		if !o.only.MatchString(l.name) {
			continue
		}
		args := []string{l.loop, l.memory, strconv.Itoa(l.size), strconv.Itoa(l.rounds), filepath.Join(o.work, "log")}
		found, err := measureByDistance([]row{newRow(l.name, "µs", len(contenders))}, o.rounds, flagTime, func(i int) ([]float64, error) {
			c, us := contenders[i], 0.0
			if c.name == "MPICH 4" && l.tcp {
				return nil, errSkipped // it can spin for ever in MPI_Finalize
			}
			var out bytes.Buffer
			if _, err := execute(c.launch(2, true, slices.Concat(programs[i], args)...), c.windowEnv(l.tcp), &out); err != nil {
				return nil, err
			}
			_, err := fmt.Fscan(&out, &us)
			return []float64{us}, err
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}
