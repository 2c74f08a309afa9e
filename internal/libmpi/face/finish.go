package face

import (
	"cmp"
	"errors"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// This file ends a call: with its result, with the error handler, or with a callback after which it goes on.

// ReturnErrors keeps the call's errors from any handler.
func (f *Frame) ReturnErrors() { f.returns = true }

// Refused ends the call if an argument is wrong.
func (f *Frame) Refused() bool {
	if f.err != nil {
		f.raise(f.err)
	}
	return f.err != nil
}

// Finish ends the call with its method's result.
func (f *Frame) Finish(err error) {
	if err == nil && f.err == nil {
		f.freed.setNull()
	} else if up, ok := err.(*upcall); ok { //nolint:errorlint // it is never wrapped
		f.suspend(up)
	} else {
		f.made.setNull()
		f.raise(cmp.Or(err, f.err))
		f.freed.nullIfStale()
	}
}

// Recover turns a fault of the library's own into an error. It must be deferred.
func (f *Frame) Recover() {
	if fault := recover(); fault != nil {
		f.raise(errclass.Intern.Errorf("a fault in muster's library, which is worth a report: %v", fault))
	}
	if f.thread != 0 {
		f.leaveThread()
	}
}

// upcall, as a method's error, asks for one of the program's functions to be called from C. What then returns is
// the method's result.
type upcall struct {
	function Address
	args     func(results Address) [6]uintptr // results is the address of two zeroed words
	then     func(code int, results [2]uintptr) error
}

func (*upcall) Error() string { return "a callback is due" }

// suspended holds the calls that wait for a callback.
type suspended struct {
	mu     sync.Mutex
	calls  map[uintptr]suspendedCall
	ticket uintptr
}

type suspendedCall struct {
	frame Frame
	*upcall
}

func (f *Frame) results() Address { return Address(unsafe.Pointer(&f.call.Results)) }

func (f *Frame) suspend(up *upcall) {
	s, c := &f.l.suspended, f.call
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ticket++; s.calls == nil {
		s.calls = map[uintptr]suspendedCall{}
	}
	s.calls[s.ticket] = suspendedCall{*f, up}
	c.Callback, c.CallbackArgs, c.Ticket, c.Results = uintptr(up.function), up.args(f.results()), s.ticket, [2]uintptr{}
}

// Resume goes on with a call whose callback has returned.
func (f *Frame) Resume() {
	s, code := &f.l.suspended, int(f.call.Code)
	s.mu.Lock()
	waiting := s.calls[f.call.Ticket]
	delete(s.calls, f.call.Ticket)
	s.mu.Unlock()
	*f = waiting.frame
	f.thread = 0 // the frame that was suspended has left
	f.call.Function, f.call.Code = f.function, 0
	f.Finish(waiting.then(code, f.call.Results))
}

// ownedError is an error for the handler of an object that is not among the call's arguments, as a request's
// communicator.
type ownedError struct {
	error
	owner *object
}

func (e ownedError) Unwrap() error { return e.error }

// on sends err, unless that is nil, to an object's handler.
func on(owner *object, err error) error {
	if err == nil || owner == nil {
		return err
	}
	return ownedError{err, owner}
}

// inStatus is the first failure among several requests. The call returns MPI_ERR_IN_STATUS.
type inStatus struct{ error }

func (e inStatus) Unwrap() error { return e.error }

// raised is an error that the program itself has handed to a handler. The call succeeds.
type raised struct{ error }

func (e raised) Unwrap() error { return e.error }

func (f *Frame) raise(err error) {
	l, c, code, owner := f.l, f.call, f.l.code(err), f.owner
	c.Code = int64(code)
	if _, programs := errors.AsType[codeError](err); !programs {
		l.codes.latest.Store(code, err.Error())
	}
	if owned, ok := errors.AsType[ownedError](err); ok {
		owner = owned.owner
	} else if f.onFiles {
		owner = l.fileOwner(owner)
	}
	if _, ok := errors.AsType[inStatus](err); ok {
		c.Code = int64(l.constant("ERR_IN_STATUS"))
	} else if _, ok := errors.AsType[raised](err); ok {
		c.Code = 0
	}
	owner, handler := l.handlerOf(owner)
	switch told := l.check != nil && f.tellOf(err); {
	case f.returns || handler.onlyReturns():
	case handler.callback() == 0 && told:
		l.abort(l.classOf(code), "")
	case handler.callback() == 0:
		l.abort(l.classOf(code), f.describe(err))
	default:
		serves := cmp.Or(handler.serves, &l.Comms.handles) // the one that throws serves all, and needs no handle
		c.Results = [2]uintptr{serves.forCallback(owner.handle, handler.fortran), uintptr(code)}
		c.Callback, c.Ticket = uintptr(handler.callback()), 0
		c.CallbackArgs = [6]uintptr{
			uintptr(f.results()), uintptr(f.results()) + 8, handler.extra[0], handler.extra[1], uintptr(serves.mark),
		}
	}
}
