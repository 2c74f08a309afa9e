package face

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/fileio"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// representation is a data representation. Only the program's own have functions.
type representation struct {
	name                string
	read, write, extent Address
	state               uintptr
}

func (r *representation) native() bool { return r.extent == 0 && r.name != "external32" }

// representation returns nil for a name that is not known.
func (l *Library) representation(name string) *representation {
	found, _ := l.io.representations.Load(name)
	r, _ := found.(*representation)
	return r
}

// RegisterDatarep is MPI_Register_datarep. A batch's count fits an int, so both forms of function are called alike.
func (l *Library) RegisterDatarep(name string, read, write, extent, state Address) error {
	if limit := l.constant("MAX_DATAREP_STRING"); name == "" || len(name) >= limit {
		return errclass.Arg.Errorf("the name has from 1 to %d characters", limit-1)
	} else if extent == 0 {
		return errNull("the function for extents")
	}
	r := &representation{name, read, write, extent, uintptr(state)}
	if _, taken := l.io.representations.LoadOrStore(name, r); taken {
		return errclass.DupDatarep.Errorf("the data representation %q exists already", name)
	}
	return nil
}

// conversion returns how the items at buf are stored, or nil if that is as they are.
func (l *Library) conversion(r *representation, write bool, buf Address, t *Type) (*fileio.Conversion, error) {
	function := r.read
	if write {
		function = r.write
	}
	if r.native() || r.extent != 0 && function == 0 {
		return nil, nil
	}
	stored, err := l.stored(r, t)
	if err != nil {
		return nil, err
	}
	c := &fileio.Conversion{Native: t.Type, Stored: stored}
	if function != 0 {
		c.Convert = func(stored []byte, first, count int) error {
			return l.callWith(&stored[0], func(at uintptr) int {
				return l.call(function, uintptr(buf), uintptr(t.handle), uintptr(count), at, uintptr(first), r.state)
			})
		}
	}
	return c, nil
}

// callWith lends some memory of Go's to one of a representation's functions.
func (l *Library) callWith(memory *byte, call func(at uintptr) int) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(memory)
	if code := call(uintptr(unsafe.Pointer(memory))); code != 0 {
		return errclass.Conversion.Errorf("a function of the data representation has returned %d", code)
	}
	return nil
}

// stored returns the layout that a type has in a file.
func (l *Library) stored(r *representation, t *Type) (*datatype.Type, error) {
	if r.native() {
		return t.Type, nil
	}
	made, err := l.restate(r, t, map[*Type]*Type{})
	if err != nil {
		return nil, err
	}
	return made.Type, nil
}

// restate makes a type again from scalars of their stored sizes. So what counts extents scales, and
// what counts bytes does not.
func (l *Library) restate(r *representation, t *Type, known map[*Type]*Type) (made *Type, err error) {
	if made = known[t]; made != nil {
		return made, nil
	} else if t.permanent && t.Scalars() < 2 {
		made, err = l.storedScalar(r, t)
		known[t] = made
		return made, err
	}
	olds := l.halves(t)
	if olds == nil {
		olds = slices.Clone(t.recipe.types)
	}
	for i, old := range olds {
		if olds[i], err = l.restate(r, old, known); err != nil {
			return nil, err
		}
	}
	if t.permanent {
		made, err = l.TypeCreateStruct(false, 2, []int{1, 1}, []int{0, olds[0].Size()}, olds)
	} else {
		made, err = l.follow(t.recipe, olds)
	}
	if err == nil {
		l.releaseType(made) // which needs no handle
		known[t] = made
	}
	return made, err
}

// halves returns the two types in a predefined pair, or nil for any other type.
func (l *Library) halves(t *Type) []*Type {
	if !t.permanent {
		return nil
	}
	name := strings.TrimPrefix(l.Types.name(t.handle), "MPI_")
	if both, ok := strings.CutPrefix(name, "2"); ok {
		return []*Type{l.Types.named(both), l.Types.named(both)}
	}
	return []*Type{l.Types.named(strings.TrimSuffix(name, "_INT")), l.Types.named("INT")}
}

func (l *Library) storedScalar(r *representation, t *Type) (*Type, error) {
	if t.Size() == 0 { // a marker of a bound
		return t, nil
	} else if r.extent == 0 {
		return newType(datatype.Opaque(t.ExternalSize()), nil), nil
	}
	size := make([]int, 1)
	err := l.callWith(&datatype.BytesOf(size)[0], func(at uintptr) int {
		return l.call(r.extent, uintptr(t.handle), at, r.state)
	})
	if err == nil && size[0] < 1 {
		err = errclass.Conversion.Errorf("the data representation gives %s the extent %d", t.getName(), size[0])
	}
	return newType(datatype.Opaque(size[0]), nil), err
}

// follow calls a recipe's constructor on other types.
func (l *Library) follow(r *recipe, olds []*Type) (*Type, error) {
	args := slices.Concat(slices.Insert(slices.Clone(r.integers), r.countsAt, r.counts...), r.addresses)
	list := func(n int) (taken []int) {
		taken, args = args[:n], args[n:]
		return taken
	}
	one := func() int { return list(1)[0] }
	switch r.combiner {
	case "DUP":
		return l.TypeContiguous(false, 1, olds[0])
	case "CONTIGUOUS":
		return l.TypeContiguous(false, one(), olds[0])
	case "VECTOR":
		return l.TypeVector(false, one(), one(), one(), olds[0])
	case "HVECTOR":
		return l.TypeCreateHvector(false, one(), one(), one(), olds[0])
	case "RESIZED":
		return l.TypeCreateResized(false, olds[0], one(), one())
	case "DARRAY":
		size, rank, n := one(), one(), one()
		return l.TypeCreateDarray(false, size, rank, n, list(n), list(n), list(n), list(n), one(), olds[0])
	}
	switch n := one(); r.combiner {
	case "INDEXED":
		return l.TypeIndexed(false, n, list(n), list(n), olds[0])
	case "HINDEXED":
		return l.TypeCreateHindexed(false, n, list(n), list(n), olds[0])
	case "INDEXED_BLOCK":
		return l.TypeCreateIndexedBlock(false, n, one(), list(n), olds[0])
	case "HINDEXED_BLOCK":
		return l.TypeCreateHindexedBlock(false, n, one(), list(n), olds[0])
	case "STRUCT":
		return l.TypeCreateStruct(false, n, list(n), list(n), olds)
	case "SUBARRAY":
		return l.TypeCreateSubarray(false, n, list(n), list(n), list(n), one(), olds[0])
	}
	return nil, errclass.Type.Errorf("a datatype of the combiner %s has no layout in a file", r.combiner)
}
