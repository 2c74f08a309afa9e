// Workqueue counts primes, with ranks that take work from each other unasked.
//
//	muster run -n 4 ./examples/workqueue
//
// Each rank has a queue of tasks in a window. Larger numbers cost more to test, so the
// queues are uneven: a rank that has emptied its own goes on to those of the others,
// which are busy computing and never know. A sieve checks the result of every task.
package main

import (
	"errors"
	"flag"
	"fmt"

	"github.com/muster-mpi/muster/mpi"
)

// width is how many numbers make one task.
const width = 1000

func main() {
	tasks := flag.Int("tasks", 1000, "tasks, of a thousand numbers each")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if *tasks < 0 {
			return errors.New("-tasks must be at least 0")
		}
		primes, err := countPrimes(world, *tasks)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("workqueue: %d ranks found %d primes below %d: ok\n", world.Size(), primes, *tasks*width)
		}
		return err
	})
}

// countPrimes returns, on rank 0, the checked number of primes below tasks*width.
func countPrimes(world *mpi.Comm, tasks int) (int, error) {
	// A queue is a count of the tasks taken so far, followed by the tasks.
	first, end := share(world.Rank(), world.Size(), tasks)
	queues, err := mpi.NewWin[int](world, 1+end-first)
	if err != nil {
		return 0, err
	}
	for i := range end - first {
		queues.Local()[1+i] = first + i
	}
	var counts []int
	if world.Rank() == 0 {
		counts = make([]int, tasks)
	}
	results, err := mpi.WinOver(world, counts)
	if err != nil {
		return 0, err
	}
	// No rank may look at a queue before its owner has filled it.
	if err := queues.Fence(mpi.NoSucceed); err != nil {
		return 0, err
	}
	if err := results.Fence(mpi.NoPrecede); err != nil {
		return 0, err
	}
	for i := range world.Size() {
		owner := (world.Rank() + i) % world.Size()
		first, end := share(owner, world.Size(), tasks)
		if err := drain(queues, results, owner, end-first); err != nil {
			return 0, err
		}
	}
	if err := results.Fence(mpi.NoSucceed); err != nil {
		return 0, err
	}
	if err := errors.Join(results.Close(), queues.Close()); err != nil {
		return 0, err
	}
	return verify(counts)
}

// share returns the tasks that start out in a rank's queue.
func share(rank, ranks, tasks int) (first, end int) {
	return rank * tasks / ranks, (rank + 1) * tasks / ranks
}

// drain works on one rank's queue until it is empty.
func drain(queues, results *mpi.Win[int], owner, length int) error {
	if err := queues.RLock(owner); err != nil {
		return err
	}
	task := make([]int, 1)
	for {
		taken, err := queues.FetchOp(1, owner, 0, mpi.Sum)
		if err != nil {
			return err
		}
		if taken >= length {
			return queues.Unlock(owner)
		}
		if err := queues.Get(task, owner, 1+taken); err != nil {
			return err
		}
		if err := queues.Flush(owner); err != nil {
			return err
		}
		// Adding, where a Put would do, lets verify notice a task that was done twice.
		if err := results.Accumulate([]int{primesIn(task[0])}, 0, task[0], mpi.Sum); err != nil {
			return err
		}
	}
}

// primesIn does one task, by trial division.
func primesIn(task int) (count int) {
	for n := max(2, task*width); n < (task+1)*width; n++ {
		d := 2
		for d*d <= n && n%d != 0 {
			d++
		}
		if d*d > n {
			count++
		}
	}
	return count
}

// verify compares each task's count with a sieve's, and returns their sum.
func verify(counts []int) (total int, err error) {
	want, composite := make([]int, len(counts)), make([]bool, len(counts)*width)
	for n := 2; n < len(composite); n++ {
		if !composite[n] {
			want[n/width]++
			for m := n * n; m < len(composite); m += n {
				composite[m] = true
			}
		}
	}
	for task, count := range counts {
		if count != want[task] {
			return 0, fmt.Errorf("task %d found %d primes, and the sieve %d", task, count, want[task])
		}
		total += count
	}
	return total, nil
}
