package comm

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Collective is a kind of collective.
type Collective uint8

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
	NeighborAllgather
	NeighborAlltoall
	NeighborAllgatherv
	NeighborAlltoallv

	// These work as one of the above, and have kinds of their own so that they match no other call.
	Exchange
	Dup
	Split
	SplitShared
	Create
	Cart
	CartSub
	Graph
	Intercomm
	Merge
	NewWin
	Fence
	CloseWin
	OpenFile
	ReadFile
	WriteFile
	AdjustFile
	SyncFile
	CloseFile
	Finalize
	Agree
	Shrink

	// Nonblocking is added to any kind.
	Nonblocking Collective = 1 << 7
)

var collectiveNames = [...]string{
	"Barrier", "Bcast", "Reduce", "Allreduce", "Scan", "Exscan", "ReduceScatter", "ReduceScatterv",
	"Gather", "Gatherv", "Scatter", "Scatterv", "Allgather", "Allgatherv", "Alltoall", "Alltoallv",
	"NeighborAllgather", "NeighborAlltoall", "NeighborAllgatherv", "NeighborAlltoallv",
	"Exchange", "Dup", "Split", "SplitShared", "Create", "Cart", "Sub", "Graph",
	"Intercomm", "Merge", "NewWin or WinOver", "Fence", "Close",
	"OpenFile", "Read", "Write", "Seek or Set", "Sync", "Close", "Finalize", "Agree", "Shrink",
}

// Recovers reports whether the collective works on a revoked context. Those have an order of their own.
func (c Collective) Recovers() bool { return c&^Nonblocking == Agree || c&^Nonblocking == Shrink }

func (c Collective) String() string {
	name := collectiveNames[c&^Nonblocking]
	if c&Nonblocking == 0 || c == Exchange|Nonblocking {
		return name
	}
	return "I" + string(name[0]-'A'+'a') + name[1:]
}

// Signature is what all ranks of a collective must agree on. Each message and each step in
// shared memory carries its sender's, so no rank takes data that was meant for another call.
type Signature struct {
	Length  int64 // in bytes, or a hash of the counts or of a grid
	Element datatype.Element
	Number  uint32 // counts the communicator's collectives that block, or else those that do not
	Root    int32
	Kind    Collective
	Op      datatype.Op
	Others  uint16 // stands for the count of the other sort; 0 agrees with any, for Config.LooseOrder
}

// hasFailed marks the op of a message that has no data, since its sender has met a mismatch.
const hasFailed = 0x40

// signatureSize is for what a packet's header has no room for. It leaves a short payload in the header's cache line.
const signatureSize = 16

func (s *Signature) encode(b *[signatureSize]byte) {
	binary.LittleEndian.PutUint64(b[0:], uint64(s.Length))
	binary.LittleEndian.PutUint64(b[8:], s.secondWord())
}

func (s *Signature) secondWord() uint64 {
	return uint64(uint32(s.Root)) | uint64(s.Kind)<<32 | uint64(s.Op)<<40 | uint64(s.Others)<<48
}

// decodeSignature takes the rest from a packet's header. The tag is the low 31 bits of the number.
func decodeSignature(b []byte, element datatype.Element, tag int32) Signature {
	word := binary.LittleEndian.Uint64(b[8:])
	return Signature{
		Length: int64(binary.LittleEndian.Uint64(b)), Element: element, Number: uint32(tag),
		Root: int32(word), Kind: Collective(word >> 32), Op: datatype.Op(word >> 40), Others: uint16(word >> 48),
	}
}

// signature returns that of a collective's message.
func (a *arrival) signature() Signature {
	return decodeSignature(a.payload, a.header.Element, a.header.Key.Tag)
}

// Set copies t field by field, as it has just been stored: a wider load would have to wait for those stores.
func (s *Signature) Set(t *Signature) {
	s.Length, s.Element, s.Number, s.Root, s.Kind, s.Op = t.Length, t.Element, t.Number, t.Root, t.Kind, t.Op
	s.Others = t.Others
}

// Agrees reports whether two ranks have made the same call.
func (s *Signature) Agrees(t *Signature) bool {
	return s.Length == t.Length && s.Number == t.Number && s.Root == t.Root && s.Kind == t.Kind && s.Op == t.Op &&
		(s.Element == t.Element || s.Element.Matches(t.Element)) && s.inStep(t)
}

func (s *Signature) inStep(t *Signature) bool {
	return s.Others == t.Others || min(s.Others, t.Others) == 0
}

// Check returns an error unless a peer's call agrees with s.
func (s *Signature) Check(theirs *Signature, peer int) error {
	if s.Agrees(theirs) {
		return nil
	}
	var how string
	class := errclass.NotSame
	switch kind := s.Kind &^ Nonblocking; {
	case s.Number != theirs.Number:
		how = fmt.Sprintf("as the communicator's collective number %d, and this is number %d", theirs.Number, s.Number)
	case s.Kind != theirs.Kind:
		how = "instead"
	case !s.inStep(theirs):
		how = "at another place in the order of the communicator's blocking and nonblocking collectives"
	case s.Root != theirs.Root:
		how = fmt.Sprintf("with root %d, not %d", theirs.Root, s.Root)
	case !s.Element.Matches(theirs.Element):
		class, how = errclass.Type, fmt.Sprintf("on %v, not %v", theirs.Element, s.Element)
	case s.Op != theirs.Op&^hasFailed:
		how = "with another op"
	case s.Length == theirs.Length:
		how = "as this rank did, but has found that another rank's call differs"
	case kind == Allgatherv, kind == ReduceScatterv:
		how = "with other counts"
	case kind == Cart, kind == CartSub:
		how = "with another grid"
	case kind == Graph:
		how = "with another graph"
	case kind == Create:
		how = "with another group"
	default:
		how = fmt.Sprintf("with %d elements, not %d", s.Element.Count(int(theirs.Length)), s.Element.Count(int(s.Length)))
	}
	return class.Errorf("rank %d called %v %s", peer, theirs.Kind, how)
}

// Hash is for a Length that stands for several numbers. It continues from h.
func Hash(h int64, numbers ...int) int64 {
	for _, n := range numbers {
		h = int64(bits.RotateLeft64((uint64(h^int64(n))+0x9e3779b97f4a7c15)*0xff51afd7ed558ccd, 29))
	}
	return h
}
