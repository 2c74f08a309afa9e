package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// MaxLine is the longest line that stays whole. Longer ones pass in pieces.
const MaxLine = 1 << 20

// Batch is how much output is worth moving in one go.
const Batch = 256 << 10

const frameHeader = 13

// Frame is a piece of one rank's output: whole lines where possible.
type Frame struct {
	Job, Rank int
	Stderr    bool
	Last      bool // nothing follows on this rank's stream
	Data      []byte
}

// Append encodes the frame at the end of b.
func (f Frame) Append(b []byte) []byte {
	var flags byte
	if f.Stderr {
		flags |= 1
	}
	if f.Last {
		flags |= 2
	}
	b = binary.BigEndian.AppendUint32(append(b, flags), uint32(f.Job))
	b = binary.BigEndian.AppendUint32(b, uint32(f.Rank))
	return append(binary.BigEndian.AppendUint32(b, uint32(len(f.Data))), f.Data...)
}

// Read replaces the frame by the next one, reusing its Data.
func (f *Frame) Read(r io.Reader) error {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	number := func(at int) int { return int(binary.BigEndian.Uint32(header[at:])) }
	size := number(9)
	if size > 2*MaxLine {
		return fmt.Errorf("an output frame of %d bytes is over the limit of %d", size, 2*MaxLine)
	}
	*f = Frame{number(1), number(5), header[0]&1 != 0, header[0]&2 != 0, slices.Grow(f.Data[:0], size)[:size]}
	_, err := io.ReadFull(r, f.Data)
	return err
}
