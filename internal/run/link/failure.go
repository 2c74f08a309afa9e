package link

import (
	"errors"
)

// Failure ends the job with a status.
type Failure struct {
	Status  int
	Message string
}

// Exit statuses that are muster's own.
const (
	StatusUsage         = 2
	StatusTimeout       = 124
	StatusInternal      = 125
	StatusCannotExecute = 126
	StatusNotFound      = 127
)

func (f *Failure) Error() string { return f.Message }

// AsFailure returns err with its own status, if it has one, or else with the given one.
func AsFailure(err error, status int) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		status = f.Status
	}
	return &Failure{status, err.Error()}
}
