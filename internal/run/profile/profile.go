// Package profile gathers what the agents tell of each rank, draws a conclusion, and writes the summary, the files of
// --profile-file, and the trace. A launch has one profile, whatever jobs it runs.
package profile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/usage"
	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// maxListed bounds the ranks that are kept one by one: there may be millions of tasks.
const maxListed = 1 << 18

// Source says where a stream of profiles comes from.
type Source struct {
	Host    string
	Job     int // 1, or a job's place in an ensemble
	Line    int // of the ensemble's file, or 0
	Command string
}

// profile is all that is known of a launch.
type profile struct {
	jobs      []*job
	calls     []*call
	unlisted  int      // ranks beyond maxListed, which count only in the calls
	lostHosts []string // whose streams broke off
	status    int
	ending    string // the launcher's message, if any

	listed  int
	jobOf   map[jobKey]*job
	callOf  map[callKey]*call
	traffic traffic
}

// jobKey is a Source's Job, and a job's number in that run, which is above 1 if it was spawned.
type jobKey struct{ member, inRun int }

type job struct {
	jobKey
	number  int // in the launch; spawned jobs come last
	line    int
	command string
	size    int
	ranks   []*rank
	matrix  matrix
	verdict verdict
}

type rank struct {
	usage.Usage
	job          *job
	number       int
	host         string
	start        time.Duration
	task, joined bool
	recorded     bool          // it has called our library
	span         time.Duration // from its start to the end of MPI_Finalize, or to its own
	inMPI        time.Duration
	threads      int
	times        []callTime
}

type callTime struct {
	call *call
	time time.Duration
}

func (r *rank) outside() time.Duration { return max(r.span-r.inMPI, 0) }

// call sums up the calls of one function from one place.
type call struct {
	name          string
	site          site.Site
	count, bytes  uint64
	time, longest time.Duration
	unfinished    int // the ranks that ended in it
}

// callKey has only the part of a site that is shown, since a line may hold several calls, and hosts their own binaries.
type callKey struct {
	name string
	site site.Site
}

func (c *call) String() string {
	if c.site == (site.Site{}) {
		return c.name
	} else if c.site.File == "" && c.site.Function != "" {
		return fmt.Sprintf("%s in %s", c.name, c.place(60))
	}
	return fmt.Sprintf("%s at %s", c.name, c.place(60))
}

// place is the site in so many columns. Its end tells the most: a line, or a function without its scopes.
func (c *call) place(width int) string {
	text := c.site.String()
	if parameters := strings.LastIndexByte(text, '('); c.site.File == "" && len(text) > width && parameters > 0 {
		text = text[:parameters]
	}
	if runes := []rune(text); len(runes) > width {
		return "..." + string(runes[len(runes)-width+3:])
	}
	return text
}

// startsMPI reports whether the call's time is the launch's, and not the program's.
func (c *call) startsMPI() bool {
	return c.name == "MPI_Init" || c.name == "MPI_Init_thread" || c.name == "MPI_Session_init"
}

func newProfile() *profile { return &profile{jobOf: map[jobKey]*job{}, callOf: map[callKey]*call{}} }

// add takes a rank that has ended.
func (p *profile) add(from Source, in *link.RankProfile) *rank {
	key := jobKey{from.Job, in.Job}
	j := p.jobOf[key]
	if j == nil {
		j = &job{jobKey: key, line: from.Line, command: from.Command, size: in.Size}
		p.jobOf[key], p.jobs = j, append(p.jobs, j)
	}
	r := &rank{
		Usage: in.Usage, job: j, number: in.Rank, host: from.Host, start: in.Start, task: in.Task, joined: in.Joined,
		span: in.Usage.Wall,
	}
	if record := in.Record; record != nil {
		if r.recorded, r.inMPI, r.threads = true, record.InMPI, record.Threads; in.Finalized {
			r.span = record.Last
		}
		r.span = max(r.span, r.inMPI)
		for _, c := range record.Calls {
			if c.Count > 0 {
				r.times = append(r.times, callTime{p.addCall(c), c.Time})
			}
		}
		p.traffic.add(j, r.number, record.Flows)
	}
	if p.listed++; p.listed <= maxListed {
		j.ranks = append(j.ranks, r)
	} else {
		p.unlisted++
	}
	return r
}

func (p *profile) addCall(in tally.Call) *call {
	key := callKey{in.Name, site.Site{File: in.Site.File, Line: in.Site.Line}}
	if in.Site.Unresolved() {
		key.site = site.Site{Binary: filepath.Base(in.Site.Binary), Offset: in.Site.Offset}
	} else if in.Site.File == "" {
		key.site.Function = in.Site.Function
	}
	c := p.callOf[key]
	if c == nil {
		c = &call{name: in.Name, site: in.Site}
		p.callOf[key], p.calls = c, append(p.calls, c)
	}
	c.count, c.bytes, c.time, c.longest = c.count+in.Count, c.bytes+in.Bytes, c.time+in.Time, max(c.longest, in.Longest)
	if in.Unfinished {
		c.unfinished++
	}
	return c
}

// settle puts all in order and judges each job, once the last rank has come.
func (p *profile) settle() {
	p.jobs = slices.DeleteFunc(p.jobs, func(j *job) bool { return j.ranks == nil })
	slices.SortFunc(p.jobs, func(a, b *job) int {
		return cmp.Or(min(a.inRun, 2)-min(b.inRun, 2), a.member-b.member, a.inRun-b.inRun)
	})
	last := 0
	for _, j := range p.jobs {
		if j.number = j.member; j.inRun > 1 {
			j.number = last + 1
		}
		last = j.number
		slices.SortFunc(j.ranks, func(a, b *rank) int { return cmp.Or(a.number-b.number, cmp.Compare(a.start, b.start)) })
		j.verdict = judge(j)
	}
	slices.SortFunc(p.calls, func(a, b *call) int {
		return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.String(), b.String()))
	})
	slices.Sort(p.lostHosts)
	p.lostHosts = slices.Compact(p.lostHosts)
	p.traffic.settle()
}

func (p *profile) ranks() (all []*rank) {
	for _, j := range p.jobs {
		all = append(all, j.ranks...)
	}
	return all
}

// elapsed is the time from the first rank's start to the last one's end.
func elapsed(ranks []*rank) time.Duration {
	first, last := ranks[0].start, ranks[0].start
	for _, r := range ranks {
		first, last = min(first, r.start), max(last, r.start+r.Wall)
	}
	return last - first
}

// title names a job among several.
func (j *job) title() string {
	switch {
	case j.inRun > 1 && j.line > 0:
		return fmt.Sprintf("spawned job %d of line %d", j.inRun, j.line)
	case j.inRun > 1:
		return fmt.Sprintf("spawned job %d", j.inRun)
	case j.line > 0:
		return fmt.Sprintf("the job of line %d", j.line)
	}
	return "the first job"
}

// noun is what the rank is called.
func (r *rank) noun() string {
	if r.task {
		return "task"
	}
	return "rank"
}

// label is a rank's number, after its job's if there are several.
func (p *profile) label(j *job, rank int) string {
	if len(p.jobs) > 1 {
		return fmt.Sprintf("%d:%d", j.number, rank)
	}
	return fmt.Sprint(rank)
}

// comparesRanks reports whether the job has ranks that work together, and whose time in MPI is known.
func (j *job) comparesRanks() bool {
	return len(j.ranks) > 1 && !j.ranks[0].task && slices.ContainsFunc(j.ranks, isRecorded)
}
