package datatype

import (
	"bytes"
	"testing"
)

func TestTranscribeLeavesTheGaps(t *testing.T) {
	const n = 2*len(passage{}) + 5
	// spread returns n bytes that lie a stride apart among dots, and a buffer of them.
	spread := func(stride int, value func(i int) byte) ([]byte, Buffer) {
		memory := bytes.Repeat([]byte{'.'}, n*stride)
		for i := range n {
			memory[i*stride] = value(i)
		}
		item, _ := Resized(Scalar(Byte), 0, stride)
		b, err := Items(Raw(memory).Base, n, item)
		if err != nil {
			t.Fatal(err)
		}
		return memory, b
	}
	pattern := func(i int) byte { return byte(i % 251) }
	for _, strides := range [][2]int{{1, 1}, {1, 2}, {3, 1}, {3, 2}} {
		got, dst := spread(strides[0], func(int) byte { return 0 })
		want, _ := spread(strides[0], pattern)
		_, src := spread(strides[1], pattern)
		if Transcribe(dst, src); !bytes.Equal(got, want) {
			t.Errorf("from a stride of %d to one of %d, the bytes are wrong", strides[1], strides[0])
		}
	}
}
