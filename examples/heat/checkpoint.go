package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"

	"github.com/muster-mpi/muster/mpi"
)

// header begins a checkpoint. The plate's points follow row by row, so the file does not depend on how many ranks
// wrote it. Numbers have the byte order of the machine.
type header struct {
	Magic   [8]byte
	Version int64
	Size    int64 // points along each side
	Steps   int64 // that have been taken
}

const version = 1

var (
	magic      = [8]byte([]byte("heatckpt"))
	headerSize = int64(binary.Size(header{}))
)

// points returns the tile without its frame.
func (t *tile) points() mpi.Subarray[float64] {
	return mpi.Subarray[float64]{
		Data: t.now, Dims: []int{t.rows + 2, t.cols + 2}, Start: []int{1, 1}, Count: []int{t.rows, t.cols},
	}
}

// save writes under another name first, so that a crash or a full disk leaves the last checkpoint as it was.
func (t *tile) save(name string, steps int) error {
	c, partial := t.grid.Comm, name+".partial"
	f, err := mpi.OpenFile(c, partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	var head []header
	if c.Rank() == 0 {
		head = []header{{magic, version, int64(t.n), int64(steps)}}
	}
	err = cmp.Or(
		mpi.WriteAt(f, head, 0),
		mpi.WriteSubarray(f, t.points(), headerSize, []int{t.n, t.n}, []int{t.top, t.left}),
		f.Sync(),
		f.Close(),
	)
	if err == nil && c.Rank() == 0 {
		err = os.Rename(partial, name)
	}
	return err
}

// load returns how many steps the checkpoint has behind it.
func (t *tile) load(name string) (steps int, err error) {
	f, err := mpi.OpenFile(t.grid.Comm, name, os.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	head := make([]header, 1)
	if err := mpi.ReadAt(f, head, 0); err != nil {
		return 0, err
	}
	switch h := head[0]; {
	case h.Magic != magic || h.Steps < 0:
		return 0, fmt.Errorf("%s is not a checkpoint of heat", name)
	case h.Version != version:
		return 0, fmt.Errorf("%s has format %d, and this program reads format %d", name, h.Version, version)
	case h.Size != int64(t.n):
		return 0, fmt.Errorf("%s needs -size %d", name, h.Size)
	}
	return int(head[0].Steps), mpi.ReadSubarray(f, t.points(), headerSize, []int{t.n, t.n}, []int{t.top, t.left})
}
