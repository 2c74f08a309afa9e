package bench

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/mpi"
)

// report is what --json prints, in the same shape for every benchmark.
type report struct {
	Benchmark string     `json:"benchmark"`
	Unit      string     `json:"unit"`
	Ranks     []location `json:"ranks"`
	Rows      []row      `json:"rows"`
}

type row struct {
	Size  int     `json:"size"`
	Pair  []int   `json:"pair,omitempty"` // two ranks, the lower first, unless all took part
	Value float64 `json:"value"`
}

// location is where a rank runs. It comes from the kernel, and so is true under any launcher.
type location struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	CPUs string `json:"cpus"`
}

// locate tells every rank where all of them run.
func locate(world *mpi.Comm) ([]location, error) {
	host, hostErr := os.Hostname()
	cpus, cpusErr := proc.Affinity(0)
	if err := cmp.Or(hostErr, cpusErr); err != nil {
		return nil, fmt.Errorf("cannot tell where rank %d runs: %w", world.Rank(), err)
	}
	texts, err := allgatherText(world, cpus.String()+" "+host)
	if err != nil {
		return nil, err
	}
	all := make([]location, len(texts))
	for rank, text := range texts {
		cpus, host, _ := strings.Cut(text, " ")
		all[rank] = location{rank, host, cpus}
	}
	return all, nil
}

// allgatherText returns each rank's text, which must not end in a NUL.
func allgatherText(c *mpi.Comm, own string) ([]string, error) {
	longest, err := mpi.AllreduceValue(c, len(own), mpi.Max)
	if err != nil {
		return nil, err
	}
	padded, all := make([]byte, longest), make([]byte, longest*c.Size())
	copy(padded, own)
	if err := mpi.Allgather(c, all, padded); err != nil {
		return nil, err
	}
	texts := make([]string, c.Size())
	for rank := range texts {
		texts[rank] = strings.TrimRight(string(all[rank*longest:][:longest]), "\x00")
	}
	return texts, nil
}
