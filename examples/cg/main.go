// Cg solves a tridiagonal system by conjugate gradients, and compares the result
// with the solution that the system was made from.
//
//	muster run -n 4 ./examples/cg
package main

import (
	"fmt"
	"math"

	"github.com/muster-mpi/muster/mpi"
)

const (
	unknowns = 100_000
	diagonal = 2.01 // beside -1 and -1
)

// solver keeps the first error, so that the method reads as it does in a textbook.
type solver struct {
	line *mpi.Cart
	err  error
}

// multiply sets y to Ax. The points beyond a rank's ends are its neighbours', or 0.
func (s *solver) multiply(y, x []float64) {
	last, beyond := len(x)-1, []float64{0, 0}
	if s.err == nil {
		s.err = mpi.NeighborAlltoall(s.line, beyond, []float64{x[0], x[last]})
	}
	y[0], y[last] = diagonal*x[0]-beyond[0]-x[1], diagonal*x[last]-x[last-1]-beyond[1]
	for i := 1; i < last; i++ {
		y[i] = diagonal*x[i] - x[i-1] - x[i+1]
	}
}

func (s *solver) dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	if s.err == nil {
		sum, s.err = mpi.AllreduceValue(s.line.Comm, sum, mpi.Sum)
	}
	return sum
}

func (s *solver) solve(b []float64) (x []float64, steps int) {
	x, q := make([]float64, len(b)), make([]float64, len(b))
	r, p := append([]float64(nil), b...), append([]float64(nil), b...)
	for rr := s.dot(r, r); rr > 1e-20 && s.err == nil; steps++ {
		s.multiply(q, p)
		alpha := rr / s.dot(p, q)
		for i := range x {
			x[i] += alpha * p[i]
			r[i] -= alpha * q[i]
		}
		previous := rr
		rr = s.dot(r, r)
		for i := range p {
			p[i] = r[i] + rr/previous*p[i]
		}
	}
	return x, steps
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		line, err := world.Cart([]int{world.Size()}, nil)
		if err != nil {
			return err
		}
		s := &solver{line: line}
		first, end := unknowns*world.Rank()/world.Size(), unknowns*(world.Rank()+1)/world.Size()
		want, b := make([]float64, end-first), make([]float64, end-first)
		for i := range want {
			want[i] = math.Sin(float64((first + i) * (first + i) % 1009))
		}
		s.multiply(b, want)
		x, steps := s.solve(b)
		for i := range x {
			x[i] -= want[i]
		}
		switch off := math.Sqrt(s.dot(x, x)); {
		case s.err != nil:
			return s.err
		case !(off < 1e-7):
			return fmt.Errorf("the solution is off by %g", off)
		case world.Rank() == 0:
			_, err = fmt.Printf("cg: %d unknowns in %d steps: ok\n", unknowns, steps)
		}
		return err
	})
}
