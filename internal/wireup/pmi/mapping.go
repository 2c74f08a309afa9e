package pmi

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxMapping leaves room for the rest of a get's reply.
const maxMapping = maxLine - 64

// nodeNumbers returns each rank's host, numbered as MPICH does: by first appearance.
func nodeNumbers(job wireup.Job) []int {
	nodes, numbers := make([]int, job.Size()), map[int32]int{}
	for rank, host := range job.HostOf {
		if _, ok := numbers[host]; !ok {
			numbers[host] = len(numbers)
		}
		nodes[rank] = numbers[host]
	}
	return nodes
}

// processMapping says which ranks share a host, in blocks of (first host, hosts,
// ranks on each) that repeat until all ranks are placed. If that does not fit a
// line there is none, and MPICH compares host names instead.
func processMapping(job wireup.Job) (string, bool) {
	nodes := nodeNumbers(job)
	if text, ok := formatMapping(nodes); ok {
		return text, true
	}
	return formatMapping(nodes[:period(nodes)])
}

func formatMapping(nodes []int) (string, bool) {
	text := "(vector"
	for len(nodes) > 0 && len(text) < maxMapping {
		first, each, hosts := nodes[0], run(nodes), 0
		for len(nodes) > 0 && nodes[0] == first+hosts && run(nodes) == each {
			nodes = nodes[each:]
			hosts++
		}
		text += fmt.Sprintf(",(%d,%d,%d)", first, hosts, each)
	}
	if len(text) >= maxMapping {
		return "", false
	}
	return text + ")", true
}

// run counts the equal numbers at the start.
func run(nodes []int) int {
	n := 1
	for n < len(nodes) && nodes[n] == nodes[0] {
		n++
	}
	return n
}

// period returns the length of the shortest prefix that, repeated, gives nodes.
func period(nodes []int) int {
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
