package fileio

import "github.com/muster-mpi/muster/internal/datatype"

const (
	// stageSize is the buffer in which a rank packs data with gaps, or sieves.
	stageSize = 1 << 20
	// sievePeriod is how near short runs must be for one read of them and their gaps to be quicker than a read of each.
	sievePeriod = 8 << 10
)

// moveAlone moves a stretch without other ranks, and returns how much of it the file has.
func (f *File) moveAlone(write bool, s stretch, b datatype.Buffer) (done int, err error) {
	if s.size == 0 {
		return 0, nil
	}
	if offset, ok := s.oneRun(); ok && b.Layout == nil {
		return f.disk.move(write, b.Bytes(), offset)
	}
	if !write && s.isWorthSieving() {
		return f.sieve(s, b)
	}
	if b.Layout == nil {
		return f.moveRuns(write, s, b.Bytes())
	}
	stage := borrow(stageSize)
	defer stage.giveBack()
	for done < s.size {
		flat := stage.bytes[:min(stageSize, s.size-done)]
		if write {
			b.Pack(flat, done)
		}
		n, err := f.moveRuns(write, s.part(done, len(flat)), flat)
		if !write {
			b.Unpack(flat[:n], done)
		}
		if done += n; err != nil || n < len(flat) {
			return done, err
		}
	}
	return done, nil
}

func (s stretch) isWorthSieving() bool {
	runs, ascending := s.shape()
	if !ascending || runs == 1 {
		return false
	}
	lo, hi := s.bounds()
	return (hi-lo)/runs <= sievePeriod
}

// moveRuns makes a system call for each run.
func (f *File) moveRuns(write bool, s stretch, flat []byte) (done int, err error) {
	stopped := false
	s.pieces(s.position, s.size, func(offset, length int) {
		if stopped {
			return
		}
		var n int
		n, err = f.disk.move(write, flat[done:][:length], offset)
		done, stopped = done+n, n < length || err != nil
	})
	return done, err
}

// sieve reads runs together with the gaps between them.
func (f *File) sieve(s stretch, b datatype.Buffer) (done int, err error) {
	stage := borrow(stageSize)
	defer stage.giveBack()
	for done < s.size {
		next := s.part(done, s.size-done)
		next.size = next.before(s.offset(next.position) + stageSize)
		lo, hi := next.bounds()
		n, err := f.disk.read(stage.bytes[:hi-lo], lo)
		if next.size = next.before(lo + n); next.size > 0 {
			datatype.Transcribe(b.Slice(done, next.size), within(stage.bytes, next.layout(lo)))
		}
		if done += next.size; err != nil || n < hi-lo {
			return done, err
		}
	}
	return done, nil
}

// within returns the bytes of a buffer that a layout picks out.
func within(b []byte, layout *datatype.Type) datatype.Buffer {
	whole := datatype.Raw(b)
	picked, _ := datatype.Items(whole.Base, 1, layout) // which cannot overflow
	picked.Element = whole.Element
	return picked
}
