package face

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm/fileio"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// File is a file.
type File struct {
	object
	*core.File
	amode         int
	view          atomic.Pointer[fileView]
	sessionBuffer *attachedBuffer // nil unless it comes from a session
}

// fileState is what belongs to no file.
type fileState struct {
	null            object   // has the error handler of MPI_FILE_NULL, which new files inherit
	representations sync.Map // name to *representation
}

func (l *Library) defineFiles() {
	l.io.null.handle = l.Files.null
	l.io.null.errhandler.Store(l.Errhandlers.named("ERRORS_RETURN"))
	for _, name := range []string{"native", "internal", "external32"} {
		l.io.representations.Store(name, &representation{name: name})
	}
}

// OnFiles sends the call's errors to the handler of its file, or if it has none to that of MPI_FILE_NULL.
func (f *Frame) OnFiles() { f.onFiles = true }

// fileOwner returns the object whose handler gets an error of a call that is OnFiles.
func (l *Library) fileOwner(first *object) *object {
	if first != nil {
		if _, ok := first.self.(*File); ok {
			return first
		}
	}
	return &l.io.null
}

// fileObject returns what has the error handler of a file that may be null.
func (l *Library) fileObject(f *File) *object {
	if f == nil {
		return &l.io.null
	}
	return &f.object
}

// filePath drops a prefix that tells ROMIO the kind of file system, which we find out for ourselves.
func filePath(name string) string {
	prefix, path, found := strings.Cut(name, ":")
	known := []string{"ufs", "nfs", "lustre", "gpfs", "xfs", "panfs", "pvfs2"}
	if found && slices.Contains(known, strings.ToLower(prefix)) {
		return path
	}
	return name
}

func fileHints(info *Info) fileio.Hints {
	if info == nil {
		return nil
	}
	return func(key string) string {
		value, _ := info.get(key)
		return strings.TrimSpace(value)
	}
}

// FileOpen is MPI_File_open.
func (l *Library) FileOpen(c *Comm, name string, amode int, info *Info) (*File, error) {
	o, unknown := fileio.Opening{Name: filePath(name), Hints: fileHints(info)}, amode
	for name, mode := range map[string]fileio.Mode{
		"RDONLY": fileio.ReadOnly, "WRONLY": fileio.WriteOnly, "RDWR": fileio.ReadWrite, "CREATE": fileio.Create,
		"EXCL": fileio.Exclusive, "DELETE_ON_CLOSE": fileio.DeleteOnClose, "UNIQUE_OPEN": fileio.UniqueOpen,
		"SEQUENTIAL": fileio.Sequential, "APPEND": fileio.Append,
	} {
		if bit := l.constant("MODE_" + name); amode&bit != 0 {
			o.Mode, unknown = o.Mode|mode, unknown&^bit
		}
	}
	if unknown != 0 {
		o.Err = errclass.Amode.Errorf("the mode has the bits %#x, which mean nothing for a file", unknown)
	}
	o.Heap = l.heap.Load()
	opened, err := c.OpenFile(o)
	if err != nil {
		return nil, err
	}
	f, bytes := &File{File: opened, amode: amode, sessionBuffer: c.sessionBuffer}, l.Types.named("BYTE")
	f.view.Store(&fileView{etype: bytes, filetype: bytes, representation: l.representation("native")})
	f.errhandler.Store(l.io.null.errhandler.Load().hold())
	return f, nil
}

// FileClose is MPI_File_close. The file is gone even if that fails.
func (l *Library) FileClose(f *File) error {
	err := f.Close()
	l.Files.remove(&f.object)
	l.release(f.errhandler.Load())
	return err
}

// FileDelete is MPI_File_delete.
func (l *Library) FileDelete(name string, _ *Info) error { return fileio.Delete(filePath(name)) }

// FileSetSize is MPI_File_set_size.
func (l *Library) FileSetSize(f *File, size int) error { return f.SetSize(size) }

// FilePreallocate is MPI_File_preallocate.
func (l *Library) FilePreallocate(f *File, size int) error { return f.Preallocate(size) }

// FileGetSize is MPI_File_get_size.
func (l *Library) FileGetSize(f *File) (int, error) { return f.Size() }

// FileGetGroup is MPI_File_get_group.
func (l *Library) FileGetGroup(f *File) (*Group, error) {
	return l.newGroup(f.Group(), f.sessionBuffer), nil
}

// FileGetAmode is MPI_File_get_amode.
func (l *Library) FileGetAmode(f *File) (int, error) { return f.amode, nil }

// FileSetInfo is MPI_File_set_info.
func (l *Library) FileSetInfo(f *File, info *Info) error { return f.SetHints(fileHints(info)) }

// FileGetInfo is MPI_File_get_info.
func (l *Library) FileGetInfo(f *File) (*Info, error) {
	info := new(Info)
	for _, hint := range f.Hints() {
		info.set(hint[0], hint[1][:min(len(hint[1]), l.constant("MAX_INFO_VAL")-1)])
	}
	info.set(memoryKindsKey, memoryKinds)
	return info, nil
}

// FileSetAtomicity is MPI_File_set_atomicity.
func (l *Library) FileSetAtomicity(f *File, on bool) error { return f.SetAtomic(on) }

// FileGetAtomicity is MPI_File_get_atomicity.
func (l *Library) FileGetAtomicity(f *File) (bool, error) { return f.Atomic(), nil }

// FileSync is MPI_File_sync.
func (l *Library) FileSync(f *File) error { return f.Sync() }

// FileCreateErrhandler is MPI_File_create_errhandler.
func (l *Library) FileCreateErrhandler(function Address) (*Errhandler, error) {
	return l.createErrhandler(&l.Files.handles, function)
}

// FileGetErrhandler is MPI_File_get_errhandler.
func (l *Library) FileGetErrhandler(f *File) (*Errhandler, error) {
	return l.fileObject(f).errhandler.Load().hold(), nil
}

// FileSetErrhandler is MPI_File_set_errhandler.
func (l *Library) FileSetErrhandler(f *File, h *Errhandler) error {
	return l.setErrhandler(&l.Files.handles, l.fileObject(f), h)
}

// FileCallErrhandler is MPI_File_call_errhandler.
func (l *Library) FileCallErrhandler(_ *File, code int) error { return raised{l.errorOf(code)} }
