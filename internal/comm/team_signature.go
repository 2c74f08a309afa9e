package comm

import "fmt"

// Collective is a kind of collective.
type Collective uint32

// The collectives.
const (
	Barrier Collective = iota
	Bcast
	Reduce
	Allreduce
	Scan
	Exscan
	ReduceScatter
	ReduceScatterv
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Finalize // a barrier that matches no other

	// Nonblocking is added to any of the above but Finalize.
	Nonblocking
)

var collectiveNames = [...]string{
	"Barrier", "Bcast", "Reduce", "Allreduce", "Scan", "Exscan", "ReduceScatter", "ReduceScatterv",
	"Gather", "Gatherv", "Scatter", "Scatterv", "Allgather", "Allgatherv", "Alltoall", "Alltoallv", "Finalize",
	"Ibarrier", "Ibcast", "Ireduce", "Iallreduce", "Iscan", "Iexscan", "IreduceScatter", "IreduceScatterv",
	"Igather", "Igatherv", "Iscatter", "Iscatterv", "Iallgather", "Iallgatherv", "Ialltoall", "Ialltoallv",
}

// String returns the name of the function in package mpi.
func (c Collective) String() string { return collectiveNames[c] }

// Signature is what all ranks of a collective must agree on. It has no pointers.
type Signature struct {
	Number uint32 // counts the group's collectives
	Kind   Collective
	Root   int32
	Op     uint32
	Type   Type
	Length int64 // elements, or a hash of the counts
}

// Check returns an error if the signature of a peer's call is not s.
func (s *Signature) Check(theirs *Signature, peer int) error {
	if *s == *theirs {
		return nil
	}
	var how string
	kind := ErrArgument
	switch blocking := s.Kind % Nonblocking; {
	case s.Number != theirs.Number:
		how = fmt.Sprintf("as the communicator's collective number %d, and this is number %d", theirs.Number, s.Number)
	case s.Kind != theirs.Kind:
		how = "instead"
	case s.Root != theirs.Root:
		how = fmt.Sprintf("with root %d, not %d", theirs.Root, s.Root)
	case s.Type != theirs.Type:
		kind, how = ErrType, fmt.Sprintf("on %v, not %v", theirs.Type, s.Type)
	case s.Op != theirs.Op:
		how = "with another op"
	case blocking == Allgatherv, blocking == ReduceScatterv:
		how = "with other counts"
	default:
		how = fmt.Sprintf("with %d elements, not %d", theirs.Length, s.Length)
	}
	return fmt.Errorf("%w: rank %d called %v %s", kind, peer, theirs.Kind, how)
}
