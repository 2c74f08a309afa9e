package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// Remark is something that is said of a rank.
type Remark struct {
	Rank       int
	Host, Text string
}

// Remarks returns a line for each text, with the ranks that it is about, which must be given in ascending order.
// If that makes more than most lines, the rarest kinds stay, and a last line counts the others.
func Remarks(remarks []Remark, most int) (lines []string) {
	// Texts of one kind differ only in their numbers.
	kindOf := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("0123456789,-", r) }), "")
	}
	var texts []string
	ranks, hosts, kinds := map[string][]int{}, map[string][]string{}, map[string]int{}
	for _, r := range remarks {
		if ranks[r.Text] == nil {
			texts = append(texts, r.Text)
		}
		ranks[r.Text], hosts[r.Text] = append(ranks[r.Text], r.Rank), append(hosts[r.Text], r.Host)
		kinds[kindOf(r.Text)]++
	}
	var hidden []string
	if len(texts) > most {
		slices.SortStableFunc(texts, func(a, b string) int { return kinds[kindOf(a)] - kinds[kindOf(b)] })
		// The first of each kind comes before the second of any.
		place, seen := map[string]int{}, map[string]int{}
		for _, text := range texts {
			place[text] = seen[kindOf(text)]
			seen[kindOf(text)]++
		}
		slices.SortStableFunc(texts, func(a, b string) int { return place[a] - place[b] })
		texts, hidden = texts[:most-1], texts[most-1:]
	}
	for _, text := range texts {
		lines = append(lines, RanksOn(slices.Compact(ranks[text]), hosts[text])+": "+text)
	}
	var rest []int
	for _, text := range hidden {
		rest = append(rest, ranks[text]...)
	}
	if slices.Sort(rest); rest != nil {
		lines = append(lines, fmt.Sprintf("and %s, about %s", words.Count(len(hidden), "more line"), Ranks(slices.Compact(rest))))
	}
	return lines
}
