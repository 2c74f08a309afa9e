package face

import "github.com/muster-mpi/muster/internal/comm/fileio"

func writeAlone(p fileio.Place) fileio.Way { return fileio.Way{Write: true, Place: p} }

func writeTogether(p fileio.Place) fileio.Way {
	return fileio.Way{Write: true, Collective: true, Place: p}
}

// FileWriteAt is MPI_File_write_at.
func (l *Library) FileWriteAt(f *File, offset int, buf Address, count int, t *Type, s Status) error {
	return l.access(f, writeAlone(fileio.Explicit), offset, buf, count, t, s)
}

// FileIwriteAt is MPI_File_iwrite_at.
func (l *Library) FileIwriteAt(f *File, offset int, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, writeAlone(fileio.Explicit), offset, buf, count, t)
}

// FileWriteAtAll is MPI_File_write_at_all.
func (l *Library) FileWriteAtAll(f *File, offset int, buf Address, count int, t *Type, s Status) error {
	return l.access(f, writeTogether(fileio.Explicit), offset, buf, count, t, s)
}

// FileIwriteAtAll is MPI_File_iwrite_at_all.
func (l *Library) FileIwriteAtAll(f *File, offset int, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, writeTogether(fileio.Explicit), offset, buf, count, t)
}

// FileWriteAtAllBegin is MPI_File_write_at_all_begin.
func (l *Library) FileWriteAtAllBegin(f *File, offset int, buf Address, count int, t *Type) error {
	return l.beginSplit(f, writeTogether(fileio.Explicit), offset, buf, count, t)
}

// FileWriteAtAllEnd is MPI_File_write_at_all_end.
func (l *Library) FileWriteAtAllEnd(f *File, _ Address, s Status) error {
	return l.endSplit(f, writeTogether(fileio.Explicit), s)
}

// FileWrite is MPI_File_write.
func (l *Library) FileWrite(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, writeAlone(fileio.Individual), 0, buf, count, t, s)
}

// FileIwrite is MPI_File_iwrite.
func (l *Library) FileIwrite(f *File, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, writeAlone(fileio.Individual), 0, buf, count, t)
}

// FileWriteAll is MPI_File_write_all.
func (l *Library) FileWriteAll(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, writeTogether(fileio.Individual), 0, buf, count, t, s)
}

// FileIwriteAll is MPI_File_iwrite_all.
func (l *Library) FileIwriteAll(f *File, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, writeTogether(fileio.Individual), 0, buf, count, t)
}

// FileWriteAllBegin is MPI_File_write_all_begin.
func (l *Library) FileWriteAllBegin(f *File, buf Address, count int, t *Type) error {
	return l.beginSplit(f, writeTogether(fileio.Individual), 0, buf, count, t)
}

// FileWriteAllEnd is MPI_File_write_all_end.
func (l *Library) FileWriteAllEnd(f *File, _ Address, s Status) error {
	return l.endSplit(f, writeTogether(fileio.Individual), s)
}

// FileWriteShared is MPI_File_write_shared.
func (l *Library) FileWriteShared(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, writeAlone(fileio.Shared), 0, buf, count, t, s)
}

// FileIwriteShared is MPI_File_iwrite_shared.
func (l *Library) FileIwriteShared(f *File, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, writeAlone(fileio.Shared), 0, buf, count, t)
}

// FileWriteOrdered is MPI_File_write_ordered.
func (l *Library) FileWriteOrdered(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, writeTogether(fileio.Shared), 0, buf, count, t, s)
}

// FileWriteOrderedBegin is MPI_File_write_ordered_begin.
func (l *Library) FileWriteOrderedBegin(f *File, buf Address, count int, t *Type) error {
	return l.beginSplit(f, writeTogether(fileio.Shared), 0, buf, count, t)
}

// FileWriteOrderedEnd is MPI_File_write_ordered_end.
func (l *Library) FileWriteOrderedEnd(f *File, _ Address, s Status) error {
	return l.endSplit(f, writeTogether(fileio.Shared), s)
}
