package match

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestAgainstLinearSearch grows and drains both queues, so that indexes come and go.
func TestAgainstLinearSearch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var receives Receives[int]
	var messages Messages[int]
	var posted, arrived []*Entry[int]
	take := func(model *[]*Entry[int], q *queue[int], got *Entry[int], fits func(*Entry[int]) bool) bool {
		i := slices.IndexFunc(*model, fits)
		if i < 0 && got == nil {
			return false
		}
		if i < 0 || got != (*model)[i] {
			t.Fatalf("found %+v, want entry %d", got, i)
		}
		q.Remove(got)
		*model = slices.Delete(*model, i, i+1)
		return true
	}
	for step := range 40_000 {
		e := &Entry[int]{Key: Key{r.Uint32N(2), r.Int32N(4), r.Int32N(4)}, Value: step}
		if receiving := step/200%2 == 0; receiving == (r.IntN(10) > 0) {
			e.Key = e.Key.widen(shape(r.IntN(int(numShapes))))
			if !take(&arrived, &messages.queue, messages.Find(e.Key), func(m *Entry[int]) bool { return e.Key.Accepts(m.Key) }) {
				receives.Push(e)
				posted = append(posted, e)
			}
		} else if !take(&posted, &receives.queue, receives.Find(e.Key), func(p *Entry[int]) bool { return p.Key.Accepts(e.Key) }) {
			messages.Push(e)
			arrived = append(arrived, e)
		}
	}
}

// BenchmarkFind takes the last of many receives or messages and puts it back. The time should not grow with their number.
func BenchmarkFind(b *testing.B) {
	for _, n := range []int{100, 100_000} {
		var receives Receives[int]
		var messages Messages[int]
		for i := range n {
			receives.Push(&Entry[int]{Key: Key{Tag: int32(i)}})
			messages.Push(&Entry[int]{Key: Key{Tag: int32(i)}})
		}
		last := Key{Tag: int32(n - 1)}
		b.Run(fmt.Sprint(n, "posted"), func(b *testing.B) {
			for b.Loop() {
				e := receives.Find(last)
				receives.Remove(e)
				receives.Push(e)
			}
		})
		b.Run(fmt.Sprint(n, "unexpected"), func(b *testing.B) {
			for b.Loop() {
				e := messages.Find(Key{Source: Any, Tag: last.Tag})
				messages.Remove(e)
				messages.Push(e)
			}
		})
	}
}
