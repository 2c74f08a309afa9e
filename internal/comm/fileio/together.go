package fileio

import (
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// share is what a rank tells the others at the start of a collective access.
type share struct {
	verdict    verdict
	lo, hi     int // the offsets between which its bytes lie
	size, runs int
	ranks      int // that have any bytes
	unordered  bool
	more       bool
}

func (s share) meets(lo, hi int) bool { return s.size > 0 && s.lo < hi && lo < s.hi }

// Runs that are this long on average are moved by their own rank.
const (
	localRun  = 32 << 10
	remoteRun = 1 << 20
)

// moveTogether is move for a collective access. The ranks always meet before any byte moves, so that it follows all
// that they have done before, and again afterwards, so that it fails for all if it fails for one.
func (x *transfer) moveTogether(s stretch, b datatype.Buffer, failure error, more bool) (n int, anyMore bool, err error) {
	offset, oneRun := s.oneRun()
	apart := x.apart
	if !apart && x.movesOwnRun() { // if none has more than a run, they need not gather their shares
		scattered, others := truth(s.size > 0 && !oneRun), truth(more)
		if err = x.team.agree(x.kind(), failure, &scattered, &others); err != nil {
			return 0, false, err
		}
		apart, anyMore = scattered == 0, others != 0
	}
	var shares []share
	var all share
	if !apart {
		if shares, all, err = x.gatherShares(s, failure, more); err != nil {
			return 0, false, err
		}
		apart, anyMore = !x.aggregates(shares, all), all.more
	}
	switch {
	case failure != nil:
		err = failure
	case apart && oneRun && s.size > 0 && b.Layout == nil:
		n, err = x.file.disk.move(x.Write, b.Bytes(), offset)
	case apart:
		n, err = x.file.moveAlone(x.Write, s, b)
	case x.Write:
		n, err = s.size, x.aggregate(s, b, shares, all)
	default:
		var end int
		end, err = x.file.disk.size()
		if err = x.team.agree(x.kind(), err, &end); err != nil {
			return 0, false, err
		}
		n, all.hi = s.before(end), min(all.hi, end)
		err = x.aggregate(s.part(0, n), b, shares, all)
	}
	if err == nil && x.Whole && n < s.size {
		err = errclass.IO.Errorf("%s ends too soon: %w", x.file.name, io.ErrUnexpectedEOF)
	}
	if err = x.team.agree(x.kind(), err); err != nil {
		return 0, false, err
	}
	return n, anyMore, nil
}

// gatherShares returns every rank's share, and their total. It fails for all if one has failed.
func (x *transfer) gatherShares(s stretch, failure error, more bool) ([]share, share, error) {
	own, t := share{size: s.size, more: more}, x.team
	if s.size > 0 {
		runs, ascending := s.shape()
		own.lo, own.hi = s.bounds()
		own.ranks, own.runs, own.unordered = 1, runs, !ascending
	}
	own.verdict = t.verdictOn(failure)
	shares, err := gather(t, x.kind(), own, &t.shares)
	all := total(shares)
	return shares, all, cmp.Or(failure, err, t.failure(all.verdict))
}

// total returns the share of all ranks together.
func total(shares []share) share {
	all := share{lo: math.MaxInt}
	for _, s := range shares {
		if s.size > 0 {
			all.lo, all.hi = min(all.lo, s.lo), max(all.hi, s.hi)
		}
		all.size, all.runs, all.ranks = all.size+s.size, all.runs+s.runs, all.ranks+s.ranks
		all.verdict = max(all.verdict, s.verdict)
		all.unordered, all.more = all.unordered || s.unordered, all.more || s.more
	}
	return all
}

func (x *transfer) policy() int {
	if x.Write {
		return x.tuning.writes
	}
	return x.tuning.reads
}

// movesOwnRun reports whether ranks that have one run each would do without aggregators, wherever those runs lie.
func (x *transfer) movesOwnRun() bool {
	return x.policy() == never || x.policy() == automatic && x.file.local
}

// aggregates reports whether to go through aggregators. All ranks come to the same answer.
func (x *transfer) aggregates(shares []share, all share) bool {
	policy := x.policy()
	if all.size == 0 || all.unordered || policy != automatic {
		return all.size > 0 && !all.unordered && policy == always
	}
	if mean := all.size / all.runs; all.ranks == 1 || mean >= remoteRun || x.file.local && mean >= localRun {
		return false
	} else if all.runs == all.ranks { // one system call each is only too many for a server
		return !x.file.local
	}
	active := slices.DeleteFunc(slices.Clone(shares), func(s share) bool { return s.size == 0 })
	slices.SortFunc(active, func(a, b share) int { return cmp.Compare(a.lo, b.lo) })
	for i := 1; i < len(active); i++ {
		if active[i].lo < active[i-1].hi {
			return true
		}
	}
	return false
}
