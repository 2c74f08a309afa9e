package place

import "slices"

// mapAcrossFaultGroups deals one rank to each fault group in rounds, and within a
// group round its hosts, so that one failure takes as few ranks as can be.
func (j *job) mapAcrossFaultGroups(b *batch) error {
	var groups [][]*host
	numbers := map[int]int{}
	for _, h := range b.hosts {
		i, known := numbers[h.FaultGroup]
		if !known || h.FaultGroup == 0 {
			i, numbers[h.FaultGroup], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], h)
	}
	for b.left > 0 && len(groups) > 0 {
		for i, hosts := range groups {
			for b.left > 0 && len(hosts) > 0 {
				h := hosts[0]
				if hosts = hosts[1:]; h.room > 0 && j.deal(b, h) {
					hosts = append(hosts, h)
					break
				}
			}
			groups[i] = hosts
		}
		groups = slices.DeleteFunc(groups, func(hosts []*host) bool { return len(hosts) == 0 })
	}
	j.spill(b)
	return nil
}
