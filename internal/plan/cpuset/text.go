package cpuset

import (
	"fmt"
	"strconv"
	"strings"
)

// Parse reads the kernel's list syntax, such as "0-3,8". An empty text is the empty set.
func Parse(text string) (Set, error) {
	var s Set
	err := spans(text, func(first, last int) error {
		s = s.Union(Range(first, last))
		return nil
	})
	return s, err
}

// ParseList reads the same syntax as Parse, but keeps the order and any repeats.
func ParseList(text string) ([]int, error) {
	var list []int
	err := spans(text, func(first, last int) error {
		if len(list)+last-first >= Limit {
			return fmt.Errorf("the list names more than %d CPUs", Limit)
		}
		for n := first; n <= last; n++ {
			list = append(list, n)
		}
		return nil
	})
	return list, err
}

func spans(text string, each func(first, last int) error) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	for part := range strings.SplitSeq(text, ",") {
		low, high, isRange := strings.Cut(part, "-")
		if !isRange {
			high = low
		}
		first, err1 := strconv.ParseUint(strings.TrimSpace(low), 10, 63)
		last, err2 := strconv.ParseUint(strings.TrimSpace(high), 10, 63)
		switch {
		case err1 != nil || err2 != nil:
			return fmt.Errorf("%q is not a number or a range; write a list such as 0-3,8", part)
		case first > last:
			return fmt.Errorf("the range %q runs backwards; write %d-%d", part, last, first)
		case last >= Limit:
			return fmt.Errorf("%d is too large; numbers end at %d", last, Limit-1)
		}
		if err := each(int(first), int(last)); err != nil {
			return err
		}
	}
	return nil
}

// ParseMask reads 32-bit hexadecimal words separated by commas, highest first,
// as sysfs and hwloc write them. hwloc adds "0x" and leaves zero words empty.
func ParseMask(text string) (Set, error) {
	words := strings.Split(strings.TrimSpace(text), ",")
	if len(words) > Limit/32 {
		return Set{}, fmt.Errorf("a mask of more than %d bits", Limit)
	}
	b := make([]byte, 0, 4*len(words))
	for i := len(words) - 1; i >= 0; i-- {
		v, err := strconv.ParseUint("0"+strings.TrimPrefix(words[i], "0x"), 16, 32)
		if err != nil {
			return Set{}, fmt.Errorf("%q is not a hexadecimal mask", text)
		}
		b = append(b, byte(v), byte(v>>8), byte(v>>16), byte(v>>24))
	}
	return fromBytes(b), nil
}

// String returns the kernel's list syntax.
func (s Set) String() string {
	var b []byte
	for n := range s.All() {
		switch {
		case !s.Has(n - 1):
			if len(b) > 0 {
				b = append(b, ',')
			}
			b = strconv.AppendInt(b, int64(n), 10)
		case !s.Has(n + 1):
			b = strconv.AppendInt(append(b, '-'), int64(n), 10)
		}
	}
	return string(b)
}

// MarshalText makes a Set a list in JSON.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// MarshalBinary returns the bitmap, for the link between launcher and agent.
func (s Set) MarshalBinary() ([]byte, error) { return []byte(s.bits), nil }

// UnmarshalBinary is the inverse of MarshalBinary.
func (s *Set) UnmarshalBinary(b []byte) error {
	if len(b) > Limit/8 {
		return fmt.Errorf("a bitmap of more than %d bits", Limit)
	}
	*s = fromBytes(b)
	return nil
}
