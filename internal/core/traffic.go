package core

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// This file counts who sends how much to whom, for --profile. It goes by what the program asks for, and not by the
// messages that an algorithm makes of that. So a collective counts only if it has a part for or from each rank.

// CountTraffic starts the count, unless there is no recorder, or the process is not the rank that it was made for.
func (i *Instance) CountTraffic(r *tally.Recorder) {
	if r != nil && len(r.Peers) == i.World.Size()+1 {
		i.traffic = &r.Books
		i.Engine.CountTraffic(i.traffic)
	}
}

// Given returns the bytes that the rank has put into its latest collective, if those are being profiled.
func (c *Comm) Given() int { return int(c.given.Load()) }

// noteCollective takes a call that has been checked.
func (c *Comm) noteCollective(k *Call) {
	if c.Instance.traffic != nil {
		c.countCollective(&k.Call)
	}
}

func (c *Comm) countCollective(k *coll.Call) {
	c.given.Store(int64(k.Src.Size))
	c.gifts(k, func(g comm.Gift) { c.Instance.traffic.Peer(int(g.Process)).Given.Add(g.Bytes) })
}

// describe fills in what C needs to count a call that it repeats.
func (c *Comm) describe(r *comm.Recording, k *coll.Call) {
	if r.Op, r.Bytes = k.Op, k.Src.Size; k.Does == comm.Bcast {
		r.Bytes = int(k.Length)
	}
	if c.Instance.traffic != nil {
		c.gifts(k, func(g comm.Gift) { r.Gifts = append(r.Gifts, g) })
	}
}

// NoteBytes sets what Given returns, for a call that C has counted.
func (c *Comm) NoteBytes(bytes int64) { c.given.Store(bytes) }

func (c *Comm) gifts(k *coll.Call, each func(comm.Gift)) {
	give := func(rank, bytes int) {
		if bytes > 0 && rank >= 0 {
			each(comm.Gift{Process: c.peers.processes[rank], Bytes: bytes})
		}
	}
	part := func(i, parts int) int {
		if k.SrcCounts != nil {
			return k.SrcCounts[i] * int(k.Src.Element.Size)
		}
		return k.Src.Size / parts
	}
	switch k.Kind &^ comm.Nonblocking {
	case comm.Gather, comm.Gatherv:
		give(int(k.Root), k.Src.Size)
	case comm.Scatter, comm.Scatterv, comm.Alltoall, comm.Alltoallv:
		for rank := 0; rank < c.peers.Size() && k.Src.Size > 0; rank++ {
			give(rank, part(rank, c.peers.Size()))
		}
	case comm.NeighborAllgather, comm.NeighborAllgatherv:
		for _, e := range k.Neighbors.Out {
			give(e.Rank, k.Src.Size)
		}
	case comm.NeighborAlltoall, comm.NeighborAlltoallv:
		for _, e := range k.Neighbors.Out {
			give(e.Rank, part(e.Part, k.Neighbors.OutParts))
		}
	}
}

// counting returns a function that starts a persistent collective, and counts it each time.
func (c *Comm) counting(k *Call, start func() comm.Request) func() comm.Request {
	if c.Instance.traffic == nil {
		return start
	}
	kept := k.Call
	kept.SrcCounts = slices.Clone(kept.SrcCounts)
	return func() comm.Request {
		c.countCollective(&kept)
		return start()
	}
}

// CountAccess counts bytes that have gone to a rank's part of the window or, if taken, have come from it.
func (w *Win) CountAccess(rank, bytes int, taken bool) {
	books := w.comm.Instance.traffic
	if books == nil || uint(rank) >= uint(w.Size()) {
		return
	}
	if peer := books.Peer(int(w.comm.peers.processes[rank])); taken {
		peer.Taken.Add(bytes)
	} else {
		peer.Given.Add(bytes)
	}
}
