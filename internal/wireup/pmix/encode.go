package pmix

import "encoding/binary"

// encoder builds a body. Its methods chain, and add no count unless they say so.
type encoder struct{ b []byte }

func (e *encoder) raw(b []byte) *encoder { e.b = append(e.b, b...); return e }
func (e *encoder) u8(n uint8) *encoder   { e.b = append(e.b, n); return e }
func (e *encoder) u16(n uint16) *encoder { e.b = binary.BigEndian.AppendUint16(e.b, n); return e }
func (e *encoder) u32(n uint32) *encoder { e.b = binary.BigEndian.AppendUint32(e.b, n); return e }
func (e *encoder) u64(n uint64) *encoder { e.b = binary.BigEndian.AppendUint64(e.b, n); return e }

// field starts a top-level field of one element.
func (e *encoder) field() *encoder { return e.u32(1) }

func (e *encoder) typ(t dataType) *encoder  { return e.u16(uint16(t)) }
func (e *encoder) size(n uint64) *encoder   { return e.typ(typeUint64).u64(n) }
func (e *encoder) status(s status) *encoder { return e.u32(uint32(s)) }
func (e *encoder) bytes(b []byte) *encoder  { return e.size(uint64(len(b))).raw(b) }
func (e *encoder) proc(p proc) *encoder     { return e.string(p.namespace).u32(p.rank) }

func (e *encoder) string(s string) *encoder {
	return e.u32(uint32(len(s) + 1)).raw([]byte(s)).u8(0)
}

// list starts a list, which n elements must follow.
func (e *encoder) list(n int) *encoder {
	e.field().size(uint64(n))
	if n > 0 {
		e.u32(uint32(n))
	}
	return e
}

func (e *encoder) procs(list []proc) *encoder {
	e.list(len(list))
	for _, p := range list {
		e.proc(p)
	}
	return e
}

// kval starts a [kval], which a value of type t must follow.
func (e *encoder) kval(key string, t dataType) *encoder { return e.field().string(key).typ(t) }

// info starts an element of a list(info), which a value of type t must follow.
func (e *encoder) info(key string, t dataType) *encoder { return e.string(key).u32(0).typ(t) }

// cString adds a string with no length, as only the handshake has.
func (e *encoder) cString(s string) *encoder { return e.raw([]byte(s)).u8(0) }
