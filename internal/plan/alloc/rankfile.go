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
			return nil, fmt.Errorf("%s places rank %d again, after line %d; keep one of the lines", where, rank, byRank[rank].Line)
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
