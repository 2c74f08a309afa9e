package core

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Blob is bytes whose length only their owner knows, or why it has none to give. The collectives
// on blobs pass the lengths first, and with them any failure, so that no rank is left waiting.
type Blob struct {
	Bytes []byte
	Err   error
}

// noBlob is the length of a blob that failed.
const noBlob = -1

func (b Blob) length() int {
	if b.Err != nil {
		return noBlob
	}
	return len(b.Bytes)
}

func (c *Comm) onBytes(kind comm.Collective, dst, src []byte, counts []int, root int) error {
	call := Call{Call: coll.Call{Dst: datatype.EncodedBytes(dst), Src: datatype.EncodedBytes(src)}}
	if call.Kind = kind; kind == comm.Scatterv {
		call.SrcCounts = counts
	} else {
		call.DstCounts = counts
	}
	return c.Collective(&call, root)
}

func errNoBlob(rank int) error {
	return errclass.Type.Errorf("rank %d could not provide its value", rank)
}

// BcastBlob returns root's bytes.
func (c *Comm) BcastBlob(own Blob, root int) ([]byte, error) {
	length := []int{own.length()}
	if err := c.onBytes(comm.Bcast, datatype.BytesOf(length), nil, nil, root); err != nil {
		return nil, err
	}
	if length[0] == noBlob {
		return nil, cmp.Or(own.Err, errNoBlob(root))
	}
	if c.Rank() != root {
		own.Bytes = make([]byte, length[0])
	}
	return own.Bytes, c.onBytes(comm.Bcast, own.Bytes, nil, nil, root)
}

// GatherBlobs returns each rank's bytes at root.
func (c *Comm) GatherBlobs(own Blob, root int) ([][]byte, error) {
	return c.gatherBlobs(comm.Gather, comm.Gatherv, own, root)
}

// AllgatherBlobs returns each rank's bytes.
func (c *Comm) AllgatherBlobs(own Blob) ([][]byte, error) {
	return c.gatherBlobs(comm.Allgather, comm.Allgatherv, own, c.Rank())
}

func (c *Comm) gatherBlobs(equal, varied comm.Collective, own Blob, root int) (all [][]byte, failure error) {
	var lengths []int
	if c.Rank() == root {
		lengths = make([]int, c.Size())
	}
	if err := c.onBytes(equal, datatype.BytesOf(lengths), datatype.BytesOf([]int{own.length()}), nil, root); err != nil {
		return nil, err
	}
	total := 0
	for rank, n := range lengths {
		if n == noBlob {
			lengths[rank], failure = 0, cmp.Or(failure, errNoBlob(rank))
		}
		total += lengths[rank]
	}
	joined := make([]byte, total)
	if err := cmp.Or(own.Err, failure, c.onBytes(varied, joined, own.Bytes[:max(own.length(), 0)], lengths, root)); err != nil {
		return nil, err
	}
	for _, n := range lengths {
		all, joined = append(all, joined[:n]), joined[n:]
	}
	return all, nil
}

// ScatterBlobs returns this rank's of root's parts. If root has failed, all fail.
func (c *Comm) ScatterBlobs(parts [][]byte, failure error, root int) ([]byte, error) {
	var lengths []int
	if c.Rank() == root {
		if failure == nil && len(parts) != c.Size() {
			failure = errclass.Count.Errorf("there are %d values for %d ranks", len(parts), c.Size())
		}
		lengths = slices.Repeat([]int{noBlob}, c.Size())
		for rank := 0; rank < len(parts) && failure == nil; rank++ {
			lengths[rank] = len(parts[rank])
		}
	}
	length := []int{0}
	if err := c.onBytes(comm.Scatter, datatype.BytesOf(length), datatype.BytesOf(lengths), nil, root); err != nil {
		return nil, err
	}
	if length[0] == noBlob {
		return nil, cmp.Or(failure, errNoBlob(root))
	}
	own := make([]byte, length[0])
	return own, c.onBytes(comm.Scatterv, own, slices.Concat(parts...), lengths, root)
}
