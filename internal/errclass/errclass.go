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
	Access
	Amode
	Arg
	Assert
	BadFile
	Base
	Buffer
	Comm
	Conversion
	Count
	Dims
	Disp
	DupDatarep
	Errhandler
	File
	FileExists
	FileInUse
	Group
	Info
	InfoKey
	InfoNoKey
	InfoValue
	InStatus
	Intern
	IO
	Keyval
	Locktype
	Name // a service that is not published
	NoMem
	NoSpace
	NoSuchFile
	NotSame // a collective that is not the one that another rank called
	Op
	Port
	ProcAborted // a peer that cannot be reached
	Quota
	Rank
	ReadOnly
	Request
	RMAAttach
	RMAFlavor
	RMARange
	RMAShared
	RMASync
	Root
	Service // one that cannot be published or withdrawn
	Session
	Size
	Spawn
	Tag
	Topology
	Truncate
	Type
	UnsupportedDatarep
	UnsupportedOperation
	ValueTooLarge
	Win
	ABI
	Revoked // a vendors' class

	CommFreed
	WinFreed
	Finalized
	Launch   // the job cannot be joined
	Canceled // no error in C, where the status tells of it
)

var standardNames = [...]string{
	Other: "OTHER", Access: "ACCESS", Amode: "AMODE", Arg: "ARG", Assert: "ASSERT", BadFile: "BAD_FILE", Base: "BASE",
	Buffer: "BUFFER", Comm: "COMM", Conversion: "CONVERSION", Count: "COUNT", Dims: "DIMS", Disp: "DISP",
	DupDatarep: "DUP_DATAREP", Errhandler: "ERRHANDLER", File: "FILE", FileExists: "FILE_EXISTS",
	FileInUse: "FILE_IN_USE", Group: "GROUP", Info: "INFO", InfoKey: "INFO_KEY", InfoNoKey: "INFO_NOKEY",
	InfoValue: "INFO_VALUE", InStatus: "IN_STATUS", Intern: "INTERN", IO: "IO", Keyval: "KEYVAL", Locktype: "LOCKTYPE",
	Name: "NAME", NoMem: "NO_MEM", NoSpace: "NO_SPACE", NoSuchFile: "NO_SUCH_FILE", NotSame: "NOT_SAME", Op: "OP",
	Port: "PORT", ProcAborted: "PROC_ABORTED", Quota: "QUOTA", Rank: "RANK", ReadOnly: "READ_ONLY", Request: "REQUEST",
	RMAAttach: "RMA_ATTACH", RMAFlavor: "RMA_FLAVOR", RMARange: "RMA_RANGE", RMAShared: "RMA_SHARED",
	RMASync: "RMA_SYNC", Root: "ROOT", Service: "SERVICE", Session: "SESSION", Size: "SIZE", Spawn: "SPAWN", Tag: "TAG",
	Topology: "TOPOLOGY", Truncate: "TRUNCATE", Type: "TYPE", UnsupportedDatarep: "UNSUPPORTED_DATAREP",
	UnsupportedOperation: "UNSUPPORTED_OPERATION", ValueTooLarge: "VALUE_TOO_LARGE", Win: "WIN", ABI: "ABI",
	Revoked: "REVOKED", CommFreed: "COMM", WinFreed: "WIN", Finalized: "OTHER", Launch: "OTHER", Canceled: "OTHER",
}

// Standard returns what follows MPI_ERR_ in the name of the class, or of the one that it narrows.
func (c Class) Standard() string { return standardNames[c] }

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
