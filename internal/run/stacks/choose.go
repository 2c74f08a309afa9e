package stacks

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/run/proc"
)

// program picks the process of a rank that is no wrapper: the first that has MPI. If none has, it is
// the one that has run longest among those without a child, since a wrapper waits for its child.
func program(pids []int) (best int) {
	parents := map[int]bool{}
	for _, pid := range pids {
		maps, _ := readMaps(pid) // it may have ended
		if slices.ContainsFunc(maps, mapping.isMPI) {
			return pid
		}
		if stat, err := proc.ReadStat(strconv.Itoa(pid)); err == nil && stat.State != 'Z' {
			parents[stat.Parent] = true
		} else {
			parents[pid] = true
		}
	}
	var most proc.Schedule
	for _, pid := range pids {
		if s := proc.ReadSchedule(pid, pid); !parents[pid] && s.Ran >= most.Ran {
			best, most = pid, s
		}
	}
	return best
}

// isMPI reports whether a mapping is an MPI library, or the shared memory of a Go rank.
func (m mapping) isMPI() bool {
	return isMPILibrary(m.path) || strings.HasPrefix(m.path, "/memfd:muster")
}
