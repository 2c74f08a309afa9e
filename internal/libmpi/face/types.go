package face

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Type is a datatype.
type Type struct {
	object
	attributes
	label
	*datatype.Type
	recipe    *recipe // nil if it has a name in the standard
	permanent bool    // it cannot be freed
	committed atomic.Bool
	refs      atomic.Int32 // the program's, and those of requests

	element datatype.Element
	plain   bool // any number of items are one run of bytes from their address on
}

// label is the name of an object.
type label struct{ name atomic.Pointer[string] }

func (n *label) getName() string {
	if name := n.name.Load(); name != nil {
		return *name
	}
	return ""
}

func (n *label) setName(name string) { n.name.Store(&name) }

func newType(of *datatype.Type, r *recipe) *Type {
	lb, _ := of.TrueExtent()
	b, _ := datatype.Items(nil, 2, of) // whose only fault, an overflow, makes it too long to be plain
	t := &Type{Type: of, recipe: r, element: of.Element(), plain: b.Layout == nil && lb == 0 && of.Size() < 1<<31}
	t.refs.Store(1)
	return t
}

// addType gives a new type its handle.
func (l *Library) addType(t *Type) *Type {
	l.publish(l.Types.add(t), api.TypeFact, 0, t.Size())
	return t
}

func (l *Library) releaseType(t *Type) {
	if t.refs.Add(-1) == 0 {
		l.retract(t.handle)
		l.Types.remove(&t.object)
	}
}

func (l *Library) defineTypes() {
	longDouble, longComplex := datatype.Float128, datatype.Complex256
	if runtime.GOARCH == "amd64" {
		longDouble, longComplex = datatype.Float80, datatype.Complex160
	}
	define := func(of *datatype.Type, names ...string) {
		for _, name := range names {
			t := newType(of, nil)
			t.permanent = true
			t.setName("MPI_" + name)
			l.Types.define(name, t)
			l.publish(t.handle, api.TypeFact, 0, t.Size())
			l.usable(t)
		}
	}
	s, long := datatype.Scalar, datatype.Narrowed(datatype.Int64, 4)
	// The commonest come first, to be sure of a place among the facts.
	define(s(datatype.Float64), "DOUBLE", "DOUBLE_PRECISION", "REAL8")
	define(s(datatype.Int32), "INT", "INTEGER", "INT32_T", "INTEGER4", "LOGICAL", "LOGICAL4")
	define(s(datatype.Byte), "BYTE")
	if l.check == nil {
		define(s(datatype.Byte), "PACKED")
	} else {
		define(s(datatype.Mixed), "PACKED") // which matches any type signature
	}
	define(s(datatype.Char), "CHAR", "CHARACTER")
	define(s(datatype.Float32), "FLOAT", "REAL", "REAL4")
	define(long, "LONG")
	define(s(datatype.Int64), "LONG_LONG_INT", "INT64_T", "INTEGER8", "LOGICAL8", "AINT", "COUNT", "OFFSET")
	define(s(datatype.Int8), "SIGNED_CHAR", "INT8_T", "INTEGER1", "LOGICAL1")
	define(s(datatype.Int16), "SHORT", "INT16_T", "INTEGER2", "LOGICAL2")
	define(s(datatype.Int128), "INTEGER16", "LOGICAL16")
	define(s(datatype.Uint8), "UNSIGNED_CHAR", "UINT8_T")
	define(s(datatype.Uint16), "UNSIGNED_SHORT", "UINT16_T")
	define(s(datatype.Uint32), "UNSIGNED", "UINT32_T")
	define(s(datatype.Uint64), "UNSIGNED_LONG_LONG", "UINT64_T")
	define(datatype.Narrowed(datatype.Uint64, 4), "UNSIGNED_LONG")
	define(datatype.Narrowed(datatype.Uint32, 2), "WCHAR")
	define(s(datatype.Bool), "C_BOOL", "CXX_BOOL")
	define(s(datatype.Float16), "REAL2", "C_FLOAT16")
	define(s(datatype.BFloat16), "BFLOAT16")
	define(s(longDouble), "LONG_DOUBLE")
	define(s(datatype.Float128), "REAL16")
	define(s(datatype.Complex32), "COMPLEX4", "C_SHORT_FLOAT_COMPLEX", "CXX_SHORT_FLOAT_COMPLEX")
	define(s(datatype.Complex64), "C_COMPLEX", "CXX_FLOAT_COMPLEX", "COMPLEX", "COMPLEX8")
	define(s(datatype.Complex128), "C_DOUBLE_COMPLEX", "CXX_DOUBLE_COMPLEX", "DOUBLE_COMPLEX", "COMPLEX16")
	define(s(longComplex), "C_LONG_DOUBLE_COMPLEX", "CXX_LONG_DOUBLE_COMPLEX")
	define(s(datatype.Complex256), "COMPLEX32")

	withInt := func(v *datatype.Type) *datatype.Type { return datatype.ValueIndex(v, datatype.WithInt32) }
	twice := func(b datatype.Basic) *datatype.Type { return datatype.ValueIndex(s(b), datatype.WithSame) }
	define(withInt(s(datatype.Float32)), "FLOAT_INT")
	define(withInt(s(datatype.Float64)), "DOUBLE_INT")
	define(withInt(s(longDouble)), "LONG_DOUBLE_INT")
	define(withInt(s(datatype.Int16)), "SHORT_INT")
	define(withInt(s(datatype.Int32)), "2INT", "2INTEGER")
	define(withInt(long), "LONG_INT")
	define(twice(datatype.Float32), "2REAL")
	define(twice(datatype.Float64), "2DOUBLE_PRECISION")
	define(twice(datatype.Complex64), "2COMPLEX")
	define(twice(datatype.Complex128), "2DOUBLE_COMPLEX")
	marker, _ := datatype.Contiguous(0, s(datatype.Byte)) // which cannot fail
	define(marker, "LB", "UB")
	for _, name := range []string{"C_FLOAT16", "BFLOAT16", "C_SHORT_FLOAT_COMPLEX", "CXX_SHORT_FLOAT_COMPLEX"} {
		l.Types.named(name).setName("MPIX_" + name)
	}
}

var (
	errNoType      = errclass.Type.Errorf("the datatype is null, has been freed, or is from code that was built for another MPI")
	errUncommitted = errclass.Type.Errorf("the datatype needs MPI_Type_commit first")
	errNoBuffer    = errclass.Buffer.Errorf("the buffer is a null pointer, or an MPI_IN_PLACE that the call does not take")
)

// items returns the buffer of count items at an address. t may be nil, for a handle that is wrong.
func (t *Type) items(at Address, count int) (b datatype.Buffer, err error) {
	if t != nil && t.plain && uint(count-1) < 1<<31 && at.real() && t.committed.Load() {
		return datatype.Buffer{Base: at.pointer(), Size: count * t.Size(), Element: t.element}, nil
	}
	switch {
	case count == 0 && t == nil:
		return datatype.Raw(nil), nil
	case t == nil:
		return b, errNoType
	case count > 0 && !t.committed.Load():
		return b, errUncommitted
	}
	return itemsOf(t.Type, at, count)
}

func itemsOf(t *datatype.Type, at Address, count int) (datatype.Buffer, error) {
	if count <= 0 || t.Size() == 0 {
		return datatype.Items(nil, count, t)
	}
	// MPI_BOTTOM is null, and goes with a type whose displacements are addresses.
	if lb, _ := t.TrueExtent(); !at.real() && (at != 0 || !Address(lb).real()) {
		return datatype.Buffer{}, errNoBuffer
	}
	return datatype.Items(at.pointer(), count, t)
}

// extent returns the distance from one item to the next.
func (t *Type) extent() int {
	_, extent := t.Extent()
	return extent
}

// TypeCommit is MPI_Type_commit.
func (l *Library) TypeCommit(t *Type) error {
	l.usable(t)
	return nil
}

// TypeFree is MPI_Type_free.
func (l *Library) TypeFree(t *Type) error {
	if t.permanent {
		return errclass.Type.Errorf("it is predefined, and cannot be freed")
	}
	return l.deleteAttributes(&t.attributes, t.handle, func() error {
		l.releaseType(t)
		return nil
	})
}

// TypeSize is MPI_Type_size.
func (l *Library) TypeSize(t *Type) (int, error) { return t.Size(), nil }

// TypeGetExtent is MPI_Type_get_extent.
func (l *Library) TypeGetExtent(t *Type) (lb, extent int, err error) {
	lb, extent = t.Extent()
	return lb, extent, nil
}

// TypeGetTrueExtent is MPI_Type_get_true_extent.
func (l *Library) TypeGetTrueExtent(t *Type) (lb, extent int, err error) {
	lb, extent = t.TrueExtent()
	return lb, extent, nil
}

// TypeExtent is MPI_Type_extent.
func (l *Library) TypeExtent(t *Type) (int, error) { return t.extent(), nil }

// TypeLb is MPI_Type_lb.
func (l *Library) TypeLb(t *Type) (int, error) {
	lb, _ := t.Extent()
	return lb, nil
}

// TypeUb is MPI_Type_ub.
func (l *Library) TypeUb(t *Type) (int, error) {
	lb, extent := t.Extent()
	return lb + extent, nil
}

// TypeGetName is MPI_Type_get_name. It also names the null handle.
func (l *Library) TypeGetName(t *Type) (string, error) {
	if t == nil {
		return "MPI_DATATYPE_NULL", nil
	}
	return t.getName(), nil
}

// TypeSetName is MPI_Type_set_name.
func (l *Library) TypeSetName(t *Type, name string) error {
	t.setName(name)
	return nil
}

// GetAddress is MPI_Get_address.
func (l *Library) GetAddress(location Address) (int, error) { return int(location), nil }

// madeTypes are the predefined types that have no name, by what they were made of.
type madeTypes struct {
	mu    sync.Mutex
	types map[[3]int]*Type
}
