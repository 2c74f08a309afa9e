package datatype

import (
	"runtime"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Op names a way to combine elements. It is the same number on every rank.
type Op uint8

// The ops. Those of the program are told apart only by whether they commute.
const (
	User Op = iota + 1
	UserCommutative
	Sum
	Prod
	Min
	Max
	BitAnd
	BitOr
	BitXor
	LogicalAnd
	LogicalOr
	LogicalXor
	MinLoc
	MaxLoc
	Replace // these two are only for windows
	NoOp

	numOps
)

var opNames = [numOps]string{
	"no op", "a user's op", "a user's commutative op", "Sum", "Prod", "Min", "Max", "bitwise and", "bitwise or",
	"bitwise exclusive or", "logical and", "logical or", "logical exclusive or", "MinLoc", "MaxLoc", "Replace", "NoOp",
}

func (o Op) String() string { return opNames[o] }

// Predefined reports whether o is in the table.
func (o Op) Predefined() bool { return o >= Sum }

// Kernel computes dst[i] = dst[i] op src[i] on packed elements. src is at least as long as dst.
// Where the order matters, dst holds the lower ranks' operand.
type Kernel func(dst, src []byte)

// Kernel returns o's kernel for a basic type, or nil if the standard does not define one.
func (o Op) Kernel(b Basic) Kernel { return kernels[b][o] }

// Reduction is an op, ready for the elements of one call.
type Reduction struct {
	Op     Op
	Kernel Kernel // only needed for a user's op
	Unit   int    // the bytes that a user's Kernel needs together, if more than an element
	// InCaller keeps the Kernel off the library's own threads: a C function is run only inside the program's calls.
	InCaller bool
}

// Commutative reports whether the operands may change places.
func (r *Reduction) Commutative() bool { return r.Op != User }

// Resolve fills in the kernel and the unit for a collective on some elements.
func (r *Reduction) Resolve(e Element) error {
	if r.Unit == 0 {
		r.Unit = int(e.Size)
	}
	switch {
	case r.Op >= Replace:
		return errclass.Op.Errorf("this op is only for windows")
	case r.Op.Predefined():
		if r.Kernel = r.Op.Kernel(e.Basic()); r.Kernel == nil {
			return errclass.Op.Errorf("%v is not defined on %v", r.Op, e)
		}
	case r.Kernel == nil:
		return errclass.Op.Errorf("op is nil")
	}
	return nil
}

// UserFunction is an op as the standard has it: it sets inout[i] = in[i] op inout[i], on
// count items that lie in memory as their type says. Their addresses may lie far from their bytes, as MPI_BOTTOM does.
type UserFunction func(in, inout uintptr, count int)

// Foreign returns the reduction that calls such a function on items of t.
func Foreign(f UserFunction, commutative bool, t *Type) Reduction {
	r := Reduction{Op: User, Unit: t.size, InCaller: true}
	if commutative {
		r.Op = UserCommutative
	}
	r.Kernel = func(dst, src []byte) {
		if len(dst) == 0 {
			return
		}
		count := len(dst) / t.size
		if commutative && t.adjoins(count) {
			f(address(src)-uintptr(t.data.lo), address(dst)-uintptr(t.data.lo), count)
			runtime.KeepAlive(src)
			runtime.KeepAlive(dst)
			return
		}
		// The result belongs in the lower operand's place, and src must stay as it is.
		in, shift := t.spread(dst)
		inout, _ := t.spread(src[:len(dst)])
		f(uintptr(in.Base)+uintptr(shift), uintptr(inout.Base)+uintptr(shift), count)
		runtime.KeepAlive(in.Base)
		inout.Pack(dst, 0)
	}
	return r
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(&b[0])) }

// spread returns a copy of packed items, laid out as t says from shift bytes after its Base.
func (t *Type) spread(packed []byte) (b Buffer, shift int) {
	var m maker // the items exist elsewhere already, so they fit
	count := len(packed) / t.size
	reach := m.sweep(t.data, 0, (count-1)*t.extent())
	if extent := t.extent(); extent > 0 && t.bounds.lo <= t.data.lo && t.data.hi <= t.bounds.hi && extent-t.size < maxPadding {
		reach = m.sweep(t.bounds, 0, (count-1)*extent) // a function may well copy whole structs
	}
	shift = -(reach.lo &^ 15)
	b = Buffer{Base: unsafe.Pointer(&Aligned(shift + reach.hi)[0]), Size: len(packed)}
	b.Layout = m.list([]block{{typ: t, count: count, displacement: shift}})
	b.Unpack(packed, 0)
	return b, shift
}

// maxPadding tells a struct with gaps from a type whose extent is that of a whole array.
const maxPadding = 1 << 16
