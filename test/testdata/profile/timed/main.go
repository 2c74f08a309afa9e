// Command timed is the twin of timed.c.
package main

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	mpi.Main(func(c *mpi.Comm) error { // @main
		next, prior := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
		switch os.Args[1] {
		case "count":
			count(c, next, prior)
		case "threads":
			threads(c, next, prior)
		case "indirect":
			indirect(c)
		case "abort":
			check(c.Barrier()) // @before
			if c.Rank() != 1 {
				must(mpi.Recv(c, []int32{0}, 1, 0)) // @stuck
			}
			time.Sleep(time.Second)
			c.Abort(7)
		case "ring", "allreduce":
			steps(c, os.Args[1], must(strconv.Atoi(os.Args[2])), next, prior)
		default:
			return errors.New("no such mode")
		}
		return nil
	})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func steps(c *mpi.Comm, how string, late, next, prior int) {
	nap := 10 * time.Millisecond
	if c.Rank() == late {
		nap *= 16
	} else if late < 0 {
		nap *= 10
	}
	for range 10 {
		if time.Sleep(nap); how == "ring" {
			must(mpi.Sendrecv(c, []float64{0}, prior, 0, []float64{0}, next, 0)) // @ring
		} else {
			must(mpi.AllreduceValue(c, 0.0, mpi.Sum)) // @allreduce
		}
	}
}

func count(c *mpi.Comm, next, prior int) {
	out, in, n := make([]int32, 30000), make([]int32, 30000), c.Rank()+1
	reversed := must(c.Split(0, -c.Rank()))
	win := must(mpi.NewWin[int32](reversed, 100))
	check(win.Fence())
	for range 200 {
		check(mpi.Send(c, out[:2], next, 0))         // @short
		must(mpi.Recv(c, in[:100], prior, 0))        // @room
		check(mpi.Send(c, out[:2], mpi.ProcNull, 0)) // @nobody
		requests := []mpi.Request{
			mpi.Irecv(reversed, in, 2-next, 1),   // @irecv
			mpi.Isend(reversed, out, 2-prior, 1), // @long
		}
		check(mpi.WaitAll(requests)) // @waitall
		check(mpi.SendStrided(c, mpi.Strided[int32]{Data: out, Count: 5, Block: 1, Stride: 2}, next, 2))
		must(mpi.Recv(c, in[:5], prior, 2))
		check(mpi.Bcast(c, in[:3], 1))                                             // @bcast
		check(mpi.Alltoallv(c, in[:3*n], []int{n, n, n}, out[:6], []int{1, 2, 3})) // @alltoallv
		check(mpi.Gather(c, in[:21], out[:7], 1))                                  // @gather
		check(win.Put(out[:10], 2-next, 0))                                        // @put
		check(win.Get(in[:20], 2-next, 50))                                        // @get
		check(win.Fence())                                                         // @fence
	}
	check(win.Close())
}

func threads(c *mpi.Comm, next, prior int) {
	if c.Rank() == 0 {
		time.Sleep(300 * time.Millisecond)
	}
	var all sync.WaitGroup
	for tag := range 4 {
		all.Go(func() {
			for range 500 {
				must(mpi.Sendrecv(c, []int32{0}, prior, tag, []int32{0}, next, tag)) // @threads
			}
		})
	}
	all.Wait()
}

// inlined is small enough to be.
func inlined(c *mpi.Comm) error { return c.Barrier() } // @inlined

// indirect calls the library in the ways that put frames of the compiler's own between the two, or none.
func indirect(c *mpi.Comm) {
	check(inlined(c))
	check(inlined(c))
	for _, f := range []func() error{c.Barrier, c.Barrier} {
		check(f()) // @value
	}
	for _, f := range []func(*mpi.Comm, []int32, int) error{mpi.Bcast[int32], mpi.Bcast[int32]} {
		check(f(c, []int32{0}, 0)) // @generic
	}
	for _, b := range []interface{ Barrier() error }{c, must(c.Cart([]int{c.Size()}, nil))} {
		check(b.Barrier()) // @embedded
	}
	for range 2 {
		must(c.Ibarrier().Wait()) // @wait
	}
}
