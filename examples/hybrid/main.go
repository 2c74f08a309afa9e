// Hybrid counts primes with ranks and goroutines together. Each rank runs a
// goroutine for each CPU that it is bound to, and each sends its own count to rank 0.
//
//	GOMAXPROCS=4 muster run -n 2 ./examples/hybrid
package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/muster-mpi/muster/mpi"
)

const (
	limit  = 1_000_000
	primes = 78_498 // below the limit
)

func isPrime(n int) bool {
	for d := 2; d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n > 1
}

func countPrimes(from, to int) (count int) {
	for n := from; n < to; n++ {
		if isPrime(n) {
			count++
		}
	}
	return count
}

func run(world *mpi.Comm) error {
	// Ranks may differ in width, so each learns how many workers come before its own.
	own, before := []int{runtime.GOMAXPROCS(0)}, []int{0}
	if err := mpi.Scan(world, before, own, mpi.Sum); err != nil {
		return err
	}
	workers, err := mpi.AllreduceValue(world, own[0], mpi.Sum)
	if err != nil {
		return err
	}
	errs := make([]error, own[0])
	var all sync.WaitGroup
	for i := range own[0] {
		w := before[0] - own[0] + i
		all.Go(func() { errs[i] = mpi.Send(world, []int{countPrimes(limit*w/workers, limit*(w+1)/workers)}, 0, 0) })
	}
	if world.Rank() == 0 {
		err = collect(world, workers)
	}
	all.Wait()
	return errors.Join(append(errs, err)...)
}

func collect(world *mpi.Comm, workers int) error {
	total, count := 0, []int{0}
	for range workers {
		if _, err := mpi.Recv(world, count, mpi.AnySource, 0); err != nil {
			return err
		}
		total += count[0]
	}
	if total != primes {
		return fmt.Errorf("found %d primes, not %d", total, primes)
	}
	_, err := fmt.Printf("hybrid: %d primes by %d goroutines on %d ranks: ok\n", total, workers, world.Size())
	return err
}

func main() { mpi.Main(run) }
