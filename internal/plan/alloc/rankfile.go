package alloc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/textfile"
)

// rankLine is a rankfile line whose host is still a name.
type rankLine struct {
	place.RankfileLine
	mention
}

// parseRankfile reads lines of "rank R=HOST slot=SPEC" and returns them by rank.
func parseRankfile(path, text string) ([]rankLine, error) {
	lines := textfile.Lines(text)
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s places no rank; write lines such as \"rank 0=node1 slot=0-3\"", path)
	}
	byRank := make([]rankLine, len(lines))
	for _, line := range lines {
		where := fmt.Sprintf("%s:%d", path, line.Number)
		rank, parsed, err := parseRankLine(line, where)
		switch {
		case err != nil:
			return nil, err
		case rank >= len(byRank): // then a lower one is missing
		case byRank[rank].Line != 0:
			return nil, fmt.Errorf("%s places rank %d again, after line %d; keep one of the lines",
				where, rank, byRank[rank].Line)
		default:
			byRank[rank] = parsed
		}
	}
	for rank, line := range byRank {
		if line.Line == 0 {
			return nil, fmt.Errorf("%s has no line for rank %d; ranks must run from 0 without gaps", path, rank)
		}
	}
	return byRank, nil
}

func parseRankLine(line textfile.Line, where string) (int, rankLine, error) {
	malformed := fmt.Errorf("%s: cannot read %.80q; write a line such as \"rank 0=node1 slot=0-3\"", where, line.Text)
	fields := line.Fields()
	if len(fields) < 3 || !strings.EqualFold(fields[0], "rank") {
		return 0, rankLine{}, malformed
	}
	number, host, _ := strings.Cut(fields[1], "=")
	key, spec, _ := strings.Cut(strings.Join(fields[2:], " "), "=")
	rank, err := strconv.Atoi(number)
	if err != nil || rank < 0 || !strings.EqualFold(key, "slot") && !strings.EqualFold(key, "slots") {
		return 0, rankLine{}, malformed
	}
	names, err := parseName(host, where)
	if err != nil || len(names) != 1 {
		return 0, rankLine{}, malformed
	}
	parsed := rankLine{place.RankfileLine{Line: line.Number}, names[0]}
	for part := range strings.SplitSeq(spec, ";") {
		slots, err := parseSlots(strings.TrimSpace(part))
		if err != nil {
			return 0, rankLine{}, fmt.Errorf("%s: slot=%.80s: %w", where, spec, err)
		}
		parsed.RankfileLine.Slots = append(parsed.RankfileLine.Slots, slots...)
	}
	return rank, parsed, nil
}

// parseSlots reads "LIST", "PACKAGES:LIST" or "PACKAGES:*".
func parseSlots(text string) (slots []place.Slot, err error) {
	packages := []int{-1}
	if before, after, ok := strings.Cut(text, ":"); ok {
		if packages, err = cpuset.ParseList(strings.TrimLeft(before, "sS")); err != nil {
			return nil, err
		}
		text = strings.TrimLeft(after, "cC")
	}
	var cpus []int
	if text != "*" {
		if cpus, err = cpuset.ParseList(text); err != nil {
			return nil, err
		}
	}
	if packages == nil || cpus == nil && text != "*" {
		return nil, errors.New("a number is missing; write a list such as 0-3 or 1:0-3")
	}
	for _, p := range packages {
		slots = append(slots, place.Slot{Package: p, CPUs: cpus})
	}
	return slots, nil
}

// addLSFAffinity takes each rank's host and CPUs from the file that LSF writes for a job with
// an affinity request. A line is "HOST CPUS", perhaps with NUMA nodes and a memory policy after it.
func (r *resolver) addLSFAffinity() {
	const variable = "LSB_AFFINITY_HOSTFILE"
	path := r.Getenv(variable)
	if path == "" {
		return
	}
	ranks, err := r.readLSFAffinity(path)
	if err != nil { // the job can still run inside the CPUs that it was given
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s is left aside: %v", variable, err))
	} else if ranks != nil {
		r.Rankfile = place.Rankfile{Path: path, Ranks: ranks, FromScheduler: true}
	}
}

func (r *resolver) readLSFAffinity(path string) (ranks []place.RankfileLine, err error) {
	text, err := textfile.Read(path)
	hosts := newDirectory(r.Hosts, r.key)
	for _, line := range textfile.Lines(text) {
		fields := line.Fields()
		host, known := hosts.findAlone(fields[0])
		if !known {
			return nil, fmt.Errorf("%s:%d: %s is not among the job's hosts", path, line.Number, fields[0])
		}
		rank := place.RankfileLine{Line: line.Number, Host: host}
		if len(fields) > 1 { // a task without CPUs is not bound
			cpus, err := cpuset.ParseList(fields[1])
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, line.Number, err)
			}
			rank.Slots = []place.Slot{{Package: -1, CPUs: cpus}}
		}
		ranks = append(ranks, rank)
	}
	return ranks, err
}
