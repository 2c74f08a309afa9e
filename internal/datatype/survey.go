package datatype

// Sequence is how the runs of a type follow one another.
type Sequence uint8

// The sequences, from the best to the worst.
const (
	Ascending   Sequence = iota // each begins after the last has ended
	Overlapping                 // none begins before the last did
	Unordered
)

// Survey describes the runs of bytes that some items consist of.
type Survey struct {
	Runs     int // at most
	Sequence Sequence
	data     span
	last     int // where the last run begins
}

// Survey returns that of one item.
func (t *Type) Survey() (s Survey) {
	switch {
	case t.size == 0:
		return s
	case t.dense:
		return Survey{Runs: 1, data: t.data, last: t.data.lo}
	case t.inner != nil:
		return t.inner.Survey().Repeated(t.count, t.stride)
	}
	var item Survey
	for i, b := range t.blocks {
		if i == 0 || b.typ != t.blocks[i-1].typ {
			item = b.typ.Survey()
		}
		next := item.Repeated(b.count, b.typ.extent()).moved(b.displacement)
		if i == 0 {
			s = next
		} else {
			s = s.then(next)
		}
	}
	return s
}

// Repeated returns the survey of count copies, stride bytes apart.
func (s Survey) Repeated(count, stride int) Survey {
	if count <= 1 {
		return s
	}
	two, end := s.then(s.moved(stride)), s.moved((count-1)*stride)
	if two.Runs == 1 {
		end.last = s.last
	}
	return Survey{s.Runs + (count-1)*(two.Runs-s.Runs), two.Sequence, s.data.union(end.data), end.last}
}

func (s Survey) moved(by int) Survey {
	s.data, s.last = span{s.data.lo + by, s.data.hi + by}, s.last+by
	return s
}

func (s Survey) then(next Survey) Survey {
	both := Survey{s.Runs + next.Runs, max(s.Sequence, next.Sequence), s.data.union(next.data), next.last}
	switch {
	case next.data.lo < s.last:
		both.Sequence = Unordered
	case next.data.lo < s.data.hi:
		both.Sequence = max(both.Sequence, Overlapping)
	case next.data.lo == s.data.hi && both.Sequence == Ascending:
		if both.Runs--; next.Runs == 1 {
			both.last = s.last
		}
	}
	return both
}
