package mpi

import (
	"os"

	"github.com/muster-mpi/muster/internal/comm/fileio"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// File is a file that the ranks of a communicator have opened together. It holds elements as they lie in memory.
//
// Every call on it is collective: all ranks make it, in the same order and one at a time, and if it fails for one it
// fails for all. A rank with nothing to read or write passes no elements. A read sees all earlier writes to the File.
// Where ranks write to the same bytes in one call, it is not defined whose stay.
type File struct {
	core *core.File
	comm *Comm
}

func (f *File) wrap(call string, err error) error { return f.comm.wrap(call, Undefined, err) }

// OpenFile opens a file on all ranks, which give the same flag and names of the same file. The flag is one of
// [os.O_RDONLY], [os.O_WRONLY] and [os.O_RDWR], with any of [os.O_CREATE], [os.O_EXCL] and [os.O_TRUNC].
// A new file has the mode 0o666, less the umask.
func OpenFile(c *Comm, name string, flag int) (*File, error) {
	defer c.tally.Begin("MPI_File_open").End(0)
	o, unknown := fileio.Opening{Name: name}, flag
	if flag&(os.O_WRONLY|os.O_RDWR) == 0 {
		o.Mode = fileio.ReadOnly
	}
	for bit, mode := range map[int]fileio.Mode{
		os.O_WRONLY: fileio.WriteOnly, os.O_RDWR: fileio.ReadWrite,
		os.O_CREATE: fileio.Create, os.O_EXCL: fileio.Exclusive, os.O_TRUNC: fileio.Truncate,
	} {
		if flag&bit != 0 {
			o.Mode, unknown = o.Mode|mode, unknown&^bit
		}
	}
	if unknown != 0 {
		o.Err = errclass.Amode.Errorf("the flag has the bits %#x, which OpenFile does not take", unknown)
	}
	f, err := c.core.OpenFile(o)
	if err != nil {
		return nil, c.wrap("OpenFile", Undefined, err)
	}
	return &File{f, c}, nil
}

// Sync sends all that has been written to stable storage.
func (f *File) Sync() error {
	defer f.comm.tally.Begin("MPI_File_sync").End(0)
	return f.wrap("Sync", f.core.Sync())
}

// Close closes the file, even if it fails. Some file systems only now report that a write has failed.
func (f *File) Close() error {
	defer f.comm.tally.Begin("MPI_File_close").End(0)
	return f.wrap("Close", f.core.Close())
}

// WriteAt writes each rank's src at its own offset, in bytes.
func WriteAt[T any](f *File, src []T, offset int64) error {
	b, err := view(src)
	return f.access("WriteAt", true, b, offset, datatype.Scalar(datatype.Byte), err)
}

// ReadAt fills each rank's dst from its own offset, in bytes. If the file ends first, the error
// wraps [io.ErrUnexpectedEOF].
func ReadAt[T any](f *File, dst []T, offset int64) error {
	b, err := view(dst)
	return f.access("ReadAt", false, b, offset, datatype.Scalar(datatype.Byte), err)
}

// WriteSubarray writes each rank's box into a global array, gathering short rows into long writes. That array begins
// at offset, in bytes, and has the lengths dims, with the last index running fastest. The box begins at index start.
func WriteSubarray[T any](f *File, src Subarray[T], offset int64, dims, start []int) error {
	b, box, err := src.within(f.comm, dims, start)
	return f.access("WriteSubarray", true, b, offset, box, err)
}

// ReadSubarray is the reverse of [WriteSubarray]. The ranks' boxes may overlap. It fails as [ReadAt] does.
func ReadSubarray[T any](f *File, dst Subarray[T], offset int64, dims, start []int) error {
	b, box, err := dst.within(f.comm, dims, start)
	return f.access("ReadSubarray", false, b, offset, box, err)
}

// within returns the box in memory, and its layout in a global array.
func (s Subarray[T]) within(c *Comm, dims, start []int) (b datatype.Buffer, box *datatype.Type, err error) {
	if b, err = s.view(c); err == nil {
		box, err = datatype.Subarray(dims, s.Count, start, datatype.OrderC, datatype.Opaque(int(b.Element.Size)))
	}
	return b, box, err
}

// access also takes what is wrong with the arguments, since the other ranks must learn of that.
func (f *File) access(call string, write bool, b datatype.Buffer, offset int64, t *datatype.Type, bad error) error {
	name := "MPI_File_read_at_all"
	if write {
		name = "MPI_File_write_at_all"
	}
	defer f.comm.tally.Begin(name).End(moved(b.Size, Undefined, bad))
	_, err := f.core.Do(&fileio.Access{
		Way: fileio.Way{Write: write, Collective: true}, Buffer: b, Whole: true, Err: bad,
		View: &fileio.View{Displacement: int(offset), Etype: datatype.Scalar(datatype.Byte), Filetype: t},
	})
	return f.wrap(call, err)
}
