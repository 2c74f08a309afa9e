package cpuset

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "0": "0", "3,1,2": "1-3", " 0-3, 8\n": "0-3,8", "63-64,1023-1025": "63-64,1023-1025", "65535": "65535",
	} {
		if got, err := Parse(text); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"a": "not a number", "1,,2": "not a number", "-1": "not a number", "3-1": "write 1-3", "0-99999999": "too large",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): %v; want %q", text, err, want)
		}
	}
}

func TestParseListKeepsOrder(t *testing.T) {
	if got, err := ParseList("5,1-2,5"); err != nil || !slices.Equal(got, []int{5, 1, 2, 5}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParseMask(t *testing.T) {
	for text, want := range map[string]string{
		"0x0": "", "00000000,0000010f\n": "0-3,8", "0x000000ff,0xff000000,,0x0000ffff": "0-15,88-103",
	} {
		if got, err := ParseMask(text); err != nil || got.String() != want {
			t.Errorf("ParseMask(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestOperationsMatchTheirDefinitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOf(rapid.IntRange(0, 1100))
		x, y := numbers.Draw(t, "x"), numbers.Draw(t, "y")
		a, b := Of(x...), Of(y...)
		inB := func(n int) bool { return slices.Contains(y, n) }
		onlyA := slices.DeleteFunc(slices.Clone(x), inB)
		both := slices.DeleteFunc(slices.Clone(x), func(n int) bool { return !inB(n) })
		if a.Union(b) != Of(slices.Concat(x, y)...) || a.Minus(b) != Of(onlyA...) || a.Intersect(b) != Of(both...) ||
			a.Overlaps(b) != (len(both) > 0) || b.Contains(a) != (len(onlyA) == 0) || FromWords(a.Words()) != a {
			t.Fatalf("wrong result for %v and %v", a, b)
		}
		if len(x) > 0 && (a.First() != slices.Min(x) || a.Last() != slices.Max(x)) {
			t.Fatalf("%v: first %d, last %d", a, a.First(), a.Last())
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("0-3,8")
	f.Add("0xff,,0x1")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (Set, error){Parse, ParseMask} {
			if s, err := parse(text); err == nil {
				if again, err := Parse(s.String()); err != nil || again != s {
					t.Errorf("%q reads back as %q, %v", s, again, err)
				}
			}
		}
	})
}
