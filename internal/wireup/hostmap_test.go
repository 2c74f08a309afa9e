package wireup_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup"
)

func FuzzHostMap(f *testing.F) {
	known := map[string][]int32{
		"(vector,(0,2,3))":         {0, 0, 0, 1, 1},
		"(vector,(0,2,1))":         {0, 1, 0, 1, 0},
		"(vector,(0,1,1),(1,1,2))": {0, 1, 1, 0, 1},
		"(vector, (3, 1, 9))":      {3, 3, 3, 3, 3},
		"(vector,(0,0,1))":         nil,
		"(vector,(0,1,1,1))":       nil,
		"(vector)":                 nil,
		"":                         nil,
	}
	for text := range known {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := wireup.ParseHostMap(text, 5)
		if want, ok := known[text]; ok && !slices.Equal(got, want) || got != nil && len(got) != 5 {
			t.Errorf("%q gave %v", text, got)
		}
	})
}

func TestFormatHostMap(t *testing.T) {
	for want, hostOf := range map[string][]int32{
		"(vector,(0,1,1))":                 {0},
		"(vector,(0,2,2),(2,1,1))":         {0, 0, 1, 1, 2},
		"(vector,(0,2,1),(0,2,1),(0,1,1))": {1, 0, 1, 0, 1},
	} {
		if got := wireup.FormatHostMap(hostOf); got != want {
			t.Errorf("%v: got %s, want %s", hostOf, got, want)
		}
	}
}
