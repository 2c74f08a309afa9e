package mpi

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

// The kinds of [Error], for use with [errors.Is].
var (
	// ErrArgument is a bad rank, tag or length, buffers that overlap, or a collective
	// that is not the one that another rank called.
	ErrArgument = comm.ErrArgument
	// ErrType is an element type with pointers, or one that is not the sender's.
	ErrType = comm.ErrType
	// ErrTruncated is a message longer than its buffer, which holds its beginning.
	ErrTruncated = comm.ErrTruncated
	// ErrRequest is a request that has finished already, or that another call waits for.
	ErrRequest = comm.ErrRequest
	// ErrCanceled is the result of a request that was canceled.
	ErrCanceled = comm.ErrCanceled
	// ErrClosed is a call after [Finalize], or on what has been closed.
	ErrClosed = comm.ErrClosed
	// ErrLaunch is a failure to join the job.
	ErrLaunch = comm.ErrLaunch
	// ErrPeerLost is a rank that cannot be reached. All later calls fail too.
	ErrPeerLost = transport.ErrPeerLost
	// ErrResource is a lack of shared memory or file descriptors. Unless it comes from
	// making a window, all later calls fail too.
	ErrResource = transport.ErrResource
)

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

// wrap returns err as an *Error, or nil.
func (c *Comm) wrap(call string, peer int, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Call: call, Rank: c.Rank(), Peer: peer, Err: err}
}

// cause strips the name of a call that the library has made on the program's behalf.
func cause(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Err
	}
	return err
}
