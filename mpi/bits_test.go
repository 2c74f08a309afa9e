package mpi_test

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

// result is one of the ways to get what a name stands for.
type result struct {
	name string
	way  int
}

// sumsOf returns a hash of every kind of float sum on a rank.
func sumsOf(t testing.TB, c *mpi.Comm, nonblocking bool) map[result][32]byte {
	sums := map[result][32]byte{}
	for _, part := range []int{1, 300, 2100, 4100} {
		n, r := part*c.Size(), rand.New(rand.NewPCG(1, uint64(c.Rank())))
		src := make([]float64, n)
		for i := range src {
			src[i] = math.Ldexp(r.NormFloat64(), r.IntN(40))
		}
		all, inPlace, one := make([]float64, n), append([]float64{}, src...), make([]float64, n)
		prefix, own := make([]float64, n), make([]float64, part)
		if nonblocking {
			check(t, mpi.WaitAll([]mpi.Request{
				mpi.Iallreduce(c, all, src, mpi.Sum), mpi.Iallreduce(c, inPlace, inPlace, mpi.Sum), mpi.Ireduce(c, one, src, mpi.Sum, 1),
				mpi.Iscan(c, prefix, src, mpi.Sum), mpi.IreduceScatter(c, own, src, mpi.Sum),
			}))
		} else {
			check(t, errors.Join(
				mpi.Allreduce(c, all, src, mpi.Sum), mpi.Allreduce(c, inPlace, inPlace, mpi.Sum), mpi.Reduce(c, one, src, mpi.Sum, 1),
				mpi.Scan(c, prefix, src, mpi.Sum), mpi.ReduceScatter(c, own, src, mpi.Sum),
			))
		}
		for i, got := range [][]float64{all, inPlace, one, prefix, own} {
			name := fmt.Sprintf("%s of %d", []string{"Allreduce", "Allreduce", "Reduce", "Scan", "ReduceScatter"}[i], n)
			if i >= 3 || i == 2 && c.Rank() != 1 {
				name += fmt.Sprint(" on rank ", c.Rank())
			} else {
				name = fmt.Sprint("the sum of ", n)
			}
			sums[result{name, i}] = sha256.Sum256(must(binary.Append(nil, binary.LittleEndian, got)))
		}
	}
	return sums
}

func TestBitsDependOnlyOnTheHosts(t *testing.T) {
	sizes := []int{4, 7, 19}
	if testing.Short() {
		sizes = []int{6}
	}
	for _, n := range sizes {
		for hostsName, hosts := range map[string]layout{"one host": oneHost, "blocks": inBlocks, "alternate": twoHosts} {
			if n > 16 && hostsName != "one host" { // where the shared area can be a tree
				continue
			}
			var first sync.Map // of each result, by name
			for name, setting := range map[string]layout{
				"single copy": onOwnCore(0), "no single copy": pipelined(func(int) bool { return true }), "TCP": forcedTCP,
			} {
				place := func(rank int, env map[string]string) string { return setting(rank, env) + hosts(rank, env) }
				over(t, n, func(t testing.TB, world *mpi.Comm) {
					for way, sums := range map[string]map[result][32]byte{
						"on the world": sumsOf(t, world, false), "on a Dup": sumsOf(t, must(world.Dup()), false), "nonblocking": sumsOf(t, world, true),
					} {
						for what, hash := range sums {
							if known, _ := first.LoadOrStore(what.name, hash); known != hash {
								t.Errorf("%d ranks, %s: %s has other bits with %s, %s", n, hostsName, what.name, name, way)
							}
						}
					}
				}, place)
			}
		}
	}
}
