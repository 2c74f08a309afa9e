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

// FormatHostMap writes what ParseHostMap reads. As in MPICH, the hosts are numbered as they first appear.
func FormatHostMap(hostOf []int32) string {
	type block struct{ first, hosts, each int }
	var blocks []block
	numbers := map[int32]int{}
	for start, end := 0, 0; start < len(hostOf); start = end {
		for end < len(hostOf) && hostOf[end] == hostOf[start] {
			end++
		}
		number, known := numbers[hostOf[start]]
		if !known {
			number = len(numbers)
			numbers[hostOf[start]] = number
		}
		last := len(blocks) - 1
		if last >= 0 && blocks[last].each == end-start && blocks[last].first+blocks[last].hosts == number {
			blocks[last].hosts++
		} else {
			blocks = append(blocks, block{number, 1, end - start})
		}
	}
	text := []byte("(vector")
	for _, b := range blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b.first, b.hosts, b.each)
	}
	return string(text) + ")"
}
