package cmdline

import "slices"

const checkVariable = "MUSTER_CHECK"

func checkOptions() []Option {
	return []Option{{Spellings: "--check", Variable: checkVariable,
		Help: "Run on muster's MPI library, and report each misuse of MPI with its rank, call and line. " +
			"An error fails the job, and a deadlock ends it with status 124.",
		set: toggle(func(p *parser) *bool { return &p.Launch.Check })}}
}

// settleCheck gives --check what it implies. Ranks that get its variable by -x check themselves, so that counts too.
func (p *parser) settleCheck() {
	asks := func(e Export) bool {
		on, _ := truth(e.Value) // what is neither asks for nothing
		return on && e.Name == checkVariable
	}
	p.Launch.Check = p.Launch.Check || slices.ContainsFunc(p.Exports, asks) ||
		slices.ContainsFunc(p.Programs, func(program Program) bool { return slices.ContainsFunc(program.Exports, asks) })
	if !p.Launch.Check {
		return
	}
	if p.Launch.AbortOnDeadlock = true; p.Launch.LibMPI == LibOwn {
		p.warn("--check runs on muster's library, so --libmpi own is ignored")
	}
}
