package bench

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestWrongCalls(t *testing.T) {
	for _, call := range []string{"latnecy", "bw --jsno", "bw 8", "bw --min-size 9 --max-size 8", "latency"} {
		args := strings.Fields(call)
		if err := Run(args[0], args[1:], io.Discard); !errors.Is(err, ErrUsage) {
			t.Errorf("%s: got %v, want a usage error", call, err)
		}
	}
}

func TestReports(t *testing.T) {
	for _, b := range benchmarks {
		var table, text strings.Builder
		mpitest.Run(t, 2, func(t testing.TB, c *mpi.Comm) {
			o := options{max: 16 << 10, iterations: 2}
			err := b.run(c, o, &table)
			o.json = true
			if err := errors.Join(err, b.run(c, o, &text)); err != nil {
				t.Fatal(err)
			}
		})
		var r report
		rows := min(map[int]int{0: 16, 1: 15, 8: 12}[b.least], 1+b.most-b.least)
		if err := json.Unmarshal([]byte(text.String()), &r); err != nil || len(r.Rows) != rows {
			t.Errorf("%s: %v in %s", b.name, err, &text)
		}
		if strings.Count(table.String(), "\n") != 2+rows {
			t.Errorf("%s printed:\n%s", b.name, &table)
		}
	}
}
