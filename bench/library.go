package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	_ "embed"

	"github.com/muster-mpi/muster/internal/plan/render"
)

//go:embed twin/twin.c
var twinSource []byte

const kib, mib = 1 << 10, 1 << 20

// loop is one benchmark of `muster bench` and its C twin.
type loop struct {
	name, benchmark string
	size            int
	ranks           int // 0 for two, each bound to a core
	iterations      int // 0 for the usual
	tcp, fabric     bool
	onlyC           bool
}

// compile builds a C program for each contender that has a compiler.
func compile(o options, contenders []contender, name string, text []byte) ([][]string, error) {
	source := filepath.Join(o.work, name+".c")
	if err := os.WriteFile(source, text, 0o600); err != nil {
		return nil, err
	}
	all := make([][]string, len(contenders))
	for i, c := range contenders {
		if c.compiler == nil {
			continue
		}
		all[i] = []string{filepath.Join(o.work, name+strconv.Itoa(i))}
		command := slices.Concat(c.compiler, []string{"-O2", "-pthread", "-o", all[i][0], source})
		if _, err := execute(command, nil, io.Discard); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// programs returns each contender's benchmark program.
func programs(o options, contenders []contender) ([][]string, error) {
	all, err := compile(o, contenders, "twin", twinSource)
	for i := range all {
		if all[i] == nil {
			all[i] = []string{contenders[i].launcher[0], "bench"}
		}
	}
	return all, err
}

// env keeps each contender on shared memory, or on TCP over loopback, and spares it the search for fabrics.
func (c contender) env(tcp bool) []string {
	switch {
	case c.family == hydra && tcp:
		return []string{"MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"}
	case tcp:
		return []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=lo"}
	case c.family == openMPI:
		return []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_osc=sm", "OMPI_MCA_btl=self,vader"}
	}
	return nil
}

// run returns the microseconds of one operation, for each size from l.size to most.
func (l loop) run(c contender, program []string, most int) (times []float64, err error) {
	args := slices.Concat(program, []string{l.benchmark, "--json", "--min-size", strconv.Itoa(l.size), "--max-size", strconv.Itoa(most),
		"--iterations", strconv.Itoa(l.iterations)})
	return l.figures(c, c.launch(max(l.ranks, 2), l.ranks == 0, args...))
}

// figures runs a command that prints the twin's rows.
func (l loop) figures(c contender, command []string) (times []float64, err error) {
	env := c.env(l.tcp)
	if l.fabric {
		env = fabricEnv()
	}
	var out bytes.Buffer
	if _, err := execute(command, env, &out); err != nil {
		return nil, err
	}
	var report struct{ Rows []struct{ Value float64 } }
	if err := json.NewDecoder(&out).Decode(&report); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", l.name, c.name, err)
	}
	if len(report.Rows) == 0 {
		return nil, fmt.Errorf("%s: %s printed no figure", l.name, c.name)
	}
	for _, r := range report.Rows {
		if l.benchmark == "rate" {
			r.Value = 1e6 / r.Value
		}
		times = append(times, r.Value)
	}
	return times, nil
}

// librarySuite times the headline operations.
func librarySuite(o options, contenders []contender) (rows []row, err error) {
	all, err := programs(o, contenders)
	if err != nil {
		return nil, err
	}
	for _, l := range []loop{
		{name: "latency, 8 B", benchmark: "latency", size: 8, iterations: 200_000},
		{name: "latency, 4 KiB", benchmark: "latency", size: 4 * kib},
		{name: "latency, 16 KiB", benchmark: "latency", size: 16 * kib},
		{name: "latency, 1 MiB", benchmark: "latency", size: mib},
		{name: "stream, 8 B", benchmark: "rate", size: 8, iterations: 500_000},
		{name: "stream, 1 MiB", benchmark: "rate", size: mib, iterations: 600},
		{name: "halo exchange of `heat`, 2 KiB", benchmark: "halo", size: 2 * kib},
		{name: "halo exchange, 8 B", benchmark: "halo", size: 8, iterations: 200_000},
		{name: "halo exchange, 128 KiB", benchmark: "halo", size: 128 * kib},
		{name: "halo exchange by persistent requests, 8 B", benchmark: "halo-persistent", size: 8, iterations: 200_000, onlyC: true},
		{name: "halo exchange with Waitany, 8 B", benchmark: "halo-waitany", size: 8, iterations: 200_000, onlyC: true},
		{name: "synchronous send, 8 B", benchmark: "synchronous", size: 8, iterations: 100_000, onlyC: true},
		{name: "Iprobe that finds nothing", benchmark: "iprobe", size: 8, iterations: 200_000, onlyC: true},
		{name: "column of 4,096 doubles, stride 16", benchmark: "column", size: 32 * kib},
		{name: "barrier", benchmark: "barrier", iterations: 200_000},
		{name: "allreduce, 8 B", benchmark: "allreduce", size: 8, iterations: 200_000},
		{name: "allreduce, 32 KiB", benchmark: "allreduce", size: 32 * kib},
		{name: "allreduce, 1 MiB", benchmark: "allreduce", size: mib},
		{name: "allreduce, 16 MiB", benchmark: "allreduce", size: 16 * mib, iterations: 30},
		{name: "iallreduce and wait, 8 B", benchmark: "iallreduce", size: 8, iterations: 200_000},
		{name: "back-to-back bcast, 8 B", benchmark: "bcast-stream", size: 8, iterations: 500_000},
		{name: "bcast, 1 MiB", benchmark: "bcast", size: mib},
		{name: "back-to-back gather, 8 B", benchmark: "gather", size: 8, iterations: 200_000},
		{name: "back-to-back ireduce and wait, 8 B", benchmark: "ireduce", size: 8, iterations: 200_000},
		{name: "back-to-back scan by sum, 8 B", benchmark: "prefix-sum", size: 8, iterations: 100_000, onlyC: true},
		{name: "back-to-back scan by bitwise or, 8 B", benchmark: "scan", size: 8, iterations: 100_000, onlyC: true},
		{name: "alltoallv, 8 B", benchmark: "alltoallv", size: 8, iterations: 200_000},
		{name: "alltoall, 64 KiB", benchmark: "alltoall", size: 64 * kib},
		{name: "put and fence, 8 B", benchmark: "put", size: 8, iterations: 100_000},
		{name: "get and fence, 8 B", benchmark: "get", size: 8, iterations: 100_000},
		{name: "accumulate and fence, 8 B", benchmark: "accumulate", size: 8, iterations: 100_000},
		{name: "fetch-op and flush", benchmark: "fetch-op", size: 8, iterations: 500_000},
		{name: "TCP latency, 8 B", benchmark: "latency", size: 8, iterations: 5000, tcp: true},
		{name: "TCP stream, 1 MiB", benchmark: "rate", size: mib, tcp: true},
		{name: "TCP column of 4,096 doubles", benchmark: "column", size: 32 * kib, iterations: 2000, tcp: true},
		{name: "TCP iallreduce and wait, 8 B", benchmark: "iallreduce", size: 8, iterations: 5000, tcp: true},
		{name: "TCP back-to-back bcast, 8 B", benchmark: "bcast-stream", size: 8, iterations: 20_000, tcp: true},
		{name: "TCP gather, 1 MiB", benchmark: "gather", size: mib, iterations: 300, tcp: true},
		{name: "TCP alltoallw, 32 B", benchmark: "alltoallw", size: 32, iterations: 5000, tcp: true, onlyC: true},
		{name: "TCP reduce-scatter, 1 MiB", benchmark: "reduce-scatter", size: mib, iterations: 300, tcp: true, onlyC: true},
		{name: "TCP iallgather and wait, 1 MiB", benchmark: "iallgather", size: mib, iterations: 300, tcp: true, onlyC: true},
		{name: "allreduce, 8 B, 8 ranks on 2 CPUs", benchmark: "allreduce", size: 8, ranks: 8, iterations: 2000},
		{name: "alltoall, 512 B, 8 ranks on 2 CPUs", benchmark: "alltoall", size: 512, ranks: 8, iterations: 2000},
		{name: "halo exchange, 2 KiB, 8 ranks on 2 CPUs", benchmark: "halo", size: 2 * kib, ranks: 8, iterations: 2000},
		{name: "halo exchange, 64 KiB, 8 ranks on 2 CPUs", benchmark: "halo", size: 64 * kib, ranks: 8, iterations: 1000},
		{name: "allreduce, 8 B, 48 ranks on 2 CPUs", benchmark: "allreduce", size: 8, ranks: 48, iterations: 500},
		{name: "reduce, 4 KiB, 48 ranks on 2 CPUs", benchmark: "reduce", size: 4 * kib, ranks: 48, iterations: 500},
		{name: "bcast from each rank in turn, 8 B, 48 ranks on 2 CPUs", benchmark: "bcast", size: 8, ranks: 48, iterations: 2000},
		{name: "alltoall, 512 B, 48 ranks on 2 CPUs", benchmark: "alltoall", size: 512, ranks: 48, iterations: 200},
		{name: "halo exchange, 2 KiB, 48 ranks on 2 CPUs", benchmark: "halo", size: 2 * kib, ranks: 48, iterations: 500},
	} {
		if !o.only.MatchString(l.name) {
			continue
		}
		found, err := measureByDistance([]row{newRow(l.name, "µs", len(contenders))}, o.rounds, flagTime, func(i int) ([]float64, error) {
			l := l
			switch c := contenders[i]; {
			case l.onlyC && c.compiler == nil:
				return nil, errSkipped
			case c.name == "MPICH 4" && l.tcp:
				return nil, errSkipped // it can spin for ever in MPI_Finalize
			case c.family == hydra && l.ranks > 8:
				return nil, errSkipped // MPICH never yields, and would take minutes to start
			case c.family == hydra && l.ranks > 2:
				l.iterations /= 100 // and takes milliseconds for each
			}
			return l.run(contenders[i], all[i], l.size)
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	if name := "launch, init, barrier, finalize"; o.only.MatchString(name) {
		r, err := measure(newRow(name, "ms", len(contenders)), 2*o.rounds, func(i int) (float64, error) {
			took, err := execute(contenders[i].launch(2, true, append(all[i], "barrier", "--iterations", "1")...), contenders[i].env(false), io.Discard)
			return milliseconds(took), err
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	threads, err := threadRows(o, contenders)
	if err != nil {
		return nil, err
	}
	start, err := startRows(o, contenders)
	return slices.Concat(rows, threads, start), err
}

// sizesSuite times a message of every size from 0 B to 64 MiB, and draws the chart.
func sizesSuite(o options, contenders []contender) (rows []row, err error) {
	all, err := programs(o, contenders)
	if err != nil {
		return nil, err
	}
	const most = 64 * mib
	for size := 0; size <= most; size = max(1, 2*size) {
		rows = append(rows, newRow("latency, "+render.Bytes(uint64(size)), "µs", len(contenders)))
	}
	sizes := len(rows)
	rows, err = measureByDistance(rows, o.rounds, flagTime, func(i int) ([]float64, error) {
		return loop{name: "sizes", benchmark: "latency"}.run(contenders[i], all[i], most)
	})
	if err != nil {
		return nil, err
	}
	if o.chart != "" {
		err = os.WriteFile(o.chart, chart(contenders, rows[1:sizes]), 0o644)
	}
	return rows, err
}
