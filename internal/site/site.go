// Package site names the place in a program that has called MPI.
package site

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
)

// Site is a call's place, as far as that is known. A compiled program knows only the last three fields, and package
// symbols finds the others.
type Site struct {
	File     string `json:",omitempty"`
	Line     int    `json:",omitempty"`
	Function string `json:",omitempty"`

	Binary   string `json:",omitempty"` // the executable or library that has the call
	Offset   uint64 `json:",omitempty"` // an address in the call's instruction, as addr2line takes it
	Modified int64  `json:",omitempty"` // Binary's time in Unix nanoseconds, which tells it from another of its name
}

// String returns file:line, or else the function, or else the binary and the offset.
func (s Site) String() string {
	text := "an unknown place"
	switch {
	case s.File != "":
		text = filepath.Base(s.File) + ":" + strconv.Itoa(s.Line)
	case s.Function != "":
		text = s.Function
	case s.Binary != "":
		text = fmt.Sprintf("%s+%#x", filepath.Base(s.Binary), s.Offset)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// Unresolved reports whether the binary may yet tell more.
func (s Site) Unresolved() bool { return s.Binary != "" && s.File == "" && s.Function == "" }
