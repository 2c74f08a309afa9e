package fileio

import (
	"cmp"
	"context"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// leastChunk is what an aggregator takes before a short access is spread over more of them.
const leastChunk = 256 << 10

// chunkSize returns how much of the file an aggregator has in one round, of an access that spans some bytes.
func (t *tuning) chunkSize(span int) int {
	if t.unit > t.bufferSize {
		return t.bufferSize
	}
	units := (max(span/t.aggregators, leastChunk) + t.unit - 1) / t.unit
	return min(units, t.bufferSize/t.unit) * t.unit
}

// aggregation is a collective access that goes through aggregators.
type aggregation struct {
	transfer
	own    stretch
	buffer datatype.Buffer
	shares []share
	done   int        // bytes of own that lie before the next chunk
	space  *workspace // nil until this rank has had a chunk

	requests []comm.Request // of this round
	failure  error          // the disk's. The rounds go on without it, so that no rank is left waiting.
}

// aggregate moves the file in rounds of one chunk for each aggregator.
func (x *transfer) aggregate(own stretch, b datatype.Buffer, shares []share, all share) error {
	a := aggregation{transfer: *x, own: own, buffer: b, shares: shares}
	size, aggregators := x.tuning.chunkSize(all.hi-all.lo), x.file.byTurns[:x.tuning.aggregators]
	sparse := (all.hi-all.lo)/4 > all.size
	if x.Write && x.team.Rank() == aggregators[0] && all.size >= all.hi-all.lo {
		x.file.disk.expect(all.lo, all.hi-all.lo)
	}
	for chunk := all.lo / size; chunk*size < all.hi; {
		mine, local := -1, piece{}
		for range aggregators {
			// A chunk has the same aggregator in every access, so a server need not move its locks.
			aggregator := aggregators[chunk%len(aggregators)]
			if p := a.offer(aggregator, chunk*size, (chunk+1)*size); aggregator == x.team.Rank() {
				mine, local = chunk, p
			}
			chunk++
		}
		var err error
		if mine >= 0 {
			err = a.serve(mine*size, size, local)
		}
		if err = cmp.Or(err, x.team.await(a.requests)); err == nil && sparse {
			chunk, err = a.nextChunk(size)
		}
		if a.requests = a.requests[:0]; err != nil {
			return err
		}
	}
	if a.space != nil {
		a.space.giveBack()
	}
	return a.failure
}

// nextChunk returns the first chunk in which any rank has bytes left.
func (a *aggregation) nextChunk(size int) (int, error) {
	negated := -math.MaxInt / 2
	if a.done < a.own.size {
		negated = -a.own.offset(a.own.position + a.done)
	}
	err := a.team.agree(a.kind(), nil, &negated)
	return -negated / size, err
}

// piece is a rank's bytes in a chunk.
type piece struct {
	rank   int
	layout *datatype.Type  // in the chunk; nil if there are none
	data   datatype.Buffer // where this rank's own are
}

// offer tells an aggregator of this rank's bytes in its chunk, if it expects to be told, and starts to move them.
func (a *aggregation) offer(aggregator, lo, hi int) piece {
	t := a.team
	p := piece{rank: t.Rank()}
	if !a.shares[p.rank].meets(lo, hi) {
		return p
	}
	if n := a.own.part(a.done, a.own.size-a.done).before(hi); n > 0 {
		p.layout, p.data = a.own.part(a.done, n).layout(lo), a.buffer.Slice(a.done, n)
		a.done += n
	}
	switch {
	case aggregator == p.rank:
	case p.layout == nil:
		a.requests = append(a.requests, t.Isend(datatype.Raw(nil), aggregator, tagLayout, false))
	default:
		layout := t.Isend(datatype.Raw(p.layout.AppendLayout(nil)), aggregator, tagLayout, false)
		a.requests = append(a.requests, layout, a.pass(p.data, aggregator, a.Write))
	}
	return p
}

func (a *aggregation) pass(b datatype.Buffer, peer int, send bool) comm.Request {
	if send {
		return a.team.Isend(b, peer, tagData, false)
	}
	return a.team.Irecv(b, peer, tagData)
}

// collect returns the pieces of a chunk, and the part of it that they lie in.
func (a *aggregation) collect(origin, size int, own piece) (pieces []piece, lo, hi int, err error) {
	var encoded []byte
	lo = size
	for rank, s := range a.shares {
		p := own
		if rank != own.rank {
			if p = (piece{rank: rank}); !s.meets(origin, origin+size) {
				continue
			}
			status, err := a.team.Probe(context.Background(), rank, tagLayout)
			if err == nil {
				encoded = resize(encoded, status.Size)
				_, err = a.team.Recv(datatype.Raw(encoded), rank, tagLayout)
			}
			if err != nil {
				return nil, 0, 0, err
			} else if len(encoded) > 0 {
				p.layout = datatype.DecodeLayout(encoded)
			}
		}
		if p.layout != nil {
			lb, extent := p.layout.TrueExtent()
			pieces, lo, hi = append(pieces, p), min(lo, lb), max(hi, lb+extent)
		}
	}
	return pieces, lo, hi, nil
}

// serve is the aggregator's part in a round.
func (a *aggregation) serve(origin, size int, own piece) error {
	pieces, lo, hi, err := a.collect(origin, size, own)
	if len(pieces) == 0 {
		return err
	}
	if a.space == nil {
		a.space = borrow(size)
	}
	t, disk, chunk := a.team, &a.file.disk, a.space.bytes
	if !a.Write && a.failure == nil {
		var n int
		n, a.failure = disk.read(chunk[lo:hi], origin+lo)
		clear(chunk[lo+n : hi]) // a hole at the end, which this host has yet to learn of
	}
	var passing []comm.Request
	for _, p := range pieces {
		if p.rank != own.rank {
			passing = append(passing, a.pass(within(chunk, p.layout), p.rank, !a.Write))
		}
	}
	if !a.Write {
		if own.layout != nil {
			datatype.Transcribe(own.data, within(chunk, own.layout))
		}
		return t.await(passing)
	}
	if own.layout != nil {
		datatype.Transcribe(within(chunk, own.layout), own.data)
	}
	a.space.cover.reset(hi)
	for _, p := range pieces {
		datatype.Buffer{Size: p.layout.Size(), Layout: p.layout}.Pieces(0, p.layout.Size(), a.space.cover.mark)
	}
	// Others wait for this rank's data too, and would do so for as long as the disk takes.
	if err := cmp.Or(t.await(passing), t.await(a.requests)); err != nil {
		return err
	}
	a.requests = a.requests[:0]
	for from := a.space.cover.next(lo, true); from < hi && a.failure == nil; {
		to := a.space.cover.next(from, false)
		a.failure, from = disk.write(chunk[from:to], origin+from), a.space.cover.next(to, true)
	}
	return nil
}
