package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// For --profile, each call that may wait or move data is timed under the name that it has in the standard.

// collectiveNames has the blocking and the nonblocking form.
var collectiveNames = [...][2]string{
	comm.Barrier:           {"MPI_Barrier", "MPI_Ibarrier"},
	comm.Bcast:             {"MPI_Bcast", "MPI_Ibcast"},
	comm.Reduce:            {"MPI_Reduce", "MPI_Ireduce"},
	comm.Allreduce:         {"MPI_Allreduce", "MPI_Iallreduce"},
	comm.Scan:              {"MPI_Scan", "MPI_Iscan"},
	comm.Exscan:            {"MPI_Exscan", "MPI_Iexscan"},
	comm.ReduceScatter:     {"MPI_Reduce_scatter_block", "MPI_Ireduce_scatter_block"},
	comm.ReduceScatterv:    {"MPI_Reduce_scatter", "MPI_Ireduce_scatter"},
	comm.Gather:            {"MPI_Gather", "MPI_Igather"},
	comm.Gatherv:           {"MPI_Gatherv", "MPI_Igatherv"},
	comm.Scatter:           {"MPI_Scatter", "MPI_Iscatter"},
	comm.Scatterv:          {"MPI_Scatterv", "MPI_Iscatterv"},
	comm.Allgather:         {"MPI_Allgather", "MPI_Iallgather"},
	comm.Allgatherv:        {"MPI_Allgatherv", "MPI_Iallgatherv"},
	comm.Alltoall:          {"MPI_Alltoall", "MPI_Ialltoall"},
	comm.Alltoallv:         {"MPI_Alltoallv", "MPI_Ialltoallv"},
	comm.NeighborAllgather: {"MPI_Neighbor_allgather", "MPI_Ineighbor_allgather"},
	comm.NeighborAlltoall:  {"MPI_Neighbor_alltoall", "MPI_Ineighbor_alltoall"},
}

// given returns the bytes of a collective that has been checked.
func (k *collective) given() int {
	if k.Kind&^comm.Nonblocking == comm.Bcast {
		return max(k.Src.Size, k.Dst.Size)
	}
	return k.Src.Size
}

// moved returns the bytes of a call's buffer, unless that has stayed where it is.
func moved(bytes, peer int, err error) int {
	if err != nil || peer == ProcNull {
		return 0
	}
	return bytes
}

// noteAccess ends a call that has moved some elements to a rank's part or, if taken, from it.
func (w *Win[T]) noteAccess(t *tally.Timer, elements, rank int, taken bool, err error) {
	if t != nil {
		endAccess(t, &w.core, elements*int(w.element.Size), rank, taken, err)
	}
}

func endAccess(t *tally.Timer, w *core.Win, bytes, rank int, taken bool, err error) {
	if t.End(moved(bytes, rank, err)); err == nil {
		w.CountAccess(rank, bytes, taken)
	}
}
