package alloc

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxHosts bounds a host list once its ranges are expanded.
const MaxHosts = 1 << 20

// maxName is the longest host name that DNS allows, with room for a user name.
const maxName = 512

// Expand lists the names in a host list such as "n[08-10],gpu7,r[1-2]c[1,3]".
// Zero padding is kept.
func Expand(list string) ([]string, error) {
	var names []string
	for _, item := range splitOutsideBrackets(list) {
		expanded, err := expandItem(item, MaxHosts-len(names))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", item, err)
		}
		names = append(names, expanded...)
	}
	return names, nil
}

func splitOutsideBrackets(list string) (items []string) {
	inside := false
	for _, item := range strings.FieldsFunc(list, func(r rune) bool {
		inside = r == '[' || inside && r != ']'
		return r == ',' && !inside
	}) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func expandItem(item string, limit int) ([]string, error) {
	names := []string{""}
	for item != "" {
		text, rest, bracket := strings.Cut(item, "[")
		endings := []string{""}
		if bracket {
			ranges, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, fmt.Errorf("a %q is missing", "]")
			}
			var err error
			if endings, err = expandRanges(ranges, limit/len(names)); err != nil {
				return nil, err
			}
			rest = after
		}
		if len(names[0])+len(text) > maxName {
			return nil, fmt.Errorf("a name is longer than %d bytes", maxName)
		}
		longer := make([]string, 0, len(names)*len(endings))
		for _, name := range names {
			for _, ending := range endings {
				longer = append(longer, name+text+ending)
			}
		}
		names, item = longer, rest
	}
	return names, nil
}

func expandRanges(ranges string, limit int) (numbers []string, err error) {
	for part := range strings.SplitSeq(ranges, ",") {
		low, high, isRange := strings.Cut(part, "-")
		if !isRange {
			high = low
		}
		first, err1 := strconv.ParseUint(low, 10, 62)
		last, err2 := strconv.ParseUint(high, 10, 62)
		if err1 != nil || err2 != nil || first > last || len(low) > 20 {
			return nil, fmt.Errorf("%.40q is not a number or a rising range", part)
		}
		if last-first >= uint64(max(limit-len(numbers), 0)) {
			return nil, fmt.Errorf("more than the limit of %d hosts", MaxHosts)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(low), n))
		}
	}
	return numbers, nil
}

// Fold is the inverse of Expand for names that end in numbers.
func Fold(names []string) string {
	var items []string
	for i := 0; i < len(names); {
		prefix := strings.TrimRight(names[i], "0123456789")
		var ranges []string
		start := i
		for i < len(names) && names[i] != prefix && strings.TrimRight(names[i], "0123456789") == prefix {
			low := names[i][len(prefix):]
			n, _ := strconv.Atoi(low)
			high := low
			for i++; i < len(names) && names[i] == fmt.Sprintf("%s%0*d", prefix, len(low), n+1); i, n = i+1, n+1 {
				high = names[i][len(prefix):]
			}
			if high != low {
				low += "-" + high
			}
			ranges = append(ranges, low)
		}
		if i-start < 2 {
			items, i = append(items, names[start]), start+1
		} else {
			items = append(items, prefix+"["+strings.Join(ranges, ",")+"]")
		}
	}
	return strings.Join(items, ",")
}
