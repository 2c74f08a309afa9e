// Package source is what the generators of the C and Fortran bindings write with.
package source

import (
	"fmt"
	"strings"
)

// Text is a source file in the making.
type Text struct{ strings.Builder }

// Line adds one, formatted as by fmt.Printf.
func (t *Text) Line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }
