package check

import (
	"cmp"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/datatype"
)

// span is the bytes from lo up to hi.
type span struct{ lo, hi int }

func (s span) meets(t span) bool { return s.lo < t.hi && t.lo < s.hi }

// area is where some data lies, in this process or in a window.
type area struct {
	at, size int
	layout   *datatype.Type // nil if it has no gaps
}

func areaOf(b datatype.Buffer) area { return area{int(uintptr(b.Base)), b.Size, b.Layout} }

func (a area) items() int { return (a.size + a.layout.Size() - 1) / a.layout.Size() }

func (a area) bounds() span {
	if a.layout == nil || a.size == 0 {
		return span{a.at, a.at + a.size}
	}
	f, _ := a.layout.Footprint(a.items()) // the face has made a buffer of them
	return span{a.at + f.Lo, a.at + f.Hi}
}

// These bound the work and the memory that go into layouts. Areas of more runs are taken to meet nothing.
const (
	maxRuns     = 1 << 18
	maxKeptRuns = 1 << 21
)

// shape is the runs of an area that begins at 0, in rising order and apart from each other.
type shape struct {
	runs  []span
	twice bool // the area has some byte more than once
}

// shapes remembers some. Checker.mu guards it.
type shapes struct {
	known map[area]shape
	runs  int
}

func (s *shapes) of(a area) shape {
	if a.at = 0; a.size == 0 {
		return shape{}
	} else if a.layout == nil {
		return shape{runs: []span{{0, a.size}}}
	} else if known, ok := s.known[a]; ok {
		return known
	}
	var made shape
	if a.survey().Runs <= maxRuns {
		datatype.Buffer{Size: a.size, Layout: a.layout}.Pieces(0, a.size, func(at, n int) {
			made.runs = append(made.runs, span{at, at + n})
		})
		made.sort()
	}
	if s.runs += len(made.runs) + 1<<10; s.known == nil || s.runs > maxKeptRuns {
		s.known, s.runs = map[area]shape{}, len(made.runs)
	}
	s.known[a] = made
	return made
}

func (a area) survey() datatype.Survey {
	_, extent := a.layout.Extent()
	return a.layout.Survey().Repeated(a.items(), extent)
}

func (s *shape) sort() {
	slices.SortFunc(s.runs, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	merged := s.runs[:1]
	for _, r := range s.runs[1:] {
		if last := &merged[len(merged)-1]; r.lo <= last.hi {
			s.twice, last.hi = s.twice || r.lo < last.hi, max(last.hi, r.hi)
		} else {
			merged = append(merged, r)
		}
	}
	s.runs = merged
}

// hasTwice reports whether an area has some byte more than once.
func (s *shapes) hasTwice(a area) bool {
	return !a.ascends() && s.of(a).twice
}

// ascends reports whether an area's bytes lie in the order of its packed form.
func (a area) ascends() bool {
	return a.layout == nil || a.size == 0 || a.survey().Sequence == datatype.Ascending
}

// common returns the first bytes that two areas have in common.
func (s *shapes) common(a, b area) (span, bool) {
	if !a.bounds().meets(b.bounds()) {
		return span{}, false
	}
	for x, y := s.of(a).runs, s.of(b).runs; len(x) > 0 && len(y) > 0; {
		p, q := span{a.at + x[0].lo, a.at + x[0].hi}, span{b.at + y[0].lo, b.at + y[0].hi}
		switch {
		case p.meets(q):
			return span{max(p.lo, q.lo), min(p.hi, q.hi)}, true
		case p.hi <= q.lo:
			x = runsAfter(x, q.lo-a.at)
		default:
			y = runsAfter(y, p.lo-b.at)
		}
	}
	return span{}, false
}

// runsAfter drops the runs that end at an offset or before.
func runsAfter(runs []span, offset int) []span {
	i, _ := slices.BinarySearchFunc(runs, offset+1, func(r span, end int) int { return cmp.Compare(r.hi, end) })
	return runs[i:]
}

// checksum covers the first n bytes of a buffer's packed form. It is the same in every process.
func checksum(b datatype.Buffer, n int) (sum uint32) {
	table := crc32.MakeTable(crc32.Castagnoli) // which is made once, and uses the processor's instruction
	if b.Layout == nil {
		return crc32.Checksum(b.Bytes()[:n], table)
	}
	room, ok := packingRooms.Get().(*[16 << 10]byte)
	if !ok {
		room = new([16 << 10]byte)
	}
	defer packingRooms.Put(room)
	for done := 0; done < n; done += len(room) {
		part := room[:min(len(room), n-done)]
		b.Pack(part, done)
		sum = crc32.Update(sum, table, part)
	}
	return sum
}

var packingRooms sync.Pool
