package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Package mpi's tests cover what Go can reach. These are for the rest.

func must[T any](v T, err error) T {
	succeed(err)
	return v
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// job runs f on n ranks, which pretend to be two to a host.
func job(n int, f func(world *Comm)) {
	j := inproc.NewJob(n)
	var ranks sync.WaitGroup
	for rank := range n {
		ranks.Go(func() {
			getenv := func(name string) string { return map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}[name] }
			i := must(Init(comm.Config{Getenv: getenv, Client: j.Client(rank), Host: fmt.Sprint(rank / 2)}))
			f(i.World)
			succeed(i.Finalize())
		})
	}
	ranks.Wait()
}

var int64Type = datatype.Scalar(datatype.Int64)

func items(s []int64, count int, t *datatype.Type) datatype.Buffer {
	return must(datatype.Items(unsafe.Pointer(unsafe.SliceData(s)), count, t))
}

func words(s []int64) datatype.Buffer { return items(s, len(s), int64Type) }

func call(kind comm.Collective, dst, src datatype.Buffer) *Call {
	var c Call
	c.Kind, c.Dst, c.Src, c.Reduction.Op = kind, dst, src, datatype.Sum
	if !slices.Contains([]comm.Collective{comm.Reduce, comm.Allreduce, comm.ReduceScatter, comm.Scan}, kind) {
		c.Reduction.Op = 0
	}
	return &c
}

func wait(c *Comm, r comm.Request) error {
	_, err := c.Instance.Engine.Wait(context.Background(), r)
	return err
}

func want[T comparable](t *testing.T, what string, got []T, want ...T) {
	if t.Helper(); !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestGroups(t *testing.T) {
	job(4, func(world *Comm) {
		g := world.Group()
		a, b := must(g.Include([]int{3, 1, 0})), must(g.Exclude([]int{1, 3}))
		want(t, "union", b.Union(a).RanksIn(g), 0, 2, 3, 1)
		want(t, "intersection", a.Intersection(b).RanksIn(g), 0)
		want(t, "difference", a.Difference(b).RanksIn(g), 3, 1)
		want(t, "translation", g.RanksIn(a), 2, 1, Undefined, 0)
		want(t, "own ranks", []int{a.Rank(), b.Union(a).Rank()}, g.RanksIn(a)[g.Rank()], []int{0, 3, 1, 2}[g.Rank()])
		want(t, "likeness", []Likeness{g.Compare(must(world.Dup()).Group()), g.Compare(a.Union(b)), a.Compare(b)}, Identical, Similar, Unequal)
	})
}

func TestErrorClasses(t *testing.T) {
	job(1, func(c *Comm) {
		x, closed := make([]int64, 2), must(c.Dup())
		succeed(errors.Join(closed.Close(), c.Send(words(x), 0, 0, false)))
		second := func(_ any, err error) error { return err }
		bits := call(comm.Allreduce, datatype.Raw(nil), datatype.Raw(nil))
		for class, err := range map[errclass.Class]error{
			errclass.Rank:      c.Send(words(x), 1, 0, false),
			errclass.Tag:       c.Send(words(x), 0, -5, false),
			errclass.Root:      c.Bcast(words(x), 1),
			errclass.Count:     c.Collective(call(comm.Allgather, words(x), words(x[:1])), 0),
			errclass.Buffer:    second(c.Sendrecv(words(x), 0, 0, words(x), 0, 0)),
			errclass.Op:        c.Collective(bits, 0),
			errclass.Truncate:  second(c.Recv(words(x[:1]), 0, 0)),
			errclass.Comm:      second(c.Merge(false)),
			errclass.CommFreed: closed.Barrier(),
			errclass.Dims:      second(c.Cart([]int{2}, []bool{false})),
			errclass.Topology:  second(c.Sub(nil)),
			errclass.Port:      second(c.Connect("no port", 0, 0)),
		} {
			if errclass.Of(err) != class {
				t.Errorf("%v has %v, want %v", err, errclass.Of(err), class)
			}
		}
	})
}

// C may meet a type with any other of the same scalars, in messages and in collectives.
func TestDerivedTypes(t *testing.T) {
	job(3, func(c *Comm) {
		rank, pair, odd := int64(c.Rank()), must(datatype.Contiguous(2, int64Type)), must(datatype.Vector(2, 1, 2, int64Type))
		x := []int64{rank, -1, 10 * rank}
		must(c.SendrecvReplace(items(x, 1, odd), (c.Rank()+1)%3, 0, (c.Rank()+2)%3, 0))
		want(t, "shifted", x, (rank+1)%3, -1, 10*((rank+1)%3))
		succeed(wait(c, c.StartCollective(call(comm.Allreduce, items(x, 1, odd), items(x, 1, odd)), 0)))
		want(t, "sums", x, 3, -1, 30)

		// Displacements are a layout of the whole buffer.
		all, backwards := make([]int64, 8), must(datatype.IndexedBlock(2, []int{6, 3, 0}, int64Type))
		gather := call(comm.Allgatherv, items(all, 1, backwards), items([]int64{rank, rank}, 1, pair))
		gather.DstCounts = []int{2, 2, 2}
		succeed(c.Collective(gather, 0))
		want(t, "gathered", all, 2, 2, 0, 1, 1, 0, 0, 0)
	})
}

func TestGeneralRequests(t *testing.T) {
	job(2, func(c *Comm) {
		e, peer, long := c.Instance.Engine, 1-c.Rank(), make([]int64, 100_000)
		results := make(chan comm.Status, 1)
		freed := c.Irecv(words(long), peer, 0)
		succeed(errors.Join(e.OnComplete(freed, func(s comm.Status, _ error) { results <- s }), e.Free(freed)))
		succeed(e.Free(c.Isend(words(slices.Repeat([]int64{7}, len(long))), peer, 0, false)))
		if s := <-results; s.Size != 8*len(long) || long[len(long)-1] != 7 || errclass.Of(wait(c, freed)) != errclass.Request {
			t.Errorf("a freed receive gave %+v", s)
		}

		external, finish := e.External()
		if _, complete, _ := e.Peek(external); complete {
			t.Error("a request is complete before its maker says so")
		}
		time.AfterFunc(time.Millisecond, func() { finish(comm.Status{Tag: 5}, nil) })
		<-e.Done(external)
		peeked, _, _ := e.Peek(external)
		want(t, "tags", []int{peeked.Tag, must(e.Wait(context.Background(), external)).Tag}, 5, 5)
		succeed(c.Barrier())
	})
}

func TestPersistentRequests(t *testing.T) {
	job(3, func(world *Comm) {
		c := must(world.Dup())
		x, got, sum, prefix := make([]int64, 1), make([]int64, 1), make([]int64, 1), make([]int64, 1)
		all := []*Persistent{
			must(c.SendInit(words(x), (c.Rank()+1)%3, 0, false)), must(c.RecvInit(words(got), (c.Rank()+2)%3, 0)),
			must(c.CollectiveInit(call(comm.Allreduce, words(sum), words(x)), 0)),
			must(c.CollectiveInit(call(comm.Scan, words(prefix), words(x)), 0)),
			must(c.RecvInit(words(got), ProcNull, 0)),
		}
		succeed(c.Close())
		for round := range int64(5) {
			x[0] = round
			if c.Rank() == 1 { // they may start in any order
				slices.Reverse(all)
			}
			var requests []comm.Request
			for _, p := range all {
				requests = append(requests, must(p.Start()))
			}
			if _, err := all[0].Start(); errclass.Of(err) != errclass.Request {
				t.Errorf("starting an active request gave %v", err)
			}
			for _, r := range requests {
				succeed(wait(c, r))
			}
			want(t, "results", slices.Concat(got, sum, prefix), round, 3*round, int64(c.Rank()+1)*round)
		}
		for _, p := range all {
			succeed(p.Free())
		}
	})
}

// useInter checks an intercommunicator whose groups' members have the values 1, 2 and so on, and 10, 20 and so on.
func useInter(t *testing.T, c *Comm, first bool) {
	value := func(rank int, first bool) int64 { return int64(rank+1) * map[bool]int64{true: 1, false: 10}[first] }
	own, n := []int64{value(c.Rank(), first)}, c.Peers().Size()
	var theirs []int64
	var total int64
	for rank := range n {
		theirs, total = append(theirs, value(rank, !first)), total+value(rank, !first)
	}
	got, sum := make([]int64, n), make([]int64, 1)
	for rank := range n {
		succeed(c.Send(words(own), rank, 0, false))
	}
	for range n {
		got[must(c.Recv(words(sum), Any, 0)).Source] = sum[0]
	}
	want(t, "messages", got, theirs...)
	for _, k := range []*Call{
		call(comm.Allgather, words(got), words(own)), call(comm.Alltoall, words(got), words(slices.Repeat(own, n))),
	} {
		clear(got)
		succeed(wait(c, c.StartCollective(k, 0)))
		want(t, "from all", got, theirs...)
	}
	succeed(errors.Join(c.Barrier(), c.Collective(call(comm.Allreduce, words(sum), words(own)), 0)))
	want(t, "sum", sum, total)
	shares := make([]int64, n)
	succeed(c.Collective(call(comm.ReduceScatter, words(shares), words(slices.Repeat(own, n*c.Size()))), 0))
	want(t, "shares", shares, slices.Repeat(sum, n)...)

	// The root is the first group's rank 1.
	root, fromRoot, part := 1, slices.Clone(own), make([]int64, 1)
	if first {
		root = map[bool]int{true: Root, false: ProcNull}[c.Rank() == 1]
	}
	clear(got)
	clear(sum)
	succeed(errors.Join(c.Bcast(words(fromRoot), root), c.Collective(call(comm.Reduce, words(sum), words(own)), root),
		c.Collective(call(comm.Gather, words(got), words(own)), root), c.Collective(call(comm.Scatter, words(part), words(got)), root)))
	if root == Root {
		want(t, "at the root", append(got, sum...), append(theirs, total)...)
	} else if !first {
		want(t, "from the root", append(fromRoot, part...), 2, own[0])
	}

	merged := must(must(c.Dup()).Merge(first))
	everyone := make([]int64, merged.Size())
	succeed(merged.Collective(call(comm.Allgather, words(everyone), words(own)), 0))
	want(t, "merged", []int64{everyone[0], everyone[merged.Rank()]}, 10, own[0])
	if firsts := must(c.Split(c.Rank(), 0)); (firsts != nil) != (c.Rank() < n) {
		t.Errorf("rank %d got %v from a split", c.Rank(), firsts)
	} else if firsts != nil {
		must(firsts.Sendrecv(words(part), 0, 0, words(own), 0, 0))
		want(t, "across a split", part, theirs[c.Rank()])
	}
	succeed(errors.Join(c.Barrier(), merged.Close(), c.Close()))
}

func TestIntercommunicators(t *testing.T) {
	job(5, func(world *Comm) {
		local := must(world.Split(world.Rank()%2, 0))
		useInter(t, must(local.Intercomm(1, world, 3-world.Rank()%2, 9)), world.Rank()%2 == 0)
	})
}

// No launcher knows of both jobs, and one ends long before the other.
func TestTwoJobsConnect(t *testing.T) {
	names, gone := make(chan string), make(chan struct{})
	go func() {
		defer close(gone)
		job(3, func(world *Comm) {
			var name string
			if world.Rank() == 2 {
				name = <-names
			}
			useInter(t, must(world.Connect(name, 0, 2)), false)
		})
	}()
	job(2, func(world *Comm) {
		var port string
		if world.Rank() == 0 {
			port = must(world.Instance.OpenPort())
			names <- port
		}
		inter := must(world.Accept(port, 0))
		want(t, "world ranks", []int{inter.WorldRank(0)}, Undefined)
		useInter(t, inter, true)
		<-gone
		for range 100 {
			succeed(world.Barrier())
		}
	})
}
