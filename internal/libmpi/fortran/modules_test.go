package fortran

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

func TestTheLibraryHasAllThatTheModulesDeclare(t *testing.T) {
	exported := map[string]bool{}
	export := regexp.MustCompile(`MUSTER_EXPORT\(\w+, (\w+)_\)`)
	for _, m := range export.FindAllStringSubmatch(Exports(api.Standard), -1) {
		exported[m[1]] = true
	}
	declared := regexp.MustCompile(`(?:subroutine|function) (\w+)\(`).FindAllStringSubmatch(Modules(), -1)
	if len(declared) < 1000 {
		t.Fatalf("found only %d procedures", len(declared))
	}
	for _, m := range declared {
		if _, abstract := callbacks()[m[1]]; !abstract && !exported[strings.ToLower(m[1])] {
			t.Errorf("%s is not exported", m[1])
		}
	}
}
