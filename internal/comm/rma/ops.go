package rma

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/reduce"
)

// Code names an op in a way that all ranks of a window agree on.
type Code uint8

// The codes that do not depend on the element type.
const (
	codeKeep Code = iota
	codeReplace
	// CodeSwap is compare-and-swap. Its operand is the new element, then the expected one.
	CodeSwap
	codeAdd // only for integers
)

// Keep is the kernel that changes nothing.
type Keep struct{}

// Combine implements reduce.Kernel.
func (Keep) Combine(_, _ []byte) {}

type swap struct{}

func (swap) Combine(dst, src []byte) {
	if bytes.Equal(dst, src[len(dst):]) {
		copy(dst, src)
	}
}

// ops translates between kernels and codes. A target knows its element type only at
// run time, so it uses the kernels of the predeclared type with the same layout.
type ops struct {
	kernels []reduce.Kernel // by code
	integer bool
	padded  bool
	seen    atomic.Pointer[seenOp]
}

// seenOp is a list of the kernels that the program has passed.
type seenOp struct {
	methods unsafe.Pointer
	code    Code
	next    *seenOp
}

func (o *ops) init(t reflect.Type) {
	o.kernels = []reduce.Kernel{codeKeep: Keep{}, codeReplace: reduce.Replace{}, CodeSwap: swap{}}
	o.integer = reflect.Int <= t.Kind() && t.Kind() <= reflect.Uintptr
	o.padded = filled(t) != t.Size()
	located := t.Kind() == reflect.Struct && t.NumField() == 2 // perhaps an mpi.Loc
	if located {
		t = t.Field(0).Type
	}
	o.kernels = append(o.kernels, kernels(t.Kind(), located)...)
}

// filled returns how many of t's bytes belong to a value.
func filled(t reflect.Type) (n uintptr) {
	switch t.Kind() {
	case reflect.Array:
		return uintptr(t.Len()) * filled(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); f.Name != "_" {
				n += filled(f.Type)
			}
		}
		return n
	}
	return t.Size()
}

func kernels(k reflect.Kind, located bool) []reduce.Kernel {
	table := [...]func(bool) []reduce.Kernel{
		reflect.Bool: forBool,
		reflect.Int:  forInteger[int], reflect.Uint: forInteger[uint], reflect.Uintptr: forInteger[uintptr],
		reflect.Int8: forInteger[int8], reflect.Uint8: forInteger[uint8],
		reflect.Int16: forInteger[int16], reflect.Uint16: forInteger[uint16],
		reflect.Int32: forInteger[int32], reflect.Uint32: forInteger[uint32],
		reflect.Int64: forInteger[int64], reflect.Uint64: forInteger[uint64],
		reflect.Float32: forReal[float32], reflect.Float64: forReal[float64],
		reflect.Complex64: forNumber[complex64], reflect.Complex128: forNumber[complex128],
	}
	if int(k) >= len(table) {
		return nil
	}
	return table[k](located)
}

func forBool(bool) []reduce.Kernel { return []reduce.Kernel{reduce.All[bool]{}, reduce.Any[bool]{}} }

func forNumber[T reduce.Number](bool) []reduce.Kernel {
	return []reduce.Kernel{reduce.Sum[T]{}, reduce.Prod[T]{}}
}

func forReal[T reduce.Real](located bool) []reduce.Kernel {
	if located {
		return []reduce.Kernel{reduce.MinLoc[T]{}, reduce.MaxLoc[T]{}}
	}
	return append(forNumber[T](false), reduce.Min[T]{}, reduce.Max[T]{})
}

func forInteger[T reduce.Integer](located bool) []reduce.Kernel {
	return append(forReal[T](located), reduce.And[T]{}, reduce.Or[T]{}, reduce.Xor[T]{})
}

// family is the same for all instances of a generic kernel.
func family(k reduce.Kernel) string {
	name, _, _ := strings.Cut(reflect.TypeOf(k).String(), "[")
	return name
}

var errUserOp = fmt.Errorf("%w: a window takes only built-in ops, since the target may have to apply them", comm.ErrArgument)

// methods identifies k's type by the first word of the interface. Comparing the
// interfaces themselves is a call, and a sixth of the time of an atomic access.
func methods(k reduce.Kernel) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&k)) }

// Known returns the code of a kernel that has been through Code.
func (w *Window) Known(k reduce.Kernel) (Code, bool) {
	key := methods(k)
	for s := w.ops.seen.Load(); s != nil; s = s.next {
		if s.methods == key {
			return s.code, true
		}
	}
	return 0, false
}

// Code returns op's code.
func (w *Window) Code(op reduce.Op) (Code, error) {
	if !op.Builtin {
		return 0, errUserOp
	}
	if code, ok := w.Known(op.Kernel); ok {
		return code, nil
	}
	name := family(op.Kernel)
	i := slices.IndexFunc(w.ops.kernels, func(k reduce.Kernel) bool { return family(k) == name })
	if i < 0 {
		return 0, errUserOp
	}
	w.ops.seen.Store(&seenOp{methods(op.Kernel), Code(i), w.ops.seen.Load()}) // an entry lost to a race is found again
	return Code(i), nil
}
