// Heat solves the heat equation on a square plate whose edges are held at zero.
//
//	muster run -n 4 ./examples/heat
//
// The ranks form a grid. Each owns a tile, and swaps its outermost points with its
// neighbours at every step. The plate starts as one sine wave, which the scheme shrinks by a
// known factor a step, so the result can be checked at every point.
//
// A run can leave a checkpoint, from which one on any number of ranks goes on:
//
//	muster run -n 4 ./examples/heat -steps 200 -checkpoint plate
//	muster run -n 3 ./examples/heat -steps 500 -restart plate
package main

import (
	"flag"
	"fmt"
	"math"

	"github.com/muster-mpi/muster/mpi"
)

// rate is the diffusivity times the time step over the square of the spacing.
// The scheme is stable up to 0.25.
const rate = 0.2

func main() {
	n := flag.Int("size", 256, "points along each side of the plate")
	steps := flag.Int("steps", 500, "time steps")
	checkpoint := flag.String("checkpoint", "", "write the plate to this `file` in the end")
	restart := flag.String("restart", "", "go on from the checkpoint in this `file`, whose steps count among -steps")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if *n < world.Size() || *steps < 0 {
			return fmt.Errorf("-size must be at least the number of ranks, %d, and -steps at least 0", world.Size())
		}
		r, err := solve(world, problem{*n, *steps, *checkpoint, *restart})
		if err == nil && world.Rank() == 0 {
			_, err = fmt.Printf("heat: %dx%[1]d points, %d steps, peak %.9f, checksum %016x: ok\n",
				*n, *steps, r.peak, r.checksum)
		}
		return err
	})
}

// tile is a rank's part of the plate, framed by its neighbours' points and the cold edge.
type tile struct {
	grid                  *mpi.Cart
	n                     int
	top, left, rows, cols int
	now, next             []float64
}

func newTile(world *mpi.Comm, n int) (*tile, error) {
	dims := []int{0, 0}
	if err := mpi.Dims(world.Size(), dims); err != nil {
		return nil, err
	}
	grid, err := world.Cart(dims, nil)
	if err != nil {
		return nil, err
	}
	at, err := grid.Coords(grid.Rank())
	if err != nil {
		return nil, err
	}
	t := &tile{grid: grid, n: n, top: n * at[0] / dims[0], left: n * at[1] / dims[1]}
	t.rows, t.cols = n*(at[0]+1)/dims[0]-t.top, n*(at[1]+1)/dims[1]-t.left
	t.now, t.next = make([]float64, (t.rows+2)*(t.cols+2)), make([]float64, (t.rows+2)*(t.cols+2))
	for i := 1; i <= t.rows; i++ {
		for j := 1; j <= t.cols; j++ {
			t.row(t.now, i)[j] = t.initial(i, j)
		}
	}
	return t, nil
}

func (t *tile) row(points []float64, i int) []float64 { return points[i*(t.cols+2):][:t.cols+2] }

func (t *tile) column(j int) mpi.Strided[float64] {
	return mpi.Strided[float64]{Data: t.now[t.cols+2+j:], Count: t.rows, Block: 1, Stride: t.cols + 2}
}

func (t *tile) initial(i, j int) float64 {
	angle := math.Pi / float64(t.n+1)
	return math.Sin(angle*float64(t.top+i)) * math.Sin(angle*float64(t.left+j))
}

// update computes the points of row i from column first to last.
func (t *tile) update(i, first, last int) {
	above, here, below, out := t.row(t.now, i-1), t.row(t.now, i), t.row(t.now, i+1), t.row(t.next, i)
	for j := first; j <= last; j++ {
		out[j] = here[j] + rate*(above[j]+below[j]+here[j-1]+here[j+1]-4*here[j])
	}
}

// step advances the tile, computing its inner points while the outer ones travel.
func (t *tile) step() error {
	c := t.grid.Comm
	up, down, err := t.grid.Shift(0, 1)
	if err != nil {
		return err
	}
	left, right, err := t.grid.Shift(1, 1)
	if err != nil {
		return err
	}
	halo := []mpi.Request{
		mpi.Irecv(c, t.row(t.now, 0)[1:], up, 0), mpi.Irecv(c, t.row(t.now, t.rows+1)[1:], down, 0),
		mpi.Isend(c, t.row(t.now, 1)[1:t.cols+1], up, 0), mpi.Isend(c, t.row(t.now, t.rows)[1:t.cols+1], down, 0),
		mpi.IrecvStrided(c, t.column(0), left, 0), mpi.IrecvStrided(c, t.column(t.cols+1), right, 0),
		mpi.IsendStrided(c, t.column(1), left, 0), mpi.IsendStrided(c, t.column(t.cols), right, 0),
	}
	for i := 2; i < t.rows; i++ {
		t.update(i, 2, t.cols-1)
	}
	if err := mpi.WaitAll(halo); err != nil {
		return err
	}
	t.update(1, 1, t.cols)
	t.update(t.rows, 1, t.cols)
	for i := 2; i < t.rows; i++ {
		t.update(i, 1, 1)
		t.update(i, t.cols, t.cols)
	}
	t.now, t.next = t.next, t.now
	return nil
}

// result is made of maxima and an integer sum. Unlike a sum of floats, those do not
// depend on how the plate was divided.
type result struct {
	peak     float64
	checksum uint64
}

// problem is what the flags ask for.
type problem struct {
	n, steps            int
	checkpoint, restart string
}

// run takes the tile from the start or a checkpoint to the last step.
func (t *tile) run(p problem) (err error) {
	taken := 0
	if p.restart != "" {
		if taken, err = t.load(p.restart); err != nil {
			return err
		} else if taken > p.steps {
			return fmt.Errorf("%s already has %d steps, which is more than -steps", p.restart, taken)
		}
	}
	for range p.steps - taken {
		if err := t.step(); err != nil {
			return err
		}
	}
	if p.checkpoint != "" {
		return t.save(p.checkpoint, p.steps)
	}
	return nil
}

func solve(c *mpi.Comm, p problem) (result, error) {
	own, err := newTile(c, p.n)
	if err == nil {
		err = own.run(p)
	}
	if err != nil {
		return result{}, err
	}

	decay := math.Pow(1-4*rate*(1-math.Cos(math.Pi/float64(p.n+1))), float64(p.steps))
	var peak, deviation float64
	checksum := []uint64{0}
	for i := 1; i <= own.rows; i++ {
		for j := 1; j <= own.cols; j++ {
			t := own.row(own.now, i)[j]
			peak, deviation = max(peak, t), max(deviation, math.Abs(t-decay*own.initial(i, j)))
			checksum[0] += math.Float64bits(t)
		}
	}
	maxima := []float64{peak, deviation}
	if err := mpi.Allreduce(c, maxima, maxima, mpi.Max); err != nil {
		return result{}, err
	}
	if err := mpi.Allreduce(c, checksum, checksum, mpi.Sum); err != nil {
		return result{}, err
	}
	if deviation = maxima[1]; deviation > 1e-9 || math.IsNaN(deviation) {
		return result{}, fmt.Errorf("the result is off the exact solution by %g", deviation)
	}
	return result{maxima[0], checksum[0]}, own.grid.Close()
}
