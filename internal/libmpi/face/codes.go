package face

import (
	"errors"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
)

// The library's own error codes are the classes themselves, since many programs compare a code with one.
// A code thus cannot say which file was missing, so its string tells of the latest error of its class.

// errorCodes are those that the program has added.
type errorCodes struct {
	mu    sync.Mutex
	added map[int]addedCode
	inUse int   // all codes up to this are
	last  int32 // the attribute MPI_LASTUSEDCODE, whose address the program has

	latest sync.Map // for each class, the text of the last error that the library has raised
	naming sync.Once
	names  map[int]string // of the predefined classes
}

type addedCode struct {
	class int
	text  string
}

// codeError is a code that comes from the program, or that has no errclass.Class.
type codeError struct {
	code int
	text string
}

func (e codeError) Error() string { return e.text }

// failureOf returns an error that has a code, or nil for MPI_SUCCESS.
func (l *Library) failureOf(code int) error {
	if code == 0 {
		return nil
	}
	return l.errorOf(code)
}

func (l *Library) errorOf(code int) error {
	text, _ := l.ErrorString(code) // one that nobody knows needs no text
	return codeError{code, strings.TrimSuffix("the program has given an error code: "+text, ": ")}
}

// code returns the program's number for an error.
func (l *Library) code(err error) int {
	if err == nil {
		return 0
	} else if e, ok := errors.AsType[codeError](err); ok {
		return e.code
	}
	if code := l.constant("ERR_" + errclass.Of(err).Standard()); code > 0 {
		return code
	}
	return l.constant("ERR_ARG") // the class is newer than the interface
}

// className returns the name of a class, or nothing unless it is predefined.
func (l *Library) className(class int) string {
	l.codes.naming.Do(func() {
		l.codes.names = map[int]string{0: "MPI_SUCCESS"}
		for name, value := range l.constants {
			if strings.HasPrefix(strings.TrimPrefix(name, "T_"), "ERR_") {
				l.codes.names[value] = "MPI_" + name
			}
		}
	})
	return l.codes.names[class]
}

func (l *Library) classOf(code int) int {
	class, err := l.ErrorClass(code)
	if err != nil {
		return l.constant("ERR_UNKNOWN")
	}
	return class
}

func (l *Library) addedCode(code int) (addedCode, error) {
	l.codes.mu.Lock()
	defer l.codes.mu.Unlock()
	added, ok := l.codes.added[code]
	if !ok {
		return added, errclass.Arg.Errorf("the program has not added the error code %d", code)
	}
	return added, nil
}

// ErrorClass is MPI_Error_class.
func (l *Library) ErrorClass(code int) (int, error) {
	if code >= 0 && l.className(code) != "" {
		return code, nil
	}
	added, err := l.addedCode(code)
	return added.class, err
}

// ErrorString is MPI_Error_string.
func (l *Library) ErrorString(code int) (string, error) {
	if name := l.className(code); name != "" && code >= 0 {
		text := name + ": " + meaning(strings.TrimPrefix(name, "MPI_"))
		if latest, ok := l.codes.latest.Load(code); ok {
			text += " (the latest: " + latest.(string) + ")"
		}
		return text, nil
	}
	added, err := l.addedCode(code)
	return added.text, err
}

// addCode adds a code of some class, or with 0 a class.
func (l *Library) addCode(class int) int {
	c := &l.codes
	c.mu.Lock()
	defer c.mu.Unlock()
	code := max(c.inUse, l.constant("ERR_LASTCODE")) + 1
	for ; c.added[code].class != 0; code++ {
	}
	if class == 0 {
		class = code
	}
	if c.added == nil {
		c.added = map[int]addedCode{}
	}
	c.added[code] = addedCode{class: class}
	c.inUse, c.last = code, max(c.last, int32(class))
	return code
}

func (l *Library) noteLastClass() {
	l.codes.last = int32(l.constant("ERR_LASTCODE"))
	for _, added := range l.codes.added {
		l.codes.last = max(l.codes.last, int32(added.class))
	}
}

// AddErrorClass is MPI_Add_error_class.
func (l *Library) AddErrorClass() (int, error) { return l.addCode(0), nil }

// AddErrorCode is MPI_Add_error_code.
func (l *Library) AddErrorCode(class int) (int, error) {
	if known, err := l.ErrorClass(class); err != nil || known != class || class == 0 {
		return 0, errclass.Arg.Errorf("%d is no error class", class)
	}
	return l.addCode(class), nil
}

// changeCode calls change for a code that the program has added, under the lock.
func (l *Library) changeCode(code int, change func(addedCode) error) error {
	added, err := l.addedCode(code)
	if err != nil {
		return err
	}
	l.codes.mu.Lock()
	defer l.codes.mu.Unlock()
	return change(added)
}

// AddErrorString is MPI_Add_error_string.
func (l *Library) AddErrorString(code int, text string) error {
	return l.changeCode(code, func(added addedCode) error {
		if limit := l.constant("MAX_ERROR_STRING"); len(text) >= limit {
			return errclass.Arg.Errorf("the string has %d characters, and may have %d", len(text), limit-1)
		}
		l.codes.added[code] = addedCode{added.class, text}
		return nil
	})
}

// RemoveErrorString is MPI_Remove_error_string.
func (l *Library) RemoveErrorString(code int) error { return l.AddErrorString(code, "") }

// RemoveErrorCode is MPI_Remove_error_code.
func (l *Library) RemoveErrorCode(code int) error { return l.removeCode(code, false) }

// RemoveErrorClass is MPI_Remove_error_class.
func (l *Library) RemoveErrorClass(class int) error { return l.removeCode(class, true) }

func (l *Library) removeCode(code int, isClass bool) error {
	return l.changeCode(code, func(added addedCode) error {
		if isClass != (added.class == code) {
			return errclass.Arg.Errorf("a class and a code each have their own call to remove them")
		} else if added.text != "" {
			return errclass.Other.Errorf("its string must be removed first")
		}
		for other, added := range l.codes.added {
			if isClass && added.class == code && other != code {
				return errclass.Other.Errorf("its code %d must be removed first", other)
			}
		}
		delete(l.codes.added, code)
		l.codes.inUse = min(l.codes.inUse, code-1)
		if isClass {
			l.noteLastClass()
		}
		return nil
	})
}
