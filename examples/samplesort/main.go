// Samplesort sorts random keys across all ranks. A sample of everyone's keys
// gives the boundaries between ranks, and one exchange sends each key to its place.
//
//	muster run -n 4 ./examples/samplesort
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster-mpi/muster/mpi"
)

const (
	keysPerRank    = 100_000
	samplesPerRank = 64
)

func sortAcross(c *mpi.Comm, keys []uint64) ([]uint64, error) {
	slices.Sort(keys)
	own, sample := make([]uint64, samplesPerRank), make([]uint64, samplesPerRank*c.Size())
	for i := range own {
		own[i] = keys[i*len(keys)/samplesPerRank]
	}
	if err := mpi.Allgather(c, sample, own); err != nil {
		return nil, err
	}
	slices.Sort(sample)

	outgoing, incoming := make([]int, c.Size()), make([]int, c.Size())
	rest := keys
	for rank := range c.Size() - 1 {
		outgoing[rank], _ = slices.BinarySearch(rest, sample[(rank+1)*samplesPerRank])
		rest = rest[outgoing[rank]:]
	}
	outgoing[c.Size()-1] = len(rest)
	if err := mpi.Alltoall(c, incoming, outgoing); err != nil {
		return nil, err
	}
	total := 0
	for _, n := range incoming {
		total += n
	}
	sorted := make([]uint64, total)
	err := mpi.Alltoallv(c, sorted, incoming, keys, outgoing)
	slices.Sort(sorted)
	return sorted, err
}

// check makes sure that no rank has a key below an earlier rank's, and that all keys are still there.
func check(c *mpi.Comm, before, after []uint64) error {
	highest, earlier, balance := []uint64{0}, []uint64{0}, []uint64{uint64(len(before) - len(after)), 0}
	for _, key := range before {
		balance[1] += key
	}
	for _, key := range after {
		highest[0], balance[1] = key, balance[1]-key
	}
	switch err := errors.Join(mpi.Exscan(c, earlier, highest, mpi.Max), mpi.Allreduce(c, balance, balance, mpi.Sum)); {
	case err != nil:
		return err
	case balance[0] != 0 || balance[1] != 0:
		return errors.New("keys were lost")
	case c.Rank() > 0 && len(after) > 0 && after[0] < earlier[0]:
		return errors.New("keys are out of order")
	}
	return nil
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		keys := make([]uint64, keysPerRank)
		for i := range keys {
			keys[i] = rand.Uint64()
		}
		sorted, err := sortAcross(world, keys)
		if err == nil {
			err = check(world, keys, sorted)
		}
		if err == nil && world.Rank() == 0 {
			_, err = fmt.Printf("samplesort: %d keys: ok\n", keysPerRank*world.Size())
		}
		return err
	})
}
