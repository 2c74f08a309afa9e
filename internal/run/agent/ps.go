package agent

import (
	"net"
	"slices"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/ps"
)

// describeRanks answers `muster ps` with this launch's ranks on this host.
func (a *agent) describeRanks(stream net.Conn) {
	defer stream.Close()
	first := a.first.Load()
	if first == nil {
		return
	}
	jobs := slices.DeleteFunc(ps.Host().Jobs, func(j ps.Job) bool { return link.Family(j.ID) != link.Family(first.Wireup.Name) })
	waits := map[int]string{}
	for _, state := range first.asker.Survey(true) {
		for _, w := range state.Waits {
			if w.File != "" {
				waits[state.Rank] = w.What() + " at " + w.Where()
			}
		}
	}
	for _, j := range jobs {
		for i := range j.Ranks {
			if j.ID == first.Wireup.Name {
				j.Ranks[i].Waits = waits[j.Ranks[i].Rank]
			}
		}
	}
	_ = link.WriteMessage(stream, ps.Report{Jobs: jobs}) // whoever asked may have gone
}
