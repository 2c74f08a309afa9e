package fileio_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/fileio"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// job runs f on n ranks, which pretend to be two to a host, with the name of a file that does not exist.
func job(t *testing.T, n int, f func(world *core.Comm, name string)) {
	j, name := inproc.NewJob(n), filepath.Join(t.TempDir(), "file")
	var ranks sync.WaitGroup
	for rank := range n {
		ranks.Go(func() {
			getenv := func(name string) string { return map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}[name] }
			i := must(core.Init(comm.Config{Getenv: getenv, Client: j.Client(rank), Host: fmt.Sprint(rank / 2)}))
			f(i.World, name)
			check(i.Finalize())
		})
	}
	ranks.Wait()
}

func open(c *core.Comm, name string, hints map[string]string) *core.File {
	lookUp := func(key string) string { return hints[key] }
	return must(c.OpenFile(fileio.Opening{Name: name, Mode: fileio.ReadWrite | fileio.Create, Hints: lookUp}))
}

var byteType = datatype.Scalar(datatype.Byte)

func setView(f *core.File, displacement int, filetype *datatype.Type) {
	must(f.SetView(fileio.View{Displacement: displacement, Etype: byteType, Filetype: filetype}, nil))
}

// trial is one access of all ranks, which each draws alike. A tile of the file is dealt out in runs, some to nobody.
type trial struct {
	lengths, starts      [][]int // of each rank's runs
	period, displacement int
	skips, sizes         []int // of each rank's stretch
	gaps, collective     bool
	background           bool
}

func draw(r *rand.Rand, ranks int) trial {
	x := trial{
		lengths: make([][]int, ranks), starts: make([][]int, ranks), displacement: r.IntN(100),
		gaps: r.IntN(2) == 0, collective: r.IntN(4) > 0, background: r.IntN(3) == 0,
	}
	for longest := 1 << r.IntN(8); x.period < 400; {
		owner, n := r.IntN(ranks+1), 1+r.IntN(longest)
		if owner < ranks {
			x.lengths[owner], x.starts[owner] = append(x.lengths[owner], n), append(x.starts[owner], x.period)
		}
		x.period += n
	}
	x.period *= 1 + 20*r.IntN(2)*r.IntN(2)
	for rank := range ranks {
		tile := 0
		for _, n := range x.lengths[rank] {
			tile += n
		}
		x.skips, x.sizes = append(x.skips, r.IntN(tile+1)), append(x.sizes, r.IntN(4*tile+1)*min(r.IntN(5), 1))
	}
	return x
}

// offsets lists where the bytes of a rank's stretch are in the file.
func (x trial) offsets(rank int) (all []int) {
	for tile := 0; len(all) < x.skips[rank]+x.sizes[rank]; tile++ {
		for i, start := range x.starts[rank] {
			for j := range x.lengths[rank][i] {
				all = append(all, x.displacement+tile*x.period+start+j)
			}
		}
	}
	return all[x.skips[rank]:][:x.sizes[rank]]
}

// run moves data, and returns as much of it as was moved.
func (x trial) run(f *core.File, write bool, data []byte) []byte {
	rank := f.Rank()
	runs := must(datatype.Hindexed(x.lengths[rank], x.starts[rank], byteType))
	setView(f, x.displacement, must(datatype.Resized(runs, 0, x.period)))
	b := datatype.Raw(data)
	if x.gaps {
		everyOther := must(datatype.Resized(byteType, 0, 2))
		b = must(datatype.Items(datatype.Raw(make([]byte, 2*len(data))).Base, len(data), everyOther))
		b.Unpack(data, 0)
	}
	var n int
	a := &fileio.Access{Way: fileio.Way{Write: write, Collective: x.collective}, Offset: x.skips[rank], Buffer: b}
	if x.background {
		n = must(f.Engine().Wait(context.Background(), must(f.Start(a)))).Size
	} else {
		n = must(f.Do(a))
	}
	return b.Clone().Bytes()[:n]
}

func TestAccessesAgreeWithAModel(t *testing.T) {
	for _, ranks := range []int{1, 2, 5} {
		job(t, ranks, func(world *core.Comm, name string) {
			r := rand.New(rand.NewPCG(uint64(ranks), 0))
			for round := range 40 {
				size := 64 << r.IntN(8)
				f := open(world, fmt.Sprint(name, round), map[string]string{
					"cb_buffer_size": fmt.Sprint(size), "cb_nodes": fmt.Sprint(r.IntN(4)),
					"striping_unit":  fmt.Sprint(r.IntN(100)),
					"romio_cb_read":  []string{"enable", ""}[r.IntN(2)],
					"romio_cb_write": []string{"enable", ""}[r.IntN(2)],
				})
				if r.IntN(2) == 0 {
					f.PretendRemote()
				}
				check(f.SetAtomic(r.IntN(5) == 0))
				model := writeAtRandom(r, f, ranks, writeAtRandom(r, f, ranks, nil))
				check(world.Barrier())
				if got := must(os.ReadFile(fmt.Sprint(name, round))); !bytes.Equal(got, model) {
					t.Errorf("%d ranks, round %d: %d bytes are not the model's %d", ranks, round, len(got), len(model))
				}
				x := draw(r, ranks)
				var want []byte
				for _, at := range x.offsets(f.Rank()) {
					if at < len(model) {
						want = append(want, model[at])
					}
				}
				if got := x.run(f, false, make([]byte, x.sizes[f.Rank()])); !bytes.Equal(got, want) {
					t.Errorf("%d ranks, round %d: read %d bytes, want %d others", ranks, round, len(got), len(want))
				}
				check(f.Close())
			}
		})
	}
}

func writeAtRandom(r *rand.Rand, f *core.File, ranks int, model []byte) []byte {
	x := draw(r, ranks)
	var own []byte
	for rank := range ranks {
		for _, at := range x.offsets(rank) {
			model = append(model, make([]byte, max(at+1-len(model), 0))...)
			if model[at] = byte(1 + r.IntN(255)); rank == f.Rank() {
				own = append(own, model[at])
			}
		}
	}
	x.run(f, true, slices.Clone(own))
	return model
}
