package fileio

import (
	"math"
	"math/bits"
	"sort"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// View is the part of a file that a rank sees: copies of Filetype, from a displacement on. Offsets count Etypes.
// Both types have the sizes and displacements that hold in the file.
type View struct {
	Displacement    int
	Current         bool // the displacement is that of the shared file pointer
	Etype, Filetype *datatype.Type
	Representation  string
	AnyOrder        bool  // types that go backwards or overlap are taken, although the standard forbids them
	Err             error // what the face has found wrong, so that all ranks fail
}

// view is a View that has been checked. A position counts the bytes of its stream, and an offset those of the file.
type view struct {
	displacement, etype int
	filetype            *datatype.Type
	survey              datatype.Survey
	dense               bool // the stream is the file from origin on
	origin              int  // the offset of its first byte
}

func newView(displacement, etype int, filetype *datatype.Type) *view {
	v := &view{displacement: displacement, etype: etype, filetype: filetype, survey: filetype.Survey()}
	_, extent := filetype.Extent()
	v.dense, v.origin = v.survey.Runs == 1 && extent == filetype.Size(), v.offset(0)
	return v
}

// farthest is beyond any file, and leaves room to add to.
const farthest = math.MaxInt / 4

func (f *File) check(v View) (*view, error) {
	switch {
	case v.Err != nil:
		return nil, v.Err
	case v.Current != (f.mode&Sequential != 0):
		return nil, errclass.Arg.Errorf("a sequential file needs the current displacement, and no other file takes it")
	case v.Displacement < 0 || v.Displacement > farthest:
		return nil, errclass.Arg.Errorf("the displacement %d is not in any file", v.Displacement)
	case v.Filetype.Size() > 0 && (v.Etype.Size() == 0 || v.Filetype.Size()%v.Etype.Size() != 0):
		return nil, errclass.Type.Errorf("the filetype, of %d bytes, is not made of etypes, of %d",
			v.Filetype.Size(), v.Etype.Size())
	}
	made := newView(v.Displacement, max(v.Etype.Size(), 1), v.Filetype)
	etypeLb, _ := v.Etype.TrueExtent()
	lb, _ := v.Filetype.TrueExtent()
	switch worst := max(made.survey.Sequence, v.Etype.Survey().Sequence); {
	case v.AnyOrder:
	case min(lb, etypeLb) < 0 || worst == datatype.Unordered:
		return nil, errclass.IO.Errorf("the displacements in an etype or a filetype must not be negative, nor decrease")
	case worst == datatype.Overlapping && f.mode&ReadOnly == 0:
		return nil, errclass.IO.Errorf("an etype or a filetype may overlap itself only in a file that is read-only")
	}
	return made, nil
}

// SetView is collective. It puts both file pointers at the view's start, and returns the displacement.
func (f *File) SetView(v View, h Hints) (int, error) {
	made, err := f.check(v)
	representation := int64(0)
	for _, c := range v.Representation {
		representation = comm.Hash(representation, int(c))
	}
	wishes, used := h.wishes(), truth(f.keeper.used.Load() || v.Current)
	values := append(wishes.fields(), &used)
	err = f.front.agreeOn(comm.AdjustFile, err, "the data representation", int(representation), values...)
	if err == nil && used != 0 {
		current := 0
		if f.keeper.used.Store(false); f.Rank() == 0 {
			current = f.view.Load().offset(int(f.keeper.pointer.Swap(0)))
		}
		if err = f.front.agree(comm.AdjustFile, nil, &current); v.Current {
			made = newView(current, made.etype, made.filetype)
		}
	}
	if err != nil {
		return 0, err
	}
	f.tune(wishes)
	f.view.Store(made)
	f.pointer.Store(0)
	return made.displacement, nil
}

// positionOf returns that of an offset in etypes.
func (v *view) positionOf(etypes int) (int, error) {
	if over, position := bits.Mul(uint(etypes), uint(v.etype)); over != 0 || position > farthest {
		return 0, errclass.Arg.Errorf("the offset %d is not in any file", etypes)
	}
	return etypes * v.etype, nil
}

// reaches fails unless the stream has bytes up to a position.
func (v *view) reaches(end int) error {
	if v.dense && uint(end)|uint(v.origin)|uint(v.filetype.Size()) < farthest/4 { // the usual case, and a quick one
		return nil
	} else if v.filetype.Size() == 0 {
		return errclass.Type.Errorf("the view has no bytes, since its filetype is empty")
	}
	p, err := v.filetype.Footprint((end-1)/v.filetype.Size() + 1)
	if err != nil || end > farthest || p.Hi > farthest || p.Lo < -v.displacement {
		return errclass.Arg.Errorf("the access does not lie in any file")
	}
	return nil
}

// pieces calls visit for the runs in the file that n bytes of the stream consist of.
func (v *view) pieces(position, n int, visit func(offset, length int)) {
	stream := datatype.Buffer{Size: math.MaxInt, Layout: v.filetype}
	stream.Pieces(position, n, func(at, length int) { visit(v.displacement+at, length) })
}

// offset returns where a byte of the stream is.
func (v *view) offset(position int) int {
	offset := v.displacement
	if v.filetype.Size() > 0 {
		v.pieces(position, 1, func(at, _ int) { offset = at })
	}
	return offset
}

// end returns the position of the first etype that begins at or after the end of a file.
func (v *view) end(size int) int {
	_, extent := v.filetype.Extent()
	items := max(size-v.displacement, 0)/max(extent, 1) + 1
	etypes := min(items, farthest/max(v.filetype.Size(), 1)) * (v.filetype.Size() / v.etype)
	return v.etype * sort.Search(etypes, func(i int) bool { return v.offset(i*v.etype) >= size })
}

// stretch is some bytes of a view's stream, which reaches that far.
type stretch struct {
	*view
	position, size int
}

// oneRun returns the offset of s, if that is plainly one run.
func (s stretch) oneRun() (offset int, ok bool) {
	if s.dense || s.survey.Runs != 1 {
		return s.origin + s.position, s.dense
	}
	size := s.filetype.Size()
	_, extent := s.filetype.Extent()
	item, within := s.position/size, s.position%size
	return s.origin + item*extent + within, within+s.size <= size
}

// shape returns about how many runs s has, and whether each lies after the last. It must not be empty.
func (s stretch) shape() (runs int, ascending bool) {
	if _, ok := s.oneRun(); ok {
		return 1, true
	}
	size := s.filetype.Size()
	_, extent := s.filetype.Extent()
	items := (s.position+s.size-1)/size - s.position/size + 1
	all := s.survey.Repeated(items, extent)
	runs = int(math.Ceil(float64(all.Runs) * float64(s.size) / (float64(items) * float64(size))))
	return runs, all.Sequence == datatype.Ascending
}

// bounds returns the offsets of the first byte, and of the one after the last. s must ascend, and not be empty.
func (s stretch) bounds() (lo, hi int) {
	return s.offset(s.position), s.offset(s.position+s.size-1) + 1
}

// before returns how many bytes of s lie before an offset. s must ascend.
func (s stretch) before(offset int) int {
	if s.size == 0 || s.offset(s.position+s.size-1) < offset {
		return s.size
	}
	// No more bytes lie before it than the file has there, which shortens the search.
	most := min(s.size, max(offset-s.offset(s.position), 0))
	return sort.Search(most, func(i int) bool { return s.offset(s.position+i) >= offset })
}

// part returns n bytes of s, after some.
func (s stretch) part(skip, n int) stretch { return stretch{s.view, s.position + skip, n} }

// layout returns the type of s in a buffer that holds the file from an offset on.
func (s stretch) layout(origin int) *datatype.Type {
	return s.filetype.Stretch(s.displacement-origin, s.position, s.size)
}

// reach returns the offsets between which s lies, in whatever order.
func (s stretch) reach() (lo, hi int) {
	lo, extent := s.layout(0).TrueExtent()
	return lo, lo + extent
}

// ByteOffset returns where in the file an etype of the view begins.
func (f *File) ByteOffset(etypes int) (int, error) {
	v := f.view.Load()
	position, err := v.positionOf(etypes)
	if err == nil && v.filetype.Size() > 0 {
		err = v.reaches(position + 1)
	}
	if err != nil {
		return 0, err
	}
	return v.offset(position), nil
}
