package bench

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestWrongCalls(t *testing.T) {
	for line, want := range map[string]string{
		"latnecy":                              "no benchmark",
		"bw --jsno":                            "the flags are",
		"bw 8":                                 "unexpected argument",
		"bw --min-size 9 --max-size 8":         "must be in order",
		"allreduce --min-size 9 --max-size 15": "its sizes are 8, 16, 24",
		"pairs --min-size 1024":                "only a size of 8 bytes",
		"latency":                              "needs 2 ranks, not 1",
		"pairs":                                "needs at least 2 ranks, not 1",
	} {
		args := strings.Fields(line)
		if err := Run(args[0], args[1:], io.Discard); !errors.Is(err, ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a usage error with %q", line, err, want)
		}
	}
}

// output returns what rank 0 of a job prints.
func output(t *testing.T, ranks int, name, flags string) string {
	c, err := parse(name, strings.Fields("--iterations 2 "+flags), ranks)
	if err != nil {
		t.Fatal(err)
	}
	outs := make([]strings.Builder, ranks)
	mpitest.Run(t, ranks, func(t testing.TB, world *mpi.Comm) {
		if err := c.run(world, &outs[world.Rank()]); err != nil {
			t.Fatal(err)
		}
	})
	return outs[0].String()
}

func decode(t *testing.T, text string) (r report) {
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return r
}

func TestReports(t *testing.T) {
	cpus, err := proc.Affinity(0)
	if err != nil {
		t.Fatal(err)
	}
	host, _ := os.Hostname()
	ranks := []location{{0, host, cpus.String()}, {1, host, cpus.String()}}
	for _, b := range benchmarks() {
		const sizes = "--min-size 0 --max-size 16384"
		rows := min(map[int]int{0: 16, 1: 15, 8: 12}[b.sizes.least], 1+b.sizes.most-b.sizes.least)
		if r := decode(t, output(t, 2, b.name, sizes+" --json")); r.Benchmark != b.name || len(r.Rows) != rows || !slices.Equal(r.Ranks, ranks) {
			t.Errorf("%s: got %+v", b.name, r)
		}
		if b.eachPair {
			rows = len(ranks)
		}
		if table := output(t, 2, b.name, sizes); strings.Count(table, "\n") != 2+rows {
			t.Errorf("%s printed:\n%s", b.name, table)
		}
	}
}

func TestARowNamesTheSizeThatWasMeasured(t *testing.T) {
	if r := decode(t, output(t, 1, "allreduce", "--json --min-size 12 --max-size 31")); len(r.Rows) != 1 || r.Rows[0].Size != 16 {
		t.Errorf("got %+v, want one row of two floats", r.Rows)
	}
}

func TestMatrix(t *testing.T) {
	ranks := []location{{0, "a", "0,2,4,6,8,10,12,14,16,18,20,22,24,26"}, {1, "a", "1"}, {2, "node2", "0-3"}}
	rows := []row{{8, []int{0, 1}, 0.25}, {8, []int{0, 2}, 12345.678}, {8, []int{1, 2}, 20}}
	want := `
# Rank  Host   CPUs                                          0        1        2
0       a      0,2,4,6,8,10,12,14,16,18,20,22,24,26          -     0.25 12345.68
1       a      1                                          0.25        -    20.00
2       node2  0-3                                    12345.68    20.00        -
`
	if got := "\n" + matrix(ranks, rows); got != want {
		t.Errorf("got%swant%s", got, want)
	}
}
