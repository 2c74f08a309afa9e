package profile

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/wireup/tally"
)

const (
	// maxPairs are all those of 512 ranks. Beyond that only the heaviest are listed.
	maxPairs = 1 << 18
	// maxBlocks bounds the side of a job's matrix.
	maxBlocks = 128
	// otherJobs stands for a rank.
	otherJobs = -1
)

// traffic is who has sent how much to whom.
type traffic struct {
	total tally.Volume
	pairs []pair // in the end, the heaviest first

	pruned   bool   // some pairs have been left out
	lightest uint64 // the bytes of the last that was then kept
}

type pair struct {
	job      *job
	from, to int32
	tally.Volume
}

// matrix has all of a job's bytes, in blocks of some ranks.
type matrix struct {
	step, side int
	bytes      []uint64 // by rows, which are the senders; nil if there are none
}

func (t *traffic) add(j *job, rank int, flows []tally.Flow) {
	for _, f := range flows {
		from, to := rank, f.Peer
		if to >= j.size {
			to = otherJobs
		}
		if f.Taken {
			from, to = to, from
		}
		t.total.Messages, t.total.Bytes = t.total.Messages+f.Messages, t.total.Bytes+f.Bytes
		t.pairs = append(t.pairs, pair{j, int32(from), int32(to), tally.Volume{Messages: f.Messages, Bytes: f.Bytes}})
		if from != otherJobs && to != otherJobs {
			j.matrix.add(j.size, from, to, f.Bytes)
		}
		// Once pairs have been left out, most are lighter than all that were kept.
		if t.pruned && f.Bytes <= t.lightest {
			t.pairs = t.pairs[:len(t.pairs)-1]
		}
	}
	if len(t.pairs) > 2*maxPairs {
		t.settle()
	}
}

// settle adds up what both ranks of a pair have told, and keeps the heaviest pairs.
func (t *traffic) settle() {
	byRanks := func(a, b pair) int {
		return cmp.Or(a.job.member-b.job.member, a.job.inRun-b.job.inRun, int(a.from-b.from), int(a.to-b.to))
	}
	slices.SortFunc(t.pairs, byRanks)
	merged := t.pairs[:0]
	for _, p := range t.pairs {
		if last := len(merged) - 1; last >= 0 && byRanks(merged[last], p) == 0 {
			merged[last].Messages += p.Messages
			merged[last].Bytes += p.Bytes
		} else {
			merged = append(merged, p)
		}
	}
	slices.SortFunc(merged, func(a, b pair) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Messages, a.Messages), byRanks(a, b))
	})
	if t.pairs = merged; len(merged) > maxPairs {
		t.pairs, t.pruned, t.lightest = merged[:maxPairs], true, merged[maxPairs-1].Bytes
	}
}

// unlisted returns what the pairs leave out.
func (t *traffic) unlisted() tally.Volume {
	rest := t.total
	for _, p := range t.pairs {
		rest.Messages, rest.Bytes = rest.Messages-p.Messages, rest.Bytes-p.Bytes
	}
	return rest
}

func (m *matrix) add(ranks, from, to int, bytes uint64) {
	if m.bytes == nil {
		m.step = (ranks + maxBlocks - 1) / maxBlocks
		m.side = (ranks + m.step - 1) / m.step
		m.bytes = make([]uint64, m.side*m.side)
	}
	m.bytes[from/m.step*m.side+to/m.step] += bytes
}
