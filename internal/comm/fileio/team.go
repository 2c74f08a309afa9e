package fileio

import (
	"cmp"
	"errors"
	"io"
	"syscall"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Team is a communicator that only the file uses.
type Team struct {
	*comm.Context
	Runner *coll.Runner

	// What the latest collective access has gathered.
	shares []share
	sizes  []int
}

// The tags of a team's messages.
const (
	tagLayout = iota
	tagData
	tagKeeper
	tagPointer
	tagGrant
)

// verdict is a rank's failure as a number, which is greatest for the lowest rank, and 0 for none.
type verdict int

// endedEarly stands in a verdict where an errno would.
const endedEarly = 0xffff

func (t *Team) verdictOn(err error) verdict {
	if err == nil {
		return 0
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		errno = endedEarly
	}
	return verdict((t.Size()-t.Rank())<<32 | int(errclass.Of(err))<<16 | int(errno))
}

// failure returns the error that another rank's verdict stands for.
func (t *Team) failure(v verdict) error {
	rank, class, errno := t.Size()-int(v>>32), errclass.Class(v>>16), syscall.Errno(v&0xffff)
	switch {
	case v == 0:
		return nil
	case errno == endedEarly:
		return class.Errorf("the file ends too soon for rank %d: %w", rank, io.ErrUnexpectedEOF)
	case errno != 0:
		return class.Errorf("on rank %d: %w", rank, errno)
	}
	return class.Errorf("the call has failed on rank %d", rank)
}

var word = datatype.Scalar(datatype.Int64).Element()

// agree waits for all ranks, and gives each value the greatest that any has. It fails for all if one has failed.
func (t *Team) agree(kind comm.Collective, own error, values ...*int) error {
	words := append(make([]int, 0, 16), int(t.verdictOn(own)))
	for _, v := range values {
		words = append(words, *v)
	}
	var call coll.Call // a literal would be copied
	call.Does, call.Reduction.Op = comm.Allreduce, datatype.Max
	call.Kind, call.Length, call.Element = kind, int64(8*len(words)), word
	err := call.Reduction.Resolve(call.Element)
	if err == nil {
		err = t.Runner.RunOn(&call, datatype.BytesOf(words))
	}
	for i, v := range values {
		*v = words[1+i]
	}
	if err == nil && words[0] == 0 {
		return nil
	}
	return cmp.Or(own, err, t.failure(verdict(words[0])))
}

// agreeOn is agree, with an argument that all ranks must have given alike.
func (t *Team) agreeOn(kind comm.Collective, own error, what string, argument int, values ...*int) error {
	greatest, least := argument, ^argument
	err := t.agree(kind, own, append(values, &greatest, &least)...)
	if err == nil && greatest != ^least {
		return errclass.NotSame.Errorf("the ranks differ in %s", what)
	}
	return err
}

// gather returns every rank's value, which must hold no pointer, in a list that it keeps for the next time.
func gather[T any](t *Team, kind comm.Collective, own T, list *[]T) ([]T, error) {
	if *list == nil {
		*list = make([]T, t.Size())
	}
	all := *list
	all[t.Rank()] = own
	call := coll.Call{Does: comm.Allgather, Dst: datatype.Raw(datatype.BytesOf(all))}
	call.Src = datatype.Raw(datatype.BytesOf(all[t.Rank():][:1]))
	call.Kind, call.Length = kind, int64(call.Src.Size)
	return all, t.Runner.Run(&call)
}

// broadcast gives all ranks rank 0's bytes.
func (t *Team) broadcast(kind comm.Collective, b datatype.Buffer) error {
	call := coll.Call{Does: comm.Bcast, Dst: b}
	if t.Rank() == 0 {
		call.Dst, call.Src = datatype.Buffer{}, b
	}
	call.Kind, call.Length = kind, int64(b.Size)
	return t.Runner.Run(&call)
}

// await waits for all of some requests.
func (t *Team) await(requests []comm.Request) error {
	all := comm.Requests{Len: len(requests), At: func(i int) comm.Request { return requests[i] }}
	_, err := t.Engine().WaitAll(all, nil)
	return err
}

// byTurns returns the ranks in an order that takes one from each host in turn, and the number of hosts.
func (t *Team) byTurns() (ranks []int, hosts int) {
	var turns [][]int
	seen := map[comm.Host]int{}
	for rank, p := range t.Peers() {
		host := t.Engine().Host(p)
		if seen[host] == len(turns) {
			turns = append(turns, nil)
		}
		turns[seen[host]] = append(turns[seen[host]], rank)
		seen[host]++
	}
	for _, turn := range turns {
		ranks = append(ranks, turn...)
	}
	return ranks, len(seen)
}

func truth(b bool) int {
	if b {
		return 1
	}
	return 0
}
