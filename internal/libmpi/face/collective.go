package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// Barrier is MPI_Barrier.
func (l *Library) Barrier(form Form, c *Comm) (*Request, error) {
	if form == Blocking {
		return nil, l.lendAfter(c.Barrier(), c, core.Undefined)
	}
	return l.run(form, c, comm.Barrier, new(collectiveCall), core.Undefined)
}

// Bcast is MPI_Bcast.
func (l *Library) Bcast(form Form, buf Address, count int, t *Type, root int, c *Comm) (*Request, error) {
	if root == core.ProcNull {
		count = 0
	}
	b, err := t.items(buf, count)
	if err == nil && form == Blocking {
		return nil, l.lendAfter(c.Bcast(b, root), c, root)
	}
	k := collectiveCall{err: err}
	k.Dst = b
	return l.run(form, c, comm.Bcast, &k, root)
}

// gather is a gather to a root, or with core.Undefined to all.
func (l *Library) gather(form Form, kind comm.Collective, src, dst parts, root int, c *Comm) (*Request, error) {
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
		l.apart(&k, form)
	}
	return l.run(form, c, kind, &k, root)
}

// Gather is MPI_Gather.
func (l *Library) Gather(
	form Form, src Address, n int, t *Type, dst Address, m int, u *Type, root int, c *Comm,
) (*Request, error) {
	return l.gather(form, comm.Gather, equal(src, n, t), equal(dst, m, u), root, c)
}

// Gatherv is MPI_Gatherv.
func (l *Library) Gatherv(form Form, src Address, n int, t *Type, dst Address, counts, displacements Ints, u *Type, root int,
	c *Comm,
) (*Request, error) {
	return l.gather(form, comm.Gatherv, equal(src, n, t), varied(dst, counts, displacements, u), root, c)
}

// Allgather is MPI_Allgather.
func (l *Library) Allgather(
	form Form, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.gather(form, comm.Allgather, equal(src, n, t), equal(dst, m, u), core.Undefined, c)
}

// Allgatherv is MPI_Allgatherv.
func (l *Library) Allgatherv(form Form, src Address, n int, t *Type, dst Address, counts, displacements Ints, u *Type,
	c *Comm,
) (*Request, error) {
	return l.gather(form, comm.Allgatherv, equal(src, n, t), varied(dst, counts, displacements, u), core.Undefined, c)
}

func (l *Library) scatter(form Form, kind comm.Collective, src, dst parts, root int, c *Comm) (*Request, error) {
	var k collectiveCall
	gives, takes := roles(c, root)
	if gives {
		k.Src, k.SrcCounts = k.whole(&src, c.Peers().Size())
	}
	if gives && l.inPlaceOn(c, dst.at) {
		if k.Dst = k.own(&src, c.Rank()); k.Src.Layout != nil || k.Dst.Layout != nil {
			k.Dst = k.Dst.Clone() // the part would be unpacked, into memory that we may only read
		}
	} else if takes {
		k.Dst = k.items(dst.at, dst.count, dst.t)
		l.apart(&k, form)
	}
	return l.run(form, c, kind, &k, root)
}

// Scatter is MPI_Scatter.
func (l *Library) Scatter(
	form Form, src Address, n int, t *Type, dst Address, m int, u *Type, root int, c *Comm,
) (*Request, error) {
	return l.scatter(form, comm.Scatter, equal(src, n, t), equal(dst, m, u), root, c)
}

// Scatterv is MPI_Scatterv.
func (l *Library) Scatterv(form Form, src Address, counts, displacements Ints, t *Type, dst Address, m int, u *Type, root int,
	c *Comm,
) (*Request, error) {
	return l.scatter(form, comm.Scatterv, varied(src, counts, displacements, t), equal(dst, m, u), root, c)
}

func (l *Library) alltoall(form Form, kind comm.Collective, src, dst parts, c *Comm) (*Request, error) {
	var k collectiveCall
	k.Dst, k.DstCounts = k.whole(&dst, c.Peers().Size())
	if l.inPlaceOn(c, src.at) {
		k.Src, k.SrcCounts = k.Dst, k.DstCounts
	} else {
		k.Src, k.SrcCounts = k.whole(&src, c.Peers().Size())
		l.apart(&k, form)
	}
	return l.run(form, c, kind, &k, core.Undefined)
}

// Alltoall is MPI_Alltoall.
func (l *Library) Alltoall(
	form Form, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.alltoall(form, comm.Alltoall, equal(src, n, t), equal(dst, m, u), c)
}

// Alltoallv is MPI_Alltoallv.
func (l *Library) Alltoallv(
	form Form, src Address, ns, from Ints, t *Type, dst Address, ms, to Ints, u *Type, c *Comm,
) (*Request, error) {
	return l.alltoall(form, comm.Alltoallv, varied(src, ns, from, t), varied(dst, ms, to, u), c)
}

// Alltoallw is MPI_Alltoallw.
func (l *Library) Alltoallw(form Form, src Address, ns, from Ints, ts Handles[*Type], dst Address, ms, to Ints, us Handles[*Type],
	c *Comm,
) (*Request, error) {
	return l.alltoall(form, comm.Alltoallv, typed(src, ns, from, ts), typed(dst, ms, to, us), c)
}

func (l *Library) neighbors(form Form, kind comm.Collective, src, dst parts, c *Comm) (*Request, error) {
	in, out, err := c.Degrees()
	if err != nil {
		return nil, err
	} else if kind == comm.NeighborAllgather || kind == comm.NeighborAllgatherv {
		out = min(out, 1)
	}
	var k collectiveCall
	k.Dst, k.DstCounts = k.whole(&dst, in)
	k.Src, k.SrcCounts = k.whole(&src, out)
	l.apart(&k, form)
	return l.run(form, c, kind, &k, core.Undefined)
}

// NeighborAllgather is MPI_Neighbor_allgather.
func (l *Library) NeighborAllgather(
	form Form, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.neighbors(form, comm.NeighborAllgather, equal(src, n, t), equal(dst, m, u), c)
}

// NeighborAllgatherv is MPI_Neighbor_allgatherv.
func (l *Library) NeighborAllgatherv(
	form Form, src Address, n int, t *Type, dst Address, ms, to Ints, u *Type, c *Comm,
) (*Request, error) {
	return l.neighbors(form, comm.NeighborAllgatherv, equal(src, n, t), varied(dst, ms, to, u), c)
}

// NeighborAlltoall is MPI_Neighbor_alltoall.
func (l *Library) NeighborAlltoall(
	form Form, src Address, n int, t *Type, dst Address, m int, u *Type, c *Comm,
) (*Request, error) {
	return l.neighbors(form, comm.NeighborAlltoall, equal(src, n, t), equal(dst, m, u), c)
}

// NeighborAlltoallv is MPI_Neighbor_alltoallv.
func (l *Library) NeighborAlltoallv(form Form, src Address, ns, from Ints, t *Type, dst Address, ms, to Ints, u *Type,
	c *Comm,
) (*Request, error) {
	return l.neighbors(form, comm.NeighborAlltoallv, varied(src, ns, from, t), varied(dst, ms, to, u), c)
}

// NeighborAlltoallw is MPI_Neighbor_alltoallw.
func (l *Library) NeighborAlltoallw(form Form, src Address, ns, from Ints, ts Handles[*Type], dst Address, ms, to Ints,
	us Handles[*Type], c *Comm,
) (*Request, error) {
	return l.neighbors(form, comm.NeighborAlltoallv, typed(src, ns, from, ts), typed(dst, ms, to, us), c)
}
