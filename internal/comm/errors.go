package comm

import "errors"

// The kinds of error. Package mpi documents them.
var (
	ErrArgument  = errors.New("invalid argument")
	ErrType      = errors.New("wrong element type")
	ErrTruncated = errors.New("message truncated")
	ErrRequest   = errors.New("stale request")
	ErrCanceled  = errors.New("request canceled")
	ErrClosed    = errors.New("closed")
	ErrAborted   = errors.New("job aborted")
	ErrLaunch    = errors.New("cannot join the job")
)
