package profile

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/usage"
	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// figures are a simulated rank's, in seconds of a job of 100. It spends the rest in an Allreduce.
type figures struct {
	outside, cpu, queued float64
	threads              int
}

func busy(outside float64) figures { return figures{outside: outside, cpu: outside} }

func duration(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func simulated(number, size int, f figures) *link.RankProfile {
	inMPI := duration(100 - f.outside)
	return &link.RankProfile{
		Job: 1, Rank: number, Size: size, Joined: true, Finalized: true,
		Usage: usage.Usage{Wall: duration(100), CPU: duration(f.cpu), Queued: duration(f.queued), MaxRSS: 900<<20 + int64(number)<<14},
		Record: &tally.Record{InMPI: inMPI, Last: duration(100), Threads: max(f.threads, 1), Calls: []tally.Call{
			{Name: "MPI_Allreduce", Site: site.Site{File: "/src/step.c", Line: 42}, Count: 1000, Bytes: 8000, Time: inMPI, Longest: inMPI / 500},
		}},
	}
}

func profileOf(ranks ...figures) *profile {
	p := newProfile()
	for i, f := range ranks {
		p.add(Source{Host: fmt.Sprint("node", i/2), Job: 1}, simulated(i, len(ranks), f))
	}
	p.settle()
	return p
}

func TestConclusions(t *testing.T) {
	asleep := func(outside float64) figures { return figures{outside: outside} }
	for name, c := range map[string]struct {
		ranks   []figures
		finding finding
		says    string
	}{
		"even work":             {[]figures{busy(95), busy(97), busy(92), busy(96)}, nothing, "^No rank holds up the others. The ranks spend 5.0% "},
		"one rank":              {[]figures{busy(99)}, nothing, "^The rank spends 1.0% of its time"},
		"more work":             {[]figures{busy(50), busy(50), busy(99), busy(51)}, lateRanks, `^The other ranks wait for rank 2 on node1\. Rank 2 spends 99.0 s .* MPI_Allreduce at step.c:42\.$`},
		"a sleeper":             {[]figures{asleep(1), asleep(99)}, lateRanks, "^Rank 0 waits for rank 1 on node0. Rank 1 spends"},
		"a slow host":           {[]figures{busy(60), busy(60), busy(98), busy(99)}, lateRanks, "wait for ranks 2-3 on node1. Rank 3 spends"},
		"one far behind":        {[]figures{busy(10), busy(25), busy(10), busy(99), busy(10)}, lateRanks, "wait for rank 3 on"},
		"a core that is shared": {[]figures{busy(50), {99, 50, 49, 1}, busy(50)}, starvedRanks, "wait for rank 1 on node0. Rank 1 has no core for 49.0 s"},
		"turns on the cores":    {[]figures{{70, 45, 27, 1}, {99, 46, 53, 1}, {80, 45, 40, 1}, {85, 44, 42, 1}}, crowded, "^Cores are short.* its start.$"},
		"a sleeper, and turns":  {[]figures{{38, 1, 52, 1}, {79, 1, 53, 1}, {38, 2, 70, 1}}, crowded, "Rank 1 may also be late: it spends 79.0 s"},
		"more work, and turns":  {[]figures{{60, 30, 32, 1}, {99, 60, 39, 1}, {62, 30, 35, 1}, {58, 30, 30, 1}}, lateRanks, "wait for rank 1 on"},
		"all communicate":       {[]figures{busy(30), busy(32), busy(29)}, mostlyMPI, "spend 70% .* Most goes to MPI_Allreduce at step.c:42. No one rank"},
		"a manager":             {[]figures{busy(2), busy(97), busy(96), busy(98)}, idleRanks, "^MPI takes 98% of the time of rank 0 on node0, "},
		"a listening thread":    {[]figures{{0, 95, 0, 2}, busy(95)}, idleRanks, "Threads call MPI at the same time"},
		"late, with threads":    {[]figures{{20, 20, 0, 4}, {90, 90, 0, 4}}, lateRanks, "for rank 1 .* Threads call MPI"},
	} {
		p := profileOf(c.ranks...)
		if got := paragraph(p.conclusion()); p.jobs[0].verdict.finding != c.finding || !regexp.MustCompile(c.says).MatchString(got) {
			t.Errorf("%s: finding %d: %s", name, p.jobs[0].verdict.finding, got)
		}
	}
}

func TestImbalanceIsWhatAnEvenShareWouldSave(t *testing.T) {
	p := profileOf(busy(40), busy(40), busy(100), busy(60))
	if got, want := p.facts()[0], "Imbalance outside MPI: 40%. An even share would save up to 40.0 s of 100 s."; got != want {
		t.Errorf("got %q", got)
	}
}

// large simulates a stencil on a cube of 4,096 ranks, of which some are late.
func large(late func(rank int) bool, name func(kind string, number int) string) *profile {
	const size = 4096
	p, noise := newProfile(), rand.New(rand.NewPCG(1, 2))
	var small []tally.Call
	for i := range 30 {
		small = append(small, tally.Call{
			Name: []string{"MPI_Waitall", "MPI_Isend", "MPI_Irecv", "MPI_Ineighbor_alltoallw"}[i%4],
			Site: site.Site{Function: name("exchange", i)}, Count: 1 << 20, Bytes: 1 << 34, Time: duration(0.2), Longest: time.Millisecond,
		})
	}
	for number := range size {
		f := figures{outside: 58 + 4*noise.Float64(), queued: noise.Float64()}
		if late(number) {
			f.outside = 93
		}
		f.cpu = f.outside
		r := simulated(number, size, f)
		r.Record.Calls[0].Time -= duration(6)
		r.Record.Calls = append(r.Record.Calls, small...)
		for _, step := range []int{1, 16, 256, size - 256, size - 16, size - 1} {
			r.Record.Flows = append(r.Record.Flows, tally.Flow{Peer: (number + step) % size, Messages: 1 << 20, Bytes: 1 << 30})
		}
		p.add(Source{Host: name("node", number/64), Job: 1, Command: "./stencil 2048"}, r)
	}
	p.settle()
	return p
}

func plainName(kind string, number int) string { return fmt.Sprint(kind, number) }

func longName(kind string, number int) string {
	return fmt.Sprint(strings.Repeat(kind+"\n::", 40), number)
}

func TestTheSummaryOf4096RanksFitsAScreen(t *testing.T) {
	for says, late := range map[string]func(int) bool{
		"wait for rank 2917 on":            func(rank int) bool { return rank == 2917 },
		"wait for ranks 640-703 on":        func(rank int) bool { return rank/64 == 10 },
		`wait for 586 ranks (0,7,14,...).`: func(rank int) bool { return rank%7 == 0 },
		"the ranks spend 40% of":           func(int) bool { return false },
	} {
		for _, name := range []func(string, int) string{plainName, longName} {
			p := large(late, name)
			p.lostHosts = slices.Repeat([]string{name("node", 64)}, 50)
			text := p.summary()
			if first, _, _ := strings.Cut(text, "\n"); rowsOnScreen(text) >= screenRows || !strings.Contains(first, says) {
				t.Errorf("want %q in under %d rows, and have %d:\n%s", says, screenRows, rowsOnScreen(text), text)
			}
		}
	}
}

func pageOf(t *testing.T, p *profile) string {
	t.Helper()
	var b strings.Builder
	if err := p.writePage(&b); err != nil {
		t.Fatal(err)
	}
	// To look at it: go test -run Page -artifacts
	if err := os.WriteFile(filepath.Join(t.ArtifactDir(), "page.html"), []byte(b.String()), 0o666); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestThePageOf4096RanksShowsTheOneThatIsLate(t *testing.T) {
	text := pageOf(t, large(func(rank int) bool { return rank == 2917 }, plainName))
	if len(text) > 2<<20 || !strings.Contains(text, "<title>rank 2917 on node45\noutside MPI: 93.0 s") ||
		!strings.Contains(text, "<title>0-31 to 256-287: 32 GiB</title>") || strings.Contains(text, "%!") {
		t.Errorf("the page has %d bytes, and starts:\n%.6000s", len(text), text)
	}
}

func TestThePageKeepsNamesAsTextAndLoadsNothing(t *testing.T) {
	const hostile = `"'></title><img src=//x onerror=y>&`
	p := newProfile()
	for number, f := range []figures{busy(10), busy(90)} {
		for line := 1; line <= 2; line++ {
			r := simulated(number, 2, f)
			r.Record.Calls[0].Name, r.Record.Calls[0].Site = "<img>", site.Site{Function: hostile}
			r.Record.Flows = []tally.Flow{{Peer: 1 - number, Messages: 1, Bytes: 8}}
			p.add(Source{Host: hostile, Job: line, Line: line, Command: hostile}, r)
		}
	}
	p.status, p.ending, p.lostHosts = 1, hostile, []string{hostile}
	p.settle()
	text := pageOf(t, p)
	if found := regexp.MustCompile(`<(img|script|link|iframe|a|use|image)\b|url\(|@import|https?:|%!`).FindString(text); found != "" {
		t.Errorf("the page has %q", found)
	}
	if !strings.Contains(text, "&lt;/title&gt;&lt;img src=//x onerror=y&gt;&amp;") {
		t.Error("the name is missing")
	}
}

func TestAllToAllAmongThousandsKeepsTheHeaviestPairsAndEveryByte(t *testing.T) {
	const size = 1024
	p := newProfile()
	var total uint64
	for number := range size {
		r := simulated(number, size, busy(90))
		for peer := range size {
			bytes := uint64(1 + (number*31+peer*17)%1000)
			if number == 900 && peer == 3 {
				bytes = 5000
			}
			r.Record.Flows, total = append(r.Record.Flows, tally.Flow{Peer: peer, Messages: 1, Bytes: bytes}), total+bytes
		}
		if p.add(Source{Job: 1}, r); len(p.traffic.pairs) > 2*maxPairs {
			t.Fatalf("%d pairs are held", len(p.traffic.pairs))
		}
	}
	p.settle()
	listed, drawn := p.traffic.unlisted().Bytes, uint64(0)
	for _, pair := range p.traffic.pairs {
		listed += pair.Bytes
	}
	for _, bytes := range p.jobs[0].matrix.bytes {
		drawn += bytes
	}
	if most := p.traffic.pairs[0]; listed != total || drawn != total || most.from != 900 || most.to != 3 {
		t.Errorf("of %d bytes, %d are listed and %d drawn; the most go from %d to %d", total, listed, drawn, most.from, most.to)
	}
}

// feed plays an agent.
func feed(t *testing.T, c *Collector, host string, write func(send func(link.Profiled))) {
	t.Helper()
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		if _, err := link.AskTime(theirs); err != nil {
			t.Error(err)
		}
		write(func(message link.Profiled) {
			if err := link.WriteMessage(theirs, message); err != nil {
				t.Error(err)
			}
		})
	}()
	c.Receive(ours, Source{Host: host, Job: 1})
}

func TestTheTraceIsBoundedHoweverManyTasksThereAre(t *testing.T) {
	name := filepath.Join(t.TempDir(), "trace.json")
	if err := os.Symlink(os.DevNull, name); err != nil {
		t.Fatal(err)
	}
	c, err := Start(cmdline.Profile{Trace: name})
	if err != nil {
		t.Fatal(err)
	}
	const tasks, calls = launchEvents/mostEvents + 2, mostEvents
	spans := make([]tally.Span, calls)
	var current *tracedRank
	for task := range tasks {
		r := simulated(task, tasks, busy(1))
		r.Task, r.Record.Calls[0].Count = true, calls
		current = c.take(link.Profiled{Spans: spans}, Source{}, c.take(link.Profiled{Rank: r}, Source{}, current))
	}
	c.trace.end(current)
	var memory runtime.MemStats
	runtime.GC()
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > 32<<20 {
		t.Errorf("%d bytes are held", memory.HeapAlloc)
	}
	messages, err := c.Finish(0, "")
	if want := "has 4,194,304 calls, and has dropped 262,144 of 2 ranks"; err != nil || len(messages) != 1 || !strings.Contains(messages[0], want) {
		t.Errorf("got %q, %v", messages, err)
	}
}

func TestAHostThatBreaksOffIsNamed(t *testing.T) {
	name := filepath.Join(t.TempDir(), "p.json")
	c, err := Start(cmdline.Profile{Summary: true, Files: []string{name}})
	if err != nil {
		t.Fatal(err)
	}
	feed(t, c, "a", func(send func(link.Profiled)) {
		send(link.Profiled{Rank: simulated(0, 2, busy(90))})
		send(link.Profiled{End: true})
	})
	feed(t, c, "b", func(func(link.Profiled)) {})
	messages, err := c.Finish(125, "b is lost")
	if err != nil || !strings.Contains(messages[0], "Ranks on b are missing") {
		t.Fatalf("got %q, %v", messages, err)
	}
	var got struct {
		Status  int
		Missing []string
		Ranks   []struct{ Host string }
	}
	text, _ := os.ReadFile(name)
	if err := json.Unmarshal(text, &got); err != nil || got.Status != 125 || len(got.Missing) != 1 || len(got.Ranks) != 1 {
		t.Errorf("%v\n%s", err, text)
	}
}
