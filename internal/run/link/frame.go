package link

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
)

// MaxLine is the longest line that stays whole. Longer ones pass in pieces.
const MaxLine = 1 << 20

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

// FrameSender is the agent's end of an Output stream. It is safe for concurrent use.
type FrameSender interface {
	// Send waits while the launcher is slow, and keeps nothing of the frame's Data. A broken link ends the agent
	// anyway, so it has no error.
	Send(Frame)
	// Close ends the stream after all that has been sent.
	Close()
}

// SendFrames returns the sender for an Output stream.
func SendFrames(stream net.Conn) FrameSender {
	if end, ok := stream.(*pipeEnd); ok {
		return directFrames{end}
	}
	return encodedFrames{stream, newBatcher(stream)}
}

// ReceiveFrames passes on the frames of an Output stream until it ends, one call at a time. Their Data lasts only
// for the call.
func ReceiveFrames(stream net.Conn, take func(Frame)) {
	if end, ok := stream.(*pipeEnd); ok {
		directFrames{end}.receive(take)
		return
	}
	var frame Frame
	for in := bufio.NewReader(stream); frame.Read(in) == nil; {
		take(frame)
	}
}

// encodedFrames sends frames as bytes.
type encodedFrames struct {
	stream  net.Conn
	batches *batcher
}

func (e encodedFrames) Send(f Frame) { _ = e.batches.add(f.Append) }

func (e encodedFrames) Close() {
	e.batches.flush()
	e.stream.Close()
}
