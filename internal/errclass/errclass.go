// Package errclass gives each error of the library one of MPI's error classes. A
// language's face turns the class into its own terms: a Go error, or an MPI_ERR_ value.
package errclass

import (
	"errors"
	"fmt"
)

// Class is an error class. errors.Is tells whether an error, or a cause of it, has one.
type Class uint8

// The classes. The first have the standard's names, and the rest each narrow one of those.
const (
	Other Class = iota
	Arg
	Base
	Buffer
	Comm
	Count
	Dims
	Disp
	Group
	NoMem
	NotSame // a collective that is not the one that another rank called
	Op
	Port
	ProcAborted // a peer that cannot be reached
	Rank
	Request
	RMAAttach
	RMAFlavor
	RMARange
	RMAShared
	RMASync
	Root
	Size
	Tag
	Topology
	Truncate
	Type

	CommFreed // Comm
	WinFreed  // MPI_ERR_WIN
	Finalized // Other
	Launch    // Other: the job cannot be joined
	Canceled  // no error in C, where the status tells of it
)

// Error lets a class be the target of errors.Is.
func (c Class) Error() string { return fmt.Sprint("error class ", uint8(c)) }

// Errorf returns an error of this class, formatted as by fmt.Errorf.
func (c Class) Errorf(format string, args ...any) error {
	return &classified{c, fmt.Errorf(format, args...)}
}

// Of returns the outermost class of an error.
func Of(err error) Class {
	if e, ok := errors.AsType[*classified](err); ok {
		return e.class
	}
	return Other
}

type classified struct {
	class Class
	error
}

func (e *classified) Is(target error) bool { return target == e.class }
func (e *classified) Unwrap() error        { return e.error }
