package place

import (
	"slices"

	"github.com/muster-mpi/muster/internal/plan/topo"
)

// numberRanks returns the procs in rank order. It goes program by program, and moves nothing.
func (j *job) numberRanks() []int32 {
	order := make([]int32, 0, len(j.procs))
	numbered := make([]bool, len(j.procs))
	for index, program := range j.Programs {
		first, end := int32(len(order)), int32(len(order)+program.Ranks)
		if j.Ranking.By == MappedOrder {
			for p := first; p < end; p++ {
				order = append(order, p)
			}
			continue
		}
		var queues [][]int32 // those of all hosts, for the orders that cross hosts
		hosts := j.rounds[index]
		if hosts == nil || j.Ranking.By != NodeOrder {
			hosts, _ = j.hostsOf(program) // mapping has checked them
		}
		for _, h := range hosts {
			from, _ := slices.BinarySearch(h.procs, first)
			to, _ := slices.BinarySearch(h.procs, end)
			procs := h.procs[from:to]
			switch j.Ranking.By {
			case NodeOrder:
				queues = append(queues, procs)
			case SpanOrder:
				queues = append(queues, j.queuesByObject(h, procs)...)
			case RoundOrder:
				order = takeInRounds(order, j.queuesByObject(h, procs), numbered)
			case FillOrder:
				order = takeInRounds(order, [][]int32{slices.Concat(j.queuesByObject(h, procs)...)}, numbered)
			default:
				order = append(order, procs...)
			}
		}
		order = takeInRounds(order, queues, numbered)
	}
	return order
}

// queuesByObject lists some of a host's procs under each object of the ranking
// level. A proc is listed under every object that its target overlaps.
func (j *job) queuesByObject(h *host, procs []int32) [][]int32 {
	level := j.Ranking.Level
	if level == topo.Machine {
		queues := make([][]int32, len(h.targets))
		for _, p := range procs {
			queues[j.procs[p].object] = append(queues[j.procs[p].object], p)
		}
		return queues
	}
	queues := make([][]int32, len(h.shape.objects[level])+1)
	for _, p := range procs {
		objects := h.shape.overlapping(level, h.targets[j.procs[p].object])
		if len(objects) == 0 { // a CPU may be in no NUMA node
			objects = []int{len(queues) - 1}
		}
		for _, o := range objects {
			queues[o] = append(queues[o], p)
		}
	}
	return queues
}

// takeInRounds appends the first proc without a number from each queue, until all are empty.
func takeInRounds(order []int32, queues [][]int32, numbered []bool) []int32 {
	for len(queues) > 0 {
		open := queues[:0]
		for _, q := range queues {
			if i := slices.IndexFunc(q, func(p int32) bool { return !numbered[p] }); i >= 0 {
				numbered[q[i]] = true
				order, open = append(order, q[i]), append(open, q[i+1:])
			}
		}
		queues = open
	}
	return order
}
