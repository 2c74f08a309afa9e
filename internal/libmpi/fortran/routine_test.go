package fortran

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// A row that fails here needs a rule in argument.go. Until then Fortran lacks the function.
func TestEveryRowHasARoutine(t *testing.T) {
	for _, abi := range api.ABIs() {
		if _, err := routines(abi); err != nil {
			t.Errorf("%s:\n%v", abi, err)
		}
	}
}

func TestIncludeSuitsTheFixedForm(t *testing.T) {
	for line := range strings.Lines(Include()) {
		if len(line) > 73 || line[0] != '!' && !strings.HasPrefix(line, "      ") {
			t.Errorf("this is not within columns 7 to 72: %q", line)
		}
	}
}
