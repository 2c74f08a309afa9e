package wireup

import (
	"fmt"
	"strings"
)

// ParseHostMap returns each rank's host from the text of PMI_process_mapping, such as
// "(vector,(0,2,4))": blocks of (first host, hosts, ranks on each), which repeat until all
// ranks are placed. It returns nil if the text says anything else.
func ParseHostMap(text string, size int) []int32 {
	rest, ok := strings.CutPrefix(strings.ReplaceAll(text, " ", ""), "(vector,(")
	rest, closed := strings.CutSuffix(rest, "))")
	if !ok || !closed {
		return nil
	}
	hosts := make([]int32, 0, size)
	for block := range strings.SplitSeq(rest, "),(") {
		var first, count, each int32
		if _, err := fmt.Sscanf(block+"\n", "%d,%d,%d\n", &first, &count, &each); err != nil || first < 0 || count < 1 || each < 1 {
			return nil
		}
		for i := int64(0); i < int64(count)*int64(each) && len(hosts) < size; i++ {
			hosts = append(hosts, first+int32(i)/each)
		}
	}
	for i := 0; len(hosts) < size; i++ {
		hosts = append(hosts, hosts[i])
	}
	return hosts
}
