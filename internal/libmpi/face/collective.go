package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// Barrier is MPI_Barrier.
func (l *Library) Barrier(how Occasion, c *Comm) (*Request, error) {
	if how.Form == Blocking {
		return nil, l.lendAfter(c.Barrier(), c, comm.Barrier, core.Undefined)
	}
	return l.run(how, c, comm.Barrier, new(collectiveCall), core.Undefined)
}

// Bcast is MPI_Bcast.
func (l *Library) Bcast(how Occasion, buf Address, count int, t *Type, root int, c *Comm) (*Request, error) {
	if root == core.ProcNull {
		count = 0
	}
	if b, err := t.items(buf, count); err == nil && how == (Occasion{Form: Blocking}) {
		return nil, l.lendAfter(c.Bcast(b, root), c, comm.Bcast, root)
	}
	var k collectiveCall
	k.Dst = k.items(buf, count, t)
	return l.run(how, c, comm.Bcast, &k, root)
}

// gather is a gather to a root, or with core.Undefined to all.
func (l *Library) gather(how Occasion, kind comm.Collective, src, dst parts, root int, c *Comm) (*Request, error) {
	var k collectiveCall
	takes, gives := roles(c, root)
	if kind == comm.Allgather || kind == comm.Allgatherv {
		takes, gives = true, true
	}
	if takes {
		k.Dst, k.DstCounts = k.whole(&dst, c.Peers().Size())
	}
	if takes && l.inPlaceOn(c, src.at) {
		k.Src = k.own(&dst, c.Rank())
	} else if gives {
		k.Src = k.items(src.at, src.count, src.t)
		l.apart(&k, how)
	}
	return l.run(how, c, kind, &k, root)
}

// Gather is MPI_Gather.
func (l *Library) Gather(
	how Occasion, src Address, n int, t *Type, dst Address, m int, u *Type, root int, c *Comm,
) (*Request, error) {
	return l.gather(how, comm.Gather, equal(src, n, t), equal(dst, m, u), root, c)
}

// Gatherv is MPI_Gatherv.
func (l *Library) Gatherv(how Occasion, src Address, n int, t *Type, dst Address, counts, displacements Ints, u *Type, root int,
	c *Comm,
) (*Request, error) {
	return l.gather(how, comm.Gatherv, equal(src, n, t), varied(dst, counts, displacements, u), root, c)
}

// Allgather is MPI_Allgather.
func (l *Library) Allgather(
	how Occasion, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.gather(how, comm.Allgather, equal(src, n, t), equal(dst, m, u), core.Undefined, c)
}

// Allgatherv is MPI_Allgatherv.
func (l *Library) Allgatherv(how Occasion, src Address, n int, t *Type, dst Address, counts, displacements Ints, u *Type,
	c *Comm,
) (*Request, error) {
	return l.gather(how, comm.Allgatherv, equal(src, n, t), varied(dst, counts, displacements, u), core.Undefined, c)
}

func (l *Library) scatter(how Occasion, kind comm.Collective, src, dst parts, root int, c *Comm) (*Request, error) {
	var k collectiveCall
	gives, takes := roles(c, root)
	if gives {
		k.Src, k.SrcCounts = k.whole(&src, c.Peers().Size())
	}
	if gives && l.inPlaceOn(c, dst.at) {
		if k.Dst = k.own(&src, c.Rank()); k.Src.Layout != nil || k.Dst.Layout != nil {
			k.Dst, k.unique = k.Dst.Clone(), true // the part would be unpacked, into memory that we may only read
		}
	} else if takes {
		k.Dst = k.items(dst.at, dst.count, dst.t)
		l.apart(&k, how)
	}
	return l.run(how, c, kind, &k, root)
}

// Scatter is MPI_Scatter.
func (l *Library) Scatter(
	how Occasion, src Address, n int, t *Type, dst Address, m int, u *Type, root int, c *Comm,
) (*Request, error) {
	return l.scatter(how, comm.Scatter, equal(src, n, t), equal(dst, m, u), root, c)
}

// Scatterv is MPI_Scatterv.
func (l *Library) Scatterv(how Occasion, src Address, counts, displacements Ints, t *Type, dst Address, m int, u *Type, root int,
	c *Comm,
) (*Request, error) {
	return l.scatter(how, comm.Scatterv, varied(src, counts, displacements, t), equal(dst, m, u), root, c)
}

func (l *Library) alltoall(how Occasion, kind comm.Collective, src, dst parts, c *Comm) (*Request, error) {
	var k collectiveCall
	k.Dst, k.DstCounts = k.whole(&dst, c.Peers().Size())
	if l.inPlaceOn(c, src.at) {
		k.Src, k.SrcCounts = k.Dst, k.DstCounts
	} else {
		k.Src, k.SrcCounts = k.whole(&src, c.Peers().Size())
		l.apart(&k, how)
	}
	return l.run(how, c, kind, &k, core.Undefined)
}

// Alltoall is MPI_Alltoall.
func (l *Library) Alltoall(
	how Occasion, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.alltoall(how, comm.Alltoall, equal(src, n, t), equal(dst, m, u), c)
}

// Alltoallv is MPI_Alltoallv.
func (l *Library) Alltoallv(
	how Occasion, src Address, ns, from Ints, t *Type, dst Address, ms, to Ints, u *Type, c *Comm,
) (*Request, error) {
	return l.alltoall(how, comm.Alltoallv, varied(src, ns, from, t), varied(dst, ms, to, u), c)
}

// Alltoallw is MPI_Alltoallw.
func (l *Library) Alltoallw(how Occasion, src Address, ns, from Ints, ts Handles[*Type], dst Address, ms, to Ints, us Handles[*Type],
	c *Comm,
) (*Request, error) {
	return l.alltoall(how, comm.Alltoallv, typed(src, ns, from, ts), typed(dst, ms, to, us), c)
}

func (l *Library) neighbors(how Occasion, kind comm.Collective, src, dst parts, c *Comm) (*Request, error) {
	in, out, err := c.Degrees()
	if err != nil {
		return nil, err
	} else if kind == comm.NeighborAllgather || kind == comm.NeighborAllgatherv {
		out = min(out, 1)
	}
	var k collectiveCall
	k.Dst, k.DstCounts = k.whole(&dst, in)
	k.Src, k.SrcCounts = k.whole(&src, out)
	l.apart(&k, how)
	return l.run(how, c, kind, &k, core.Undefined)
}

// NeighborAllgather is MPI_Neighbor_allgather.
func (l *Library) NeighborAllgather(
	how Occasion, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.neighbors(how, comm.NeighborAllgather, equal(src, n, t), equal(dst, m, u), c)
}

// NeighborAllgatherv is MPI_Neighbor_allgatherv.
func (l *Library) NeighborAllgatherv(
	how Occasion, src Address, n int, t *Type, dst Address, ms, to Ints, u *Type, c *Comm,
) (*Request, error) {
	return l.neighbors(how, comm.NeighborAllgatherv, equal(src, n, t), varied(dst, ms, to, u), c)
}

// NeighborAlltoall is MPI_Neighbor_alltoall.
func (l *Library) NeighborAlltoall(
	how Occasion, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.neighbors(how, comm.NeighborAlltoall, equal(src, n, t), equal(dst, m, u), c)
}

// NeighborAlltoallv is MPI_Neighbor_alltoallv.
func (l *Library) NeighborAlltoallv(how Occasion, src Address, ns, from Ints, t *Type, dst Address, ms, to Ints, u *Type,
	c *Comm,
) (*Request, error) {
	return l.neighbors(how, comm.NeighborAlltoallv, varied(src, ns, from, t), varied(dst, ms, to, u), c)
}

// NeighborAlltoallw is MPI_Neighbor_alltoallw.
func (l *Library) NeighborAlltoallw(how Occasion, src Address, ns, from Ints, ts Handles[*Type], dst Address, ms, to Ints,
	us Handles[*Type], c *Comm,
) (*Request, error) {
	return l.neighbors(how, comm.NeighborAlltoallv, typed(src, ns, from, ts), typed(dst, ms, to, us), c)
}
