package comm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Resource is a kind of part of a host.
type Resource struct {
	Name     string // hwloc's
	Instance int    // a number for the one that this process is confined to, or -1 if it may run on several
}

// Resources returns the kinds that a host has, the largest first.
func Resources() []Resource {
	cpus := affinity()
	// confined takes a number that all of a part's CPUs have in common, such as its first.
	confined := func(instance func(cpu int, folder string) int) int {
		found := -1
		for cpu := range cpus.BitLen() {
			if cpus.Bit(cpu) == 0 {
				continue
			}
			own := instance(cpu, fmt.Sprint("/sys/devices/system/cpu/cpu", cpu))
			if own < 0 || found >= 0 && own != found {
				return -1
			}
			found = own
		}
		return found
	}
	firstIn := func(file string) int {
		return confined(func(_ int, folder string) int {
			list, _ := os.ReadFile(filepath.Join(folder, file)) // without the file there is no such part
			return leadingNumber(string(list))
		})
	}
	return []Resource{
		{"Machine", 0},
		{"Package", firstIn("topology/core_siblings_list")},
		{"NUMANode", confined(func(_ int, folder string) int {
			nodes, _ := filepath.Glob(folder + "/node[0-9]*") // the pattern is well formed
			return leadingNumber(strings.TrimPrefix(strings.Join(nodes, " "), folder+"/node"))
		})},
		{"L3Cache", firstIn("cache/index3/shared_cpu_list")},
		{"L2Cache", firstIn("cache/index2/shared_cpu_list")},
		{"L1Cache", firstIn("cache/index0/shared_cpu_list")},
		{"Core", firstIn("topology/thread_siblings_list")},
		{"PU", confined(func(cpu int, _ string) int { return cpu })},
	}
}

// leadingNumber returns -1 if there is none.
func leadingNumber(text string) (n int) {
	if _, err := fmt.Sscanf(text, "%d", &n); err != nil {
		return -1
	}
	return n
}
