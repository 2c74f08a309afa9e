package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// Ranks words ascending ranks in a few characters: "rank 3", "ranks 0-7,12", "2048 ranks (0,2,4,...,4094)".
func Ranks(ranks []int) string {
	list := brief(ranks)
	switch {
	case len(ranks) == 1:
		return "rank " + list
	case strings.Contains(list, "..."):
		return strconv.Itoa(len(ranks)) + " ranks (" + list + ")"
	}
	return "ranks " + list
}

// RanksOn is Ranks with their hosts, of which any may be given more than once: "rank 3 on elm", "ranks 0-7 on 4 hosts".
func RanksOn(ranks []int, hosts []string) string {
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	if len(hosts) > 2 {
		return Ranks(ranks) + " on " + words.Count(len(hosts), "host")
	}
	return Ranks(ranks) + " on " + strings.Join(hosts, " and ")
}
