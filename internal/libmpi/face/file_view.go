package face

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/fileio"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// fileView is a view as the program has given it. It may have freed the types since.
type fileView struct {
	displacement    int
	etype, filetype *Type
	representation  *representation
}

// FileSetView is MPI_File_set_view.
func (l *Library) FileSetView(f *File, displacement int, etype, filetype *Type, name string, info *Info) error {
	// Open MPI takes types in any order, so programs that were built for it may have such.
	v := fileio.View{Displacement: displacement, Representation: name, AnyOrder: l.setup.ABI == api.OpenMPI}
	if displacement == l.constant("DISPLACEMENT_CURRENT") {
		v.Displacement, v.Current = 0, true
	}
	r := l.representation(name)
	switch {
	case r == nil:
		v.Err = errclass.UnsupportedDatarep.Errorf("the data representation %q is not known", name)
	case !etype.committed.Load() || !filetype.committed.Load():
		v.Err = errUncommitted
	default:
		var err error
		v.Etype, v.Err = l.stored(r, etype)
		v.Filetype, err = l.stored(r, filetype)
		v.Err = cmp.Or(v.Err, err)
	}
	displacement, err := f.SetView(v, fileHints(info))
	if err == nil {
		f.view.Store(&fileView{displacement, etype, filetype, r})
	}
	return err
}

// FileGetView is MPI_File_get_view.
func (l *Library) FileGetView(f *File) (displacement int, etype, filetype *Type, name string, err error) {
	v := f.view.Load()
	return v.displacement, l.viewType(v.etype), l.viewType(v.filetype), v.representation.name, nil
}

// viewType returns a type that the program must free, unless it is predefined.
func (l *Library) viewType(t *Type) *Type {
	if t.permanent {
		return t
	}
	twin := l.addType(newType(t.Type, t.recipe))
	twin.committed.Store(true)
	return twin
}

// FileGetTypeExtent is MPI_File_get_type_extent.
func (l *Library) FileGetTypeExtent(f *File, t *Type) (int, error) {
	stored, err := l.stored(f.view.Load().representation, t)
	if err != nil {
		return 0, err
	}
	_, extent := stored.Extent()
	return extent, nil
}

// whence translates a constant. What it makes of an unknown one, the core refuses.
func (l *Library) whence(whence int) fileio.Whence {
	return fileio.Whence(slices.Index([]int{
		fileio.FromStart: l.constant("SEEK_SET"), fileio.FromCurrent: l.constant("SEEK_CUR"),
		fileio.FromEnd: l.constant("SEEK_END"),
	}, whence))
}

// FileSeek is MPI_File_seek.
func (l *Library) FileSeek(f *File, offset, whence int) error {
	return f.SeekOwn(offset, l.whence(whence))
}

// FileSeekShared is MPI_File_seek_shared.
func (l *Library) FileSeekShared(f *File, offset, whence int) error {
	return f.SeekShared(offset, l.whence(whence))
}

// FileGetPosition is MPI_File_get_position.
func (l *Library) FileGetPosition(f *File) (int, error) { return f.Position() }

// FileGetPositionShared is MPI_File_get_position_shared.
func (l *Library) FileGetPositionShared(f *File) (int, error) { return f.SharedPosition() }

// FileGetByteOffset is MPI_File_get_byte_offset.
func (l *Library) FileGetByteOffset(f *File, offset int) (int, error) { return f.ByteOffset(offset) }
