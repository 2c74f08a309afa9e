package coll

import "github.com/muster-mpi/muster/internal/comm"

// Sides makes a call an intercommunicator's, in which each group gets the data of the other. The runner has
// the ranks of both. The call's Root is a rank of its own group, and its counts are by the remote group's ranks,
// but for those of a ReduceScatterv.
type Sides struct {
	Local, Remote []int32 // the runner's ranks for each group's
	Rank          int     // in the local group
	HasRoot       bool    // the local group is the root's
}

// between runs an intercommunicator's collective. What a whole group gives or gets goes through its first rank.
func (x *execution) between(dst, src []byte) {
	s, root := x.Sides, int(x.Root)
	local := team{x.schedule(), &s.Local, s.Rank, len(s.Local)}
	remote := team{x.steps, &s.Remote, noRank, len(s.Remote)}
	in := x.partsOf(remote.size, x.DstCounts, x.Dst, len(dst)/remote.size)
	out := x.partsOf(remote.size, x.SrcCounts, x.Src, len(src)/remote.size)
	expectAll := func() {
		for rank := range remote.size {
			remote.expect(in.part(dst, rank), rank)
		}
	}
	postAll := func() {
		for rank := range remote.size {
			remote.post(out.part(src, rank), rank)
		}
	}
	// sum leaves the local group's src, combined, on its first rank.
	sum := func() (result []byte) {
		if s.Rank == 0 {
			result = local.Scratch(len(src))
		}
		reduce(&local, result, src, &x.Reduction, 0)
		return result
	}
	switch {
	case s.HasRoot && s.Rank != root:
	case s.HasRoot && x.Does == comm.Bcast:
		remote.post(src, 0)
	case s.HasRoot && x.Does == comm.Reduce:
		remote.expect(dst, 0)
	case s.HasRoot && (x.Does == comm.Gather || x.Does == comm.Gatherv):
		expectAll()
	case s.HasRoot:
		postAll()
	case x.Does == comm.Bcast:
		if s.Rank == 0 {
			remote.recv(dst, root)
		}
		bcast(&local, dst, 0)
	case x.Does == comm.Reduce:
		if ours := sum(); s.Rank == 0 {
			remote.post(ours, root)
		}
	case x.Does == comm.Gather, x.Does == comm.Gatherv:
		remote.post(src, root)
	case x.Does == comm.Scatter, x.Does == comm.Scatterv:
		remote.expect(dst, root)
	case x.Does == comm.Allreduce:
		if ours := sum(); s.Rank == 0 {
			remote.exchange(dst, 0, ours, 0)
		}
		bcast(&local, dst, 0)
	case x.Does == comm.ReduceScatter, x.Does == comm.ReduceScatterv:
		ours := sum()
		theirs, parts := local.Scratch(len(ours)), x.partsOf(local.size, x.SrcCounts, x.Src, len(dst))
		if s.Rank == 0 {
			remote.exchange(theirs, 0, ours, 0)
		}
		scatterv(&local, dst, theirs, &parts, 0)
	case x.Does == comm.Allgather, x.Does == comm.Allgatherv:
		remote.post(src, 0)
		if s.Rank == 0 {
			expectAll()
			remote.Wait()
		}
		bcast(&local, dst, 0)
	default:
		postAll()
		expectAll()
	}
	local.Wait()
}
