package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/muster-mpi/muster/mpi"
)

// pairs times each pair of ranks in turn, while the others sleep, and prints a matrix.
func pairs(c *mpi.Comm, o options, out io.Writer) error {
	n := c.Size()
	times := make([]float64, n*n)
	for a := range n {
		for b := a + 1; b < n; b++ {
			pair, err := c.Create([]int{a, b}, 0)
			if pair != nil {
				times[a*n+b], err = latency(trial{pair, 8, cmp.Or(o.iterations, 2000)})
				times[b*n+a], err = times[a*n+b], cmp.Or(err, pair.Close())
			}
			if err = cmp.Or(err, c.Barrier()); err != nil {
				return err
			}
		}
	}
	var own [1][32]byte
	places := make([][32]byte, n)
	copy(own[0][:], cmp.Or(os.Getenv("MUSTER_CPUS"), "any"))
	if err := cmp.Or(mpi.Allreduce(c, times, times, mpi.Max), mpi.Allgather(c, places, own[:])); err != nil || c.Rank() != 0 {
		return err
	}
	report := struct {
		Benchmark string      `json:"benchmark"`
		Unit      string      `json:"unit"`
		CPUs      []string    `json:"cpus"`
		Matrix    [][]float64 `json:"matrix"`
	}{Benchmark: "pairs", Unit: "us"}
	table := fmt.Sprintf("# muster MPI Latency Between Pairs of Ranks (us, 8 bytes)\n%-6s%-12s", "# Rank", " CPUs")
	for rank := range n {
		table += fmt.Sprintf("%7d", rank)
	}
	for rank := range n {
		cpus, row := strings.TrimRight(string(places[rank][:]), "\x00"), times[rank*n:][:n]
		report.CPUs, report.Matrix = append(report.CPUs, cpus), append(report.Matrix, row)
		table += fmt.Sprintf("\n%-7d%-11s", rank, cpus)
		for peer, us := range row {
			table += map[bool]string{true: "      -", false: fmt.Sprintf("%7.2f", us)}[peer == rank]
		}
	}
	if o.json {
		return json.NewEncoder(out).Encode(report)
	}
	_, err := fmt.Fprintln(out, table)
	return err
}
