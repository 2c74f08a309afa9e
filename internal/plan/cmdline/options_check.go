package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

const checkVariable = "MUSTER_CHECK"

func checkOptions() []Option {
	return []Option{{Spellings: "--check", Variable: checkVariable,
		Help: "Run on muster's MPI library, and report each misuse of MPI with its rank, call and line. " +
			"An error fails the job, and a deadlock ends it with status 124.",
		set: toggle(func(p *parser) *bool { return &p.Launch.Check })}}
}

// settleCheck gives --check what it implies. Ranks that get its variable by -x check themselves, so that counts too.
func (p *parser) settleCheck() error {
	exports := slices.Clone(p.Exports)
	for _, program := range p.Programs {
		exports = append(exports, program.Exports...)
	}
	for _, e := range exports {
		if e.Name != checkVariable {
			continue
		}
		on, err := truth(e.Value)
		if err != nil {
			return fmt.Errorf("%s=%s: %w", e.Name, words.Shell(e.Value), err)
		}
		p.Launch.Check = p.Launch.Check || on
	}
	if !p.Launch.Check {
		return nil
	}
	if p.Launch.AbortOnDeadlock = true; p.Launch.LibMPI == LibOwn {
		p.warn("--check runs on muster's library, so --libmpi own is ignored")
	}
	s, _ := p.Settings.Lookup("mpi_check_buffered_sends")
	if _, err := truth(strings.TrimSpace(s.Value)); err != nil {
		return fmt.Errorf("%s=%s (from %s): %w", s.Name, words.Shell(s.Value), s.Source, err)
	}
	return nil
}
