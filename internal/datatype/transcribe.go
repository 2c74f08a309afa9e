package datatype

import "sync"

// passage is what data goes through between two buffers with gaps. It stays in the first-level cache.
type passage [16 << 10]byte

var passages = sync.Pool{New: func() any { return new(passage) }}

// Transcribe copies between two buffers of one size.
func Transcribe(dst, src Buffer) {
	switch {
	case src.Layout == nil:
		dst.Unpack(src.Bytes(), 0)
	case dst.Layout == nil:
		src.Pack(dst.Bytes(), 0)
	default:
		between := passages.Get().(*passage)
		for done := 0; done < src.Size; done += len(between) {
			flat := between[:min(len(between), src.Size-done)]
			src.Pack(flat, done)
			dst.Unpack(flat, done)
		}
		passages.Put(between)
	}
}
