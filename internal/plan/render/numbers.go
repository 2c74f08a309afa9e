package render

import (
	"slices"
	"strconv"
	"strings"
)

// Numbers writes rising numbers with runs as ranges.
func Numbers(list []int) string {
	var parts []string
	for i := 0; i < len(list); i++ {
		first := list[i]
		for i+1 < len(list) && list[i+1] == list[i]+1 {
			i++
		}
		if parts = append(parts, strconv.Itoa(first)); list[i] != first {
			parts[len(parts)-1] += "-" + strconv.Itoa(list[i])
		}
	}
	return strings.Join(parts, ",")
}

// brief is Numbers, with the middle of a long list left out.
func brief(list []int) string {
	parts := strings.Split(Numbers(list), ",")
	if len(parts) > 6 {
		parts = slices.Concat(parts[:3], []string{"..."}, parts[len(parts)-1:])
	}
	return strings.Join(parts, ",")
}

func ranksNamed(list []int) string {
	if len(list) == 1 {
		return "rank " + brief(list)
	}
	return "ranks " + brief(list)
}

// Bytes writes a size in the largest binary unit that it fills.
func Bytes(n uint64) string {
	value, unit := float64(n), 0
	for value >= 1024 && unit < 4 {
		value, unit = value/1024, unit+1
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " +
		[]string{"B", "KiB", "MiB", "GiB", "TiB"}[unit]
}
