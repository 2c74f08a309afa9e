// Heat solves the heat equation on a square plate whose edges are held at zero.
//
//	muster run -n 4 ./examples/heat
//
// Each rank owns a band of rows, and swaps its outermost rows with its neighbours
// at every step. The plate starts as one sine wave, which the scheme shrinks by a
// known factor a step, so the result can be checked at every point.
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
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if *n < world.Size() || *steps < 0 {
			return fmt.Errorf("-size must be at least the number of ranks, %d, and -steps at least 0", world.Size())
		}
		r, err := solve(world, *n, *steps)
		if err == nil && world.Rank() == 0 {
			_, err = fmt.Printf("heat: %dx%[1]d points, %d steps, peak %.9f, checksum %016x: ok\n", *n, *steps, r.peak, r.checksum)
		}
		return err
	})
}

// band is a rank's rows of the plate, framed by its neighbours' rows and the cold edge.
type band struct {
	first, rows, n int
	now, next      []float64
}

func newBand(c *mpi.Comm, n int) *band {
	b := &band{first: n * c.Rank() / c.Size(), n: n}
	b.rows = n*(c.Rank()+1)/c.Size() - b.first
	b.now = make([]float64, (b.rows+2)*(n+2))
	b.next = make([]float64, len(b.now))
	for i := 1; i <= b.rows; i++ {
		for j := 1; j <= n; j++ {
			b.row(b.now, i)[j] = b.initial(i, j)
		}
	}
	return b
}

func (b *band) row(grid []float64, i int) []float64 { return grid[i*(b.n+2):][:b.n+2] }

func (b *band) initial(i, j int) float64 {
	angle := math.Pi / float64(b.n+1)
	return math.Sin(angle*float64(b.first+i)) * math.Sin(angle*float64(j))
}

func (b *band) update(i int) {
	above, here, below, out := b.row(b.now, i-1), b.row(b.now, i), b.row(b.now, i+1), b.row(b.next, i)
	for j := 1; j <= b.n; j++ {
		out[j] = here[j] + rate*(above[j]+below[j]+here[j-1]+here[j+1]-4*here[j])
	}
}

// step advances the band, computing its inner rows while the outer ones travel.
func (b *band) step(c *mpi.Comm) error {
	up, down := c.Rank()-1, c.Rank()+1
	if up < 0 {
		up = mpi.ProcNull
	}
	if down == c.Size() {
		down = mpi.ProcNull
	}
	halo := []mpi.Request{
		mpi.Irecv(c, b.row(b.now, 0), up, 0),
		mpi.Irecv(c, b.row(b.now, b.rows+1), down, 0),
		mpi.Isend(c, b.row(b.now, 1), up, 0),
		mpi.Isend(c, b.row(b.now, b.rows), down, 0),
	}
	for i := 2; i < b.rows; i++ {
		b.update(i)
	}
	if err := mpi.WaitAll(halo); err != nil {
		return err
	}
	b.update(1)
	b.update(b.rows)
	b.now, b.next = b.next, b.now
	return nil
}

// result is made of maxima and an integer sum. Unlike a sum of floats, those do not
// depend on how the plate was divided.
type result struct {
	peak     float64
	checksum uint64
}

func solve(c *mpi.Comm, n, steps int) (result, error) {
	b := newBand(c, n)
	for range steps {
		if err := b.step(c); err != nil {
			return result{}, err
		}
	}

	decay := math.Pow(1-4*rate*(1-math.Cos(math.Pi/float64(n+1))), float64(steps))
	var peak, deviation float64
	checksum := []uint64{0}
	for i := 1; i <= b.rows; i++ {
		for j := 1; j <= n; j++ {
			t := b.row(b.now, i)[j]
			peak, deviation = max(peak, t), max(deviation, math.Abs(t-decay*b.initial(i, j)))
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
	return result{maxima[0], checksum[0]}, nil
}
