package fileio

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Whence is what a seek counts from.
type Whence int

// The places.
const (
	FromStart Whence = iota
	FromCurrent
	FromEnd
)

// sought returns the position that a seek leads to.
func (f *File) sought(current, etypes int, whence Whence) (int, error) {
	v := f.view.Load()
	switch {
	case f.mode&Sequential != 0:
		return 0, errclass.UnsupportedOperation.Errorf("a sequential file has no place to seek to")
	case whence == FromCurrent:
		etypes += current / v.etype
	case whence == FromEnd:
		size, err := f.disk.size()
		if err != nil {
			return 0, err
		}
		etypes += v.end(size) / v.etype
	case whence != FromStart:
		return 0, errclass.Arg.Errorf("a seek counts from the start, the current position or the end")
	}
	return v.positionOf(etypes)
}

// SeekOwn moves the individual file pointer.
func (f *File) SeekOwn(etypes int, whence Whence) error {
	position, err := f.sought(int(f.pointer.Load()), etypes, whence)
	if err == nil {
		f.pointer.Store(int64(position))
	}
	return err
}

// Position returns the individual file pointer, in etypes.
func (f *File) Position() (int, error) {
	if f.mode&Sequential != 0 {
		return 0, errSequential
	}
	return int(f.pointer.Load()) / f.view.Load().etype, nil
}

// SeekShared moves the shared file pointer. It is collective.
func (f *File) SeekShared(etypes int, whence Whence) error {
	err := f.front.agreeOn(comm.AdjustFile, nil, "where to seek", int(comm.Hash(0, etypes, int(whence))))
	if err != nil {
		return err
	}
	if f.keeper.used.Store(true); f.Rank() == 0 {
		var position int
		if position, err = f.sought(int(f.keeper.pointer.Load()), etypes, whence); err == nil {
			f.keeper.pointer.Store(int64(position))
		}
	}
	return f.front.agree(comm.AdjustFile, err)
}

// SharedPosition returns the shared file pointer, in etypes.
func (f *File) SharedPosition() (int, error) {
	position, err := f.keeper.advance(&f.front, 0)
	return position / f.view.Load().etype, err
}

// advanceInOrder moves the shared file pointer by all ranks' sizes, and finds the position of this one's.
// If a rank has failed it stays, and the access that follows tells the others why.
func (x *transfer) advanceInOrder() error {
	f, size := x.file, x.size
	if x.Err != nil {
		size = -1
	}
	sizes, err := gather(&f.front, x.kind(), size, &f.front.sizes)
	if err != nil || slices.Min(sizes) < 0 {
		return err
	}
	before, total := 0, 0
	for rank, n := range sizes {
		if rank == f.Rank() {
			before = total
		}
		total += n
	}
	position, together := 0, truth(!x.dense || x.Conversion != nil || !x.movesOwnRun())
	if f.Rank() == 0 {
		position, err = f.keeper.advance(&f.front, total)
	}
	err = f.front.agree(x.kind(), err, &position, &together)
	x.position, x.apart = position+before, together == 0
	return err
}
