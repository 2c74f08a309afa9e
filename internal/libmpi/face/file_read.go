package face

import "github.com/muster-mpi/muster/internal/comm/fileio"

func readAlone(p fileio.Place) fileio.Way { return fileio.Way{Place: p} }

func readTogether(p fileio.Place) fileio.Way { return fileio.Way{Collective: true, Place: p} }

// FileReadAt is MPI_File_read_at.
func (l *Library) FileReadAt(f *File, offset int, buf Address, count int, t *Type, s Status) error {
	return l.access(f, readAlone(fileio.Explicit), offset, buf, count, t, s)
}

// FileIreadAt is MPI_File_iread_at.
func (l *Library) FileIreadAt(f *File, offset int, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, readAlone(fileio.Explicit), offset, buf, count, t)
}

// FileReadAtAll is MPI_File_read_at_all.
func (l *Library) FileReadAtAll(f *File, offset int, buf Address, count int, t *Type, s Status) error {
	return l.access(f, readTogether(fileio.Explicit), offset, buf, count, t, s)
}

// FileIreadAtAll is MPI_File_iread_at_all.
func (l *Library) FileIreadAtAll(f *File, offset int, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, readTogether(fileio.Explicit), offset, buf, count, t)
}

// FileReadAtAllBegin is MPI_File_read_at_all_begin.
func (l *Library) FileReadAtAllBegin(f *File, offset int, buf Address, count int, t *Type) error {
	return l.beginSplit(f, readTogether(fileio.Explicit), offset, buf, count, t)
}

// FileReadAtAllEnd is MPI_File_read_at_all_end.
func (l *Library) FileReadAtAllEnd(f *File, _ Address, s Status) error {
	return l.endSplit(f, readTogether(fileio.Explicit), s)
}

// FileRead is MPI_File_read.
func (l *Library) FileRead(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, readAlone(fileio.Individual), 0, buf, count, t, s)
}

// FileIread is MPI_File_iread.
func (l *Library) FileIread(f *File, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, readAlone(fileio.Individual), 0, buf, count, t)
}

// FileReadAll is MPI_File_read_all.
func (l *Library) FileReadAll(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, readTogether(fileio.Individual), 0, buf, count, t, s)
}

// FileIreadAll is MPI_File_iread_all.
func (l *Library) FileIreadAll(f *File, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, readTogether(fileio.Individual), 0, buf, count, t)
}

// FileReadAllBegin is MPI_File_read_all_begin.
func (l *Library) FileReadAllBegin(f *File, buf Address, count int, t *Type) error {
	return l.beginSplit(f, readTogether(fileio.Individual), 0, buf, count, t)
}

// FileReadAllEnd is MPI_File_read_all_end.
func (l *Library) FileReadAllEnd(f *File, _ Address, s Status) error {
	return l.endSplit(f, readTogether(fileio.Individual), s)
}

// FileReadShared is MPI_File_read_shared.
func (l *Library) FileReadShared(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, readAlone(fileio.Shared), 0, buf, count, t, s)
}

// FileIreadShared is MPI_File_iread_shared.
func (l *Library) FileIreadShared(f *File, buf Address, count int, t *Type) (*Request, error) {
	return l.startAccess(f, readAlone(fileio.Shared), 0, buf, count, t)
}

// FileReadOrdered is MPI_File_read_ordered.
func (l *Library) FileReadOrdered(f *File, buf Address, count int, t *Type, s Status) error {
	return l.access(f, readTogether(fileio.Shared), 0, buf, count, t, s)
}

// FileReadOrderedBegin is MPI_File_read_ordered_begin.
func (l *Library) FileReadOrderedBegin(f *File, buf Address, count int, t *Type) error {
	return l.beginSplit(f, readTogether(fileio.Shared), 0, buf, count, t)
}

// FileReadOrderedEnd is MPI_File_read_ordered_end.
func (l *Library) FileReadOrderedEnd(f *File, _ Address, s Status) error {
	return l.endSplit(f, readTogether(fileio.Shared), s)
}
