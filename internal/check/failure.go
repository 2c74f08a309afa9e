package check

import (
	"errors"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

// reported is an error of which a finding has told.
type reported struct{ error }

func (e reported) Unwrap() error { return e.error }

// Failed follows a call that has failed, whether or not the program looks at its result. It reports whether the error
// is a misuse, of which the user has now been told. describe words the error.
func (k *Checker) Failed(err error, describe func() string, more ...finding.Side) bool {
	if _, ok := errors.AsType[reported](err); ok {
		return true
	}
	m, ok := misuse(errclass.Of(err))
	if ok {
		sides := append([]finding.Side{k.Side(k.Here(), "%s", describe())}, more...)
		k.report(finding.Finding{Problem: m.Problem, Sides: sides, Fix: m.Fix, Symptom: m == collectivesDiffer || m == invalidType})
	}
	return ok
}

// misuse returns the mistake behind a class of error. A correct program may meet the other classes, as when a file is
// missing.
func misuse(class errclass.Class) (Mistake, bool) {
	invalid := func(what, fix string) (Mistake, bool) { return Mistake{Problem: what + " is invalid", Fix: fix}, true }
	handle := func(what string) (Mistake, bool) {
		return invalid(what, "pass one that has been made, is not null, and has not been freed yet.")
	}
	switch class {
	case errclass.Arg, errclass.Dims, errclass.Size, errclass.Locktype, errclass.Assert, errclass.Amode,
		errclass.InfoKey, errclass.InfoValue, errclass.Keyval, errclass.Topology:
		return invalid("an argument", "pass a value that the call allows.")
	case errclass.Buffer, errclass.Base:
		return invalid("a buffer", "pass memory of its own that holds all the items.")
	case errclass.Count:
		return invalid("a count", "pass the number of items, which cannot be negative and must fit the other arguments.")
	case errclass.Rank:
		return invalid("a rank", "pass one from 0 to one less than the size of the communicator; beyond an edge, the null rank.")
	case errclass.Root:
		return invalid("a root", "pass one from 0 to one less than the size of the communicator, and the same on all ranks.")
	case errclass.Tag:
		return invalid("a tag", "pass one from 0 to the upper bound; only a receive can take any tag.")
	case errclass.Type:
		return invalidType, true
	case errclass.Op:
		return invalid("an op", "pass one that is defined for this call and datatype, and has not been freed yet.")
	case errclass.Comm, errclass.CommFreed:
		return handle("a communicator")
	case errclass.Group:
		return handle("a group")
	case errclass.Info:
		return handle("an info object")
	case errclass.Errhandler:
		return handle("an error handler")
	case errclass.Session:
		return handle("a session")
	case errclass.File:
		return handle("a file handle")
	case errclass.Win, errclass.WinFreed:
		return handle("a window")
	case errclass.Request:
		return invalid("a request", "start each request before it is completed, and complete it once before it is started again.")
	case errclass.Truncate:
		return tooLong, true
	case errclass.NotSame:
		return collectivesDiffer, true
	case errclass.Finalized:
		return AfterFinalize, true
	case errclass.RMASync:
		return wrongEpoch, true
	case errclass.RMARange, errclass.Disp:
		return Mistake{Problem: "a displacement or an access lies outside its bounds",
			Fix: "a displacement counts the target's units, which must be positive, and the data must end within its part."}, true
	case errclass.RMAAttach, errclass.RMAFlavor:
		return invalid("a use of a window", "attach memory only to a dynamic window, and only once.")
	}
	return Mistake{}, false
}
