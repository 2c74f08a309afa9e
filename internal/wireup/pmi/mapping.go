package pmi

import (
	"slices"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxMapping leaves room for the rest of a get's reply.
const maxMapping = maxLine - 64

// nodeNumber returns a rank's host, numbered as MPICH does: by first appearance.
func nodeNumber(job wireup.Job, rank int) int {
	earlier := map[int32]bool{}
	for _, host := range job.HostOf[:slices.Index(job.HostOf, job.HostOf[rank])] {
		earlier[host] = true
	}
	return len(earlier)
}

// processMapping says which ranks share a host. If that does not fit a line even
// as a part that repeats, there is none, and MPICH compares host names instead.
func processMapping(job wireup.Job) (string, bool) {
	text := wireup.FormatHostMap(job.HostOf)
	if len(text) > maxMapping {
		text = wireup.FormatHostMap(job.HostOf[:period(job.HostOf)])
	}
	if len(text) > maxMapping {
		return "", false
	}
	return text, true
}

// period returns the length of the shortest prefix that, repeated, gives nodes.
func period(nodes []int32) int {
	border := make([]int, len(nodes)) // the longest proper prefix that also ends here
	for i := 1; i < len(nodes); i++ {
		k := border[i-1]
		for k > 0 && nodes[i] != nodes[k] {
			k = border[k-1]
		}
		if nodes[i] == nodes[k] {
			k++
		}
		border[i] = k
	}
	return len(nodes) - border[len(nodes)-1]
}
