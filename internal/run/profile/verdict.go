package profile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// A rank that waits for another is in MPI, and so is one that passes a delay on. The rank at the head of such a chain
// is not: it is the one with the most time outside MPI. That holds for messages, collectives and windows alike, and
// needs no clock that hosts share.

const (
	// A difference between ranks counts from this share of the job's time on, and from this length.
	marginShare = 10
	leastMargin = 50 * time.Millisecond

	crowdedShare = 0.2 // of a typical rank's time that it waits for a core
	boundShare   = 0.3 // that it spends in MPI
	idleShare    = 0.4 // more than which a rank must spend there to stand out
)

// finding is the kind of a conclusion. The later ones matter more.
type finding int

const (
	nothing finding = iota
	idleRanks
	mostlyMPI
	crowded
	starvedRanks
	lateRanks
)

// verdict is the conclusion about a job.
type verdict struct {
	finding   finding
	sentences []string      // the first continues a line, and has no capital
	awaited   []*rank       // those that the others wait for
	loss      time.Duration // what the finding costs
	imbalance float64       // the share of the greatest time outside MPI by which the mean falls short of it
}

// measure is a figure of a rank.
type measure func(*rank) time.Duration

func wallOf(r *rank) time.Duration   { return r.Wall }
func cpuOf(r *rank) time.Duration    { return r.CPU }
func queuedOf(r *rank) time.Duration { return r.Queued }
func spanOf(r *rank) time.Duration   { return r.span }
func mpiOf(r *rank) time.Duration    { return r.inMPI }

// workingOf is the time in MPI after its start.
func workingOf(r *rank) time.Duration {
	t := r.inMPI
	for _, c := range r.times {
		if c.call.startsMPI() {
			t -= c.time
		}
	}
	return max(t, 0)
}

func sortedBy(ranks []*rank, of measure) []*rank {
	return slices.SortedStableFunc(slices.Values(ranks), func(a, b *rank) int { return cmp.Compare(of(a), of(b)) })
}

// typical returns the rank at the median. Of two it is the lesser, so that the other can stand out.
func typical(ranks []*rank, of measure) *rank { return sortedBy(ranks, of)[(len(ranks)-1)/2] }

func median(ranks []*rank, of measure) time.Duration { return of(typical(ranks, of)) }

func sum(ranks []*rank, of measure) (total time.Duration) {
	for _, r := range ranks {
		total += of(r)
	}
	return total
}

func where(ranks []*rank, holds func(*rank) bool) []*rank {
	return slices.DeleteFunc(slices.Clone(ranks), func(r *rank) bool { return !holds(r) })
}

func isRecorded(r *rank) bool { return r.recorded }

func judge(j *job) verdict {
	switch {
	case j.ranks[0].task:
		return judgeTasks(j.ranks)
	case !slices.ContainsFunc(j.ranks, isRecorded):
		return judgeProcesses(j.ranks)
	}
	// A rank that has never joined has been outside MPI all the time. Of one that has, and has no record, nothing is known.
	ranks := where(j.ranks, func(r *rank) bool { return r.recorded || !r.joined })
	margin := max(median(ranks, spanOf)/marginShare, leastMargin)
	v, found := findAwaited(ranks, margin)
	if !found {
		v = judgeEven(ranks, margin)
	}
	if most := sortedBy(ranks, (*rank).outside)[len(ranks)-1].outside(); most > 0 {
		v.imbalance = 1 - float64(sum(ranks, (*rank).outside))/float64(len(ranks))/float64(most)
	}
	if slices.ContainsFunc(ranks, func(r *rank) bool { return r.threads > 1 }) {
		v.sentences = append(v.sentences, "Threads call MPI at the same time, so a rank may be working while it is in MPI.")
	}
	return v
}

// findAwaited looks for ranks that the others wait for.
func findAwaited(ranks []*rank, margin time.Duration) (v verdict, found bool) {
	usual := typical(ranks, (*rank).outside)
	usualCPU, usualQueued := median(ranks, cpuOf), median(ranks, queuedOf)
	excess := func(r *rank) time.Duration { return r.outside() - usual.outside() }
	// A thread that only listens is always in MPI, so a rank with threads is no yardstick for one without.
	behind := where(ranks, func(r *rank) bool {
		return excess(r) >= margin && usual.inMPI-r.inMPI >= margin/2 && (usual.threads <= 1 || r.threads > 1)
	})
	// Where ranks take turns on the cores, some come last by chance. A rank is to blame only for more work, or for
	// more time than its waits for a core explain.
	v.finding, v.awaited = lateRanks, where(behind, func(r *rank) bool {
		return excess(r)-r.Queued >= margin/2 || r.CPU-usualCPU >= max(margin/4, usualCPU/4)
	})
	if len(v.awaited) == 0 {
		v.finding, v.awaited = starvedRanks, where(behind, func(r *rank) bool { return r.Queued >= 2*usualQueued+margin })
	}
	if len(v.awaited) == 0 {
		return verdict{}, false
	}
	worst := sortedBy(v.awaited, excess)[len(v.awaited)-1]
	v.awaited = where(v.awaited, func(r *rank) bool { return excess(r) >= excess(worst)/2 })
	v.loss = worst.outside() - sum(ranks, (*rank).outside)/time.Duration(len(ranks))

	others, subject := "the other ranks wait", fmt.Sprint("Rank ", worst.number)
	if len(ranks) == 2 {
		others = fmt.Sprintf("rank %d waits", usual.number)
	}
	why := fmt.Sprintf("%s spends %s outside MPI, against %s for a typical rank.", subject, seconds(worst.outside()), seconds(usual.outside()))
	if v.finding == starvedRanks {
		why = fmt.Sprintf("%s has no core for %s, against %s for a typical rank.", subject, seconds(worst.Queued), seconds(usualQueued))
	} else if !worst.recorded {
		why = subject + " never calls MPI_Init."
	}
	v.sentences = []string{fmt.Sprintf("%s for %s.", others, named(v.awaited)), why}
	isAwaited := map[*rank]bool{}
	for _, r := range v.awaited {
		isAwaited[r] = true
	}
	if c := costliest(where(ranks, func(r *rank) bool { return !isAwaited[r] }), v.awaited, true); c != nil {
		v.sentences = append(v.sentences, fmt.Sprintf("The longest wait is in %v.", c))
	}
	return v, true
}

// costliest returns the call in which some ranks spend the most time beyond what others do, or nil.
func costliest(ranks, others []*rank, withStart bool) (best *call) {
	means := map[*call]float64{}
	add := func(ranks []*rank, sign float64) {
		for _, r := range ranks {
			for _, c := range r.times {
				means[c.call] += sign * float64(c.time) / float64(len(ranks))
			}
		}
	}
	add(ranks, 1)
	add(others, -1)
	for c, mean := range means {
		if mean > 0 && (withStart || !c.startsMPI()) && (best == nil || mean > means[best]) {
			best = c
		}
	}
	return best
}

// judgeEven is for a job in which no rank holds up the others.
func judgeEven(ranks []*rank, margin time.Duration) verdict {
	span, working := median(ranks, spanOf), median(ranks, workingOf)
	share := percent(sum(ranks, workingOf), sum(ranks, spanOf))
	spend, their := "the ranks spend", "their"
	if len(ranks) == 1 {
		spend, their = "the rank spends", "its"
	}
	inMPI := fmt.Sprintf("%s %s of %s time in MPI, apart from its start.", spend, share, their)
	if v := judgeProcesses(ranks); v.finding == crowded {
		v.sentences = append(v.sentences, capital(inMPI))
		last, usual := sortedBy(ranks, (*rank).outside)[len(ranks)-1], median(ranks, (*rank).outside)
		if last.outside()-usual >= max(margin, usual/2) {
			v.sentences = append(v.sentences, fmt.Sprintf("Rank %d may also be late: it spends %s outside MPI, against %s.",
				last.number, seconds(last.outside()), seconds(usual)))
		}
		return v
	}
	idle := where(ranks, func(r *rank) bool {
		return workingOf(r)-working >= max(margin, time.Duration(idleShare*float64(span)))
	})
	mostly := func(ranks []*rank) string {
		c := costliest(ranks, nil, false)
		if c != nil && c.unfinished > 0 {
			return fmt.Sprintf("Most goes to %v, which %s had not left at the end.", c, words.Count(c.unfinished, "rank"))
		}
		return fmt.Sprintf("Most goes to %v.", c)
	}
	switch {
	case working >= leastMargin && float64(working) >= boundShare*float64(span):
		v := verdict{finding: mostlyMPI, loss: working, sentences: []string{inMPI, mostly(ranks)}}
		if len(ranks) > 1 {
			v.sentences = append(v.sentences, "No one rank holds up the others.")
		}
		return v
	case len(idle) > 0:
		return verdict{finding: idleRanks, sentences: []string{
			fmt.Sprintf("MPI takes %s of the time of %s, and %s of a typical rank's.",
				percent(sum(idle, workingOf), sum(idle, spanOf)), named(idle), percent(working, span)),
			mostly(idle), "No one rank holds up the others.",
		}}
	case span < 2*leastMargin:
		return verdict{sentences: []string{fmt.Sprintf("the job has run for %s, too briefly to judge.", seconds(elapsed(ranks)))}}
	case len(ranks) == 1:
		return verdict{sentences: []string{inMPI}}
	}
	return verdict{sentences: []string{"no rank holds up the others.", capital(inMPI)}}
}

// judgeProcesses goes by what is known of any program.
func judgeProcesses(ranks []*rank) verdict {
	wall, queued := median(ranks, wallOf), median(ranks, queuedOf)
	noun := ranks[0].noun()
	if queued >= leastMargin && float64(queued) >= crowdedShare*float64(wall) {
		return verdict{finding: crowded, loss: min(queued, wall), sentences: []string{fmt.Sprintf(
			"cores are short: in %s, a typical %s's threads wait %s for one.", seconds(wall), noun, seconds(queued))}}
	}
	starved := where(ranks, func(r *rank) bool {
		return r.Queued >= 2*queued+leastMargin && float64(r.Queued) >= crowdedShare*float64(r.Wall)
	})
	if len(starved) > 0 {
		worst := sortedBy(starved, queuedOf)[len(starved)-1]
		return verdict{finding: starvedRanks, loss: worst.Queued, sentences: []string{fmt.Sprintf(
			"cores are short for %s: up to %s of waiting in %s.", named(starved), seconds(worst.Queued), seconds(worst.Wall))}}
	}
	return verdict{sentences: []string{fmt.Sprintf("a typical %s uses %s of CPU time in %s, and has a core when it needs one.",
		noun, seconds(median(ranks, cpuOf)), seconds(wall))}}
}

// judgeTasks is for processes that do not wait for each other.
func judgeTasks(tasks []*rank) verdict {
	v, longest := judgeProcesses(tasks), sortedBy(tasks, wallOf)[len(tasks)-1]
	v.sentences = append(v.sentences, fmt.Sprintf("The longest is task %d, with %s.", longest.number, seconds(longest.Wall)))
	return v
}

// conclusion is that of the job whose finding matters most.
func (p *profile) conclusion() []string {
	j := p.focus()
	if len(p.jobs) == 1 {
		return j.verdict.sentences
	}
	sentences := slices.Clone(j.verdict.sentences)
	sentences[0] = fmt.Sprintf("in %s, %s", j.title(), sentences[0])
	alike := 0
	for _, other := range p.jobs {
		if other != j && other.verdict.finding == j.verdict.finding {
			alike++
		}
	}
	if j.verdict.finding == nothing {
		return append([]string{fmt.Sprintf("nothing stands out in any of the %d jobs.", len(p.jobs)), capital(sentences[0])}, sentences[1:]...)
	} else if alike > 0 {
		sentences = append(sentences, fmt.Sprintf("The same kind of thing shows in %s of the %d.", words.Count(alike, "other job"), len(p.jobs)))
	}
	return sentences
}

func (p *profile) focus() *job {
	return slices.MaxFunc(p.jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(a.verdict.finding, b.verdict.finding), cmp.Compare(a.verdict.loss, b.verdict.loss))
	})
}

// gaps says what the profile lacks.
func (p *profile) gaps() (sentences []string) {
	ranks := p.ranks()
	if slices.ContainsFunc(ranks, func(r *rank) bool { return r.joined && !r.recorded }) {
		sentences = append(sentences, "For the time in MPI by call and line, run on muster's library: add --libmpi muster.")
	} else if !slices.ContainsFunc(ranks, isRecorded) {
		sentences = append(sentences, fmt.Sprintf("No %s has called muster's MPI library, so these are all the figures.", ranks[0].noun()))
	}
	if p.lostHosts != nil {
		sentences = append(sentences, fmt.Sprintf("Ranks on %s are missing, since their figures did not arrive.", clip(words.List(p.lostHosts), 60)))
	}
	if p.unlisted > 0 {
		sentences = append(sentences, fmt.Sprintf("The last %d ranks to end count only in the calls and the traffic.", p.unlisted))
	}
	return sentences
}
