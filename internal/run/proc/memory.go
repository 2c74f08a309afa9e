package proc

import (
	"fmt"
	"strconv"
	"strings"
)

// AddPages sums up by NUMA node the bytes in lines of /proc/PID/numa_maps, which end as in "N0=12 N1=3 kernelpagesize_kB=4".
func AddPages(bytes map[int]uint64, numaMaps string) {
	for line := range strings.Lines(numaMaps) {
		_, size, _ := strings.Cut(line, "kernelpagesize_kB=")
		kib, _ := strconv.ParseUint(strings.TrimSpace(size), 10, 64)
		for word := range strings.FieldsSeq(line) {
			var node int
			var pages uint64
			if word[0] == 'N' {
				if _, err := fmt.Sscanf(word, "N%d=%d", &node, &pages); err == nil {
					bytes[node] += pages * kib << 10
				}
			}
		}
	}
}
