package mpi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/errclass"
)

// The kinds of [Error], for use with [errors.Is].
var (
	// ErrArgument is a bad rank, tag or length, buffers that overlap, or a collective
	// that is not the one that another rank called, or that overlaps another goroutine's.
	ErrArgument = errors.New("invalid argument")
	// ErrType is an element type that is not the sender's, or one with pointers. Values with
	// pointers go by [SendValue], [BcastValue] and the like, and there it is one that gob refuses.
	ErrType = errors.New("wrong element type")
	// ErrTruncated is a message longer than its buffer, which holds its beginning.
	ErrTruncated = errors.New("message truncated")
	// ErrRequest is a request that has finished already, or that another call waits for.
	ErrRequest = errors.New("stale request")
	// ErrCanceled is the result of a request that was canceled.
	ErrCanceled = errors.New("request canceled")
	// ErrClosed is a call after [Finalize], or on what has been closed.
	ErrClosed = errors.New("closed")
	// ErrLaunch is a failure to join the job.
	ErrLaunch = errors.New("cannot join the job")
	// ErrPeerLost is a rank that cannot be reached. All later calls fail too.
	ErrPeerLost = errors.New("peer lost")
	// ErrResource is a lack of shared memory or file descriptors. Unless it comes from
	// making a window, all later calls fail too.
	ErrResource = errors.New("out of resources")
)

// The kinds of [Error] that only windows give. The window still works afterwards.
var (
	// ErrRange is an access that does not fit in the target's part of a window.
	ErrRange = errors.New("outside the window")
	// ErrEpoch is an access outside an epoch, or a call that opens or closes one out of turn.
	ErrEpoch = errors.New("wrong epoch")
)

// ErrFile is the kind of [Error] for what a file system refuses, and for a file that ends too soon. On every rank
// the error also wraps its cause, such as [io/fs.ErrNotExist], [syscall.ENOSPC] or [io.ErrUnexpectedEOF].
var ErrFile = errors.New("file error")

// kindOf returns the kind that stands for an error class, or nil if none does.
func kindOf(class errclass.Class) error {
	switch class {
	case errclass.Other:
		return nil
	case errclass.Type:
		return ErrType
	case errclass.Truncate:
		return ErrTruncated
	case errclass.Request:
		return ErrRequest
	case errclass.Canceled:
		return ErrCanceled
	case errclass.CommFreed, errclass.WinFreed, errclass.File, errclass.Finalized:
		return ErrClosed
	case errclass.Launch:
		return ErrLaunch
	case errclass.ProcAborted:
		return ErrPeerLost
	case errclass.NoMem:
		return ErrResource
	case errclass.RMARange:
		return ErrRange
	case errclass.RMASync:
		return ErrEpoch
	case errclass.Access, errclass.BadFile, errclass.FileExists, errclass.FileInUse, errclass.IO, errclass.NoSpace,
		errclass.NoSuchFile, errclass.Quota, errclass.ReadOnly:
		return ErrFile
	}
	return ErrArgument
}

// Error is a failed call.
type Error struct {
	Call string // such as "Recv"
	Rank int    // the caller's, or Undefined
	Peer int    // the source, destination or root as the caller gave it, or Undefined
	Err  error  // wraps one of the Err variables, or a context's error
}

func (e *Error) Error() string {
	s := "mpi: "
	if e.Rank != Undefined {
		s += fmt.Sprintf("rank %d: ", e.Rank)
	}
	s += e.Call
	switch e.Peer {
	case Undefined:
	case AnySource:
		s += " with any rank"
	case ProcNull:
		s += " with ProcNull"
	default:
		s += fmt.Sprintf(" with rank %d", e.Peer)
	}
	return fmt.Sprintf("%s: %v", s, e.Err)
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// newError gives an error of core's its kind. A failure to join has that of its cause too.
func newError(call string, rank, peer int, err error) error {
	class := errclass.Of(err)
	if cause := errclass.Of(errors.Unwrap(err)); class == errclass.Launch && cause != errclass.Other {
		err = fmt.Errorf("%w: %w", kindOf(cause), err)
	}
	if slices.Contains([]errclass.Class{errclass.Canceled, errclass.Finalized}, class) {
		err = kindOf(class) // which says it all
	} else if kind := kindOf(class); kind != nil {
		err = fmt.Errorf("%w: %w", kind, err)
	}
	return &Error{Call: call, Rank: rank, Peer: peer, Err: err}
}

// wrap returns err as an *Error, or nil.
func (c *Comm) wrap(call string, peer int, err error) error {
	if err == nil {
		return nil
	}
	return c.failure(call, peer, err)
}

func (c *Comm) failure(call string, peer int, err error) error {
	return checkedError(c.check, call, c.Rank(), peer, err)
}

// checkedError is newError that also tells the checker, if there is one.
func checkedError(k *check.Checker, call string, rank, peer int, err error) error {
	if k != nil {
		k.Failed(err, err.Error)
	}
	return newError(call, rank, peer, err)
}
