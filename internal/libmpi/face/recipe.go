package face

import (
	"strings"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// recipe is the call that made a datatype, as MPI_Type_get_contents tells it.
type recipe struct {
	combiner                    string // what follows MPI_COMBINER_
	integers, addresses, counts []int
	types                       []*Type
	countsAt                    int // where among the integers the counts go, unless they are large ones
}

// constructor names the call.
func (r *recipe) constructor() string {
	switch name := strings.ToLower(r.combiner); name {
	case "dup", "contiguous", "vector", "indexed":
		return "MPI_Type_" + name
	default:
		return "MPI_Type_create_" + name
	}
}

// TypeGetEnvelopeC is MPI_Type_get_envelope_c.
func (l *Library) TypeGetEnvelopeC(t *Type) (integers, addresses, counts, types, combiner int, err error) {
	r := t.recipe
	if r == nil {
		r = &recipe{combiner: "NAMED"}
	}
	return len(r.integers), len(r.addresses), len(r.counts), len(r.types), l.constant("COMBINER_" + r.combiner), nil
}

var errLargeRecipe = errclass.Type.Errorf("the datatype comes from a large-count constructor, so this call needs its _c form")

// TypeGetEnvelope is MPI_Type_get_envelope.
func (l *Library) TypeGetEnvelope(t *Type) (integers, addresses, types, combiner int, err error) {
	integers, addresses, counts, types, combiner, err := l.TypeGetEnvelopeC(t)
	if counts > 0 {
		err = errLargeRecipe
	}
	return integers, addresses, types, combiner, err
}

// TypeGetContentsC is MPI_Type_get_contents_c.
func (l *Library) TypeGetContentsC(t *Type, maxIntegers, maxAddresses, maxCounts, maxTypes int,
) (integers, addresses, counts []int, types []*Type, err error) {
	r := t.recipe
	if r == nil {
		return nil, nil, nil, nil, errclass.Type.Errorf("a named datatype has no contents")
	}
	if maxIntegers < len(r.integers) || maxAddresses < len(r.addresses) || maxCounts < len(r.counts) || maxTypes < len(r.types) {
		return nil, nil, nil, nil, errclass.Arg.Errorf("an array is shorter than MPI_Type_get_envelope asks")
	}
	for _, old := range r.types {
		if !old.permanent { // the program may have freed that one, and must free this
			twin := l.addType(newType(old.Type, old.recipe))
			twin.committed.Store(old.committed.Load())
			twin.setName(old.getName())
			old = twin
		}
		types = append(types, old)
	}
	return r.integers, r.addresses, r.counts, types, nil
}

// TypeGetContents is MPI_Type_get_contents.
func (l *Library) TypeGetContents(
	t *Type, maxIntegers, maxAddresses, maxTypes int,
) (integers, addresses []int, types []*Type, err error) {
	if t.recipe != nil && len(t.recipe.counts) > 0 {
		return nil, nil, nil, errLargeRecipe
	}
	integers, addresses, _, types, err = l.TypeGetContentsC(t, maxIntegers, maxAddresses, 0, maxTypes)
	return integers, addresses, types, err
}

// unnamed returns the predefined type that a recipe stands for. It makes each once.
func (l *Library) unnamed(of *datatype.Type, r recipe, a, b int) *Type {
	m, key := &l.madeTypes, [3]int{l.constant("COMBINER_" + r.combiner), a, b}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.types == nil {
		m.types = map[[3]int]*Type{}
	}
	if m.types[key] == nil {
		t := newType(of, &r)
		t.permanent = true
		t.committed.Store(true)
		m.types[key] = l.addType(t)
	}
	return m.types[key]
}

// fortranKind is one of gfortran's kinds, with its decimal precision and range.
type fortranKind struct {
	name              string
	precision, digits int
}

// selected returns the first kind with a precision and a range, either of which may be MPI_UNDEFINED.
func (l *Library) selected(combiner string, kinds []fortranKind, wanted ...int) (*Type, error) {
	precision, digits := wanted[0], wanted[len(wanted)-1]
	for _, k := range kinds {
		if precision <= k.precision && digits <= k.digits && (precision != l.undefined || digits != l.undefined) {
			return l.unnamed(l.Types.named(k.name).Type, recipe{combiner: combiner, integers: wanted}, precision, digits), nil
		}
	}
	return nil, errclass.Arg.Errorf("Fortran has no kind with that precision and range")
}

// TypeCreateF90Integer is MPI_Type_create_f90_integer.
func (l *Library) TypeCreateF90Integer(digits int) (*Type, error) {
	return l.selected("F90_INTEGER", []fortranKind{
		{"INTEGER1", 2, 2}, {"INTEGER2", 4, 4}, {"INTEGER4", 9, 9}, {"INTEGER8", 18, 18}, {"INTEGER16", 38, 38},
	}, digits)
}

// TypeCreateF90Real is MPI_Type_create_f90_real.
func (l *Library) TypeCreateF90Real(precision, digits int) (*Type, error) {
	return l.selected("F90_REAL", []fortranKind{
		{"REAL4", 6, 37}, {"REAL8", 15, 307}, {"LONG_DOUBLE", 18, 4931}, {"REAL16", 33, 4931},
	}, precision, digits)
}

// TypeCreateF90Complex is MPI_Type_create_f90_complex.
func (l *Library) TypeCreateF90Complex(precision, digits int) (*Type, error) {
	return l.selected("F90_COMPLEX", []fortranKind{
		{"COMPLEX8", 6, 37}, {"COMPLEX16", 15, 307}, {"C_LONG_DOUBLE_COMPLEX", 18, 4931}, {"COMPLEX32", 33, 4931},
	}, precision, digits)
}

// TypeMatchSize is MPI_Type_match_size.
func (l *Library) TypeMatchSize(class, size int) (*Type, error) {
	for _, name := range map[int][]string{
		l.constant("TYPECLASS_INTEGER"): {"INTEGER1", "INTEGER2", "INTEGER4", "INTEGER8", "INTEGER16"},
		l.constant("TYPECLASS_REAL"):    {"REAL2", "REAL4", "REAL8", "REAL16"},
		l.constant("TYPECLASS_COMPLEX"): {"COMPLEX4", "COMPLEX8", "COMPLEX16", "COMPLEX32"},
	}[class] {
		if t := l.Types.named(name); t.Size() == size {
			return t, nil
		}
	}
	return nil, errclass.Arg.Errorf("no datatype of the class %d has %d bytes", class, size)
}

// TypeGetValueIndex is MPI_Type_get_value_index. Its result is null for a pair that has no ops.
func (l *Library) TypeGetValueIndex(value, index *Type) (*Type, error) {
	for _, p := range [][3]string{
		{"FLOAT", "INT", "FLOAT_INT"}, {"DOUBLE", "INT", "DOUBLE_INT"}, {"LONG", "INT", "LONG_INT"}, {"INT", "INT", "2INT"},
		{"SHORT", "INT", "SHORT_INT"}, {"LONG_DOUBLE", "INT", "LONG_DOUBLE_INT"}, {"REAL", "REAL", "2REAL"},
		{"DOUBLE_PRECISION", "DOUBLE_PRECISION", "2DOUBLE_PRECISION"}, {"INTEGER", "INTEGER", "2INTEGER"},
	} {
		if value == l.Types.named(p[0]) && index == l.Types.named(p[1]) {
			return l.Types.named(p[2]), nil
		}
	}
	return nil, nil
}
