package tally

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/site"
)

func create(t testing.TB, events int) (*File, *Recorder) {
	t.Helper()
	f, err := Create(filepath.Join(t.TempDir(), "tally"), 2, events)
	if err != nil {
		t.Fatal(err)
	}
	r, err := open(f.Path)
	if err != nil {
		t.Fatal(err)
	}
	return f, r
}

// read returns only the calls that have been made.
func read(t *testing.T, f *File) (*Record, []Span) {
	t.Helper()
	record, trace, err := f.Read(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	spans := slices.Collect(trace)
	record.Calls = slices.DeleteFunc(record.Calls, func(c Call) bool { return c.Count == 0 })
	return record, spans
}

// send stands for a function of package mpi.
//
//go:noinline
func send(r *Recorder, bytes int, work func()) {
	t := r.Begin("MPI_Send")
	if work != nil {
		work()
	}
	t.End(bytes)
}

func TestSheetKeepsTracksOnTheirOwnCacheLines(t *testing.T) {
	if at, size := unsafe.Offsetof(Sheet{}.Tracks), unsafe.Sizeof(Track{}); at%64 != 0 || size != 64 {
		t.Errorf("tracks of %d bytes from %d on", size, at)
	}
}

func TestTimesAreSecondsOnEitherClock(t *testing.T) {
	for _, counter := range []bool{false, counterIsSteady()} {
		f, r := create(t, 0)
		f.clock, r.clock = newClock(counter), newClock(counter)
		f.start = f.clock.moment()
		var inside time.Duration
		before := time.Now()
		send(r, 8, func() {
			start := time.Now()
			time.Sleep(30 * time.Millisecond)
			inside = time.Since(start)
		})
		outside := time.Since(before)
		record, _ := read(t, f)
		if got := record.Calls[0].Time; got < inside*99/100 || got > outside*101/100 || record.InMPI != got {
			t.Errorf("counter %t: %v, and %v in all, for a call of between %v and %v", counter, got, record.InMPI, inside, outside)
		}
	}
}

func TestAFileThatNobodyOpensHasNoRecord(t *testing.T) {
	f, err := Create(filepath.Join(t.TempDir(), "tally"), 2, 0)
	if err != nil {
		t.Fatal(err)
	}
	if record, _, err := f.Read(time.Now()); record != nil || err != nil {
		t.Errorf("got %v, %v", record, err)
	}
}

func TestMoreThreadsThanTracksLoseNoCall(t *testing.T) {
	const threads, calls = NumTracks + 44, 200
	f, r := create(t, 0)
	var inside, all sync.WaitGroup
	inside.Add(threads)
	for range threads {
		all.Go(func() {
			work := func() { inside.Done(); inside.Wait() }
			for range calls {
				send(r, 3, work)
				work = nil
			}
		})
	}
	all.Wait()
	record, _ := read(t, f)
	if c := record.Calls; len(c) != 1 || c[0].Count != threads*calls || c[0].Bytes != 3*threads*calls || record.Threads != NumTracks {
		t.Errorf("got %+v", record)
	}
}

func TestACallInProgressLastsToTheEnd(t *testing.T) {
	f, r := create(t, 8)
	send(r, 0, func() {
		time.Sleep(10 * time.Millisecond)
		record, spans := read(t, f)
		if c := record.Calls[0]; c.Count != 1 || !c.Unfinished || c.Time < 9*time.Millisecond || len(spans) != 1 || !spans[0].Unfinished {
			t.Errorf("got %+v and %+v", c, spans)
		}
	})
}

func TestATraceKeepsTheFirstAndTheLatestCalls(t *testing.T) {
	for calls, want := range map[int][]uint64{3: {0, 1, 2}, 6: {0, 1, 2, 3, 4, 5}, 7: {0, 1, 2, 4, 5, 6}, 101: {0, 1, 2, 98, 99, 100}} {
		f, r := create(t, 6)
		for i := range calls {
			send(r, i, nil)
		}
		_, spans := read(t, f)
		var got []uint64
		next := uint64(0)
		for _, s := range spans {
			if got, next = append(got, s.Bytes), next+s.Dropped+1; next != s.Bytes+1 {
				t.Errorf("%d calls: %d are said to be dropped before call %d", calls, s.Dropped, s.Bytes)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d calls: kept %v", calls, got)
		}
	}
}

func TestSitesWithoutRoomAreCountedByFunction(t *testing.T) {
	for _, padding := range []int{0, 1000} { // it is the lines that run out, or the text
		const sites = 3 << IndexBits
		f, r := create(t, 0)
		for i := range sites {
			at := site.Site{File: strings.Repeat("x", padding+i%(padding+1)), Line: i + 1}
			name := []string{"MPI_Send", "MPI_Recv"}[i%2]
			timer := r.take(r.Learn(uintptr(4096+i), uintptr(i%2), name, at))
			timer.track.Since = r.clock.now()
			timer.End(0)
		}
		record, _ := read(t, f)
		counts := map[string]uint64{}
		for _, c := range record.Calls {
			if counts[c.Name] += c.Count; c.Site.Line != 0 && c.Count != 1 {
				t.Errorf("%d calls at line %d", c.Count, c.Site.Line)
			}
		}
		if counts["MPI_Send"] != sites/2 || counts["MPI_Recv"] != sites/2 {
			t.Errorf("got %v", counts)
		}
	}
}

func TestProcessesOfARankAddUp(t *testing.T) {
	f, first := create(t, 0)
	second := Open(func(string) string { return f.Path }, func(text string) { t.Error(text) })
	send(first, 1, nil)
	send(second, 2, nil)
	if record, _ := read(t, f); len(record.Calls) != 2 || record.Calls[0].Bytes != 1 || record.Calls[1].Bytes != 2 {
		t.Errorf("got %+v", record.Calls)
	}
}

func TestAnotherReleasesFileIsLeftAlone(t *testing.T) {
	f, r := create(t, 0)
	r.Sheet.Version++
	var warning string
	if Open(func(string) string { return f.Path }, func(text string) { warning = text }) != nil || !strings.Contains(warning, "releases") {
		t.Errorf("the warning is %q", warning)
	}
}

func TestRubbishIsReadWithinBounds(t *testing.T) {
	f, _ := create(t, 64)
	rubbish := make([]byte, f.preamble.size())
	_, _ = rand.NewChaCha8([32]byte{}).Read(rubbish)
	if err := os.WriteFile(f.Path, rubbish, 0o600); err != nil {
		t.Fatal(err)
	}
	if record, spans := read(t, f); len(record.Calls) > numLines || len(spans) > 64+NumTracks {
		t.Errorf("%d calls and %d spans", len(record.Calls), len(spans))
	}
}

func BenchmarkCall(b *testing.B) {
	_, r := create(b, 0)
	for b.Loop() {
		send(r, 8, nil)
	}
}
