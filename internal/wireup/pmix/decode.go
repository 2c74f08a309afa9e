package pmix

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// decoder reads a body. After the first error it returns zeros, so a caller
// reads all that it expects and then checks err once.
type decoder struct {
	b       []byte
	compact bool // see sniff
	depth   int
	err     error
}

// value is a typed value. Only integers and strings are taken apart.
type value struct {
	typ    dataType
	number uint64
	text   string
	raw    []byte // as sent, with the type
}

type info struct {
	key string
	value
}

type infos []info

func (list infos) find(key string) (value, bool) {
	for _, i := range list {
		if i.key == key {
			return i.value, true
		}
	}
	return value{}, false
}

func (list infos) get(key string) value {
	v, _ := list.find(key)
	return v
}

// flag reports whether a key is true, as it is when given with no value.
func (list infos) flag(key string) bool {
	v, ok := list.find(key)
	return ok && (v.typ == typeNone || v.number != 0)
}

func (d *decoder) fail(kind error, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
	}
	d.b = nil
}

func (d *decoder) more() bool { return len(d.b) > 0 }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.b)) {
		d.fail(errMalformed, "it ends early")
		return nil
	}
	b := d.b[:n:n]
	d.b = d.b[n:]
	return b
}

// since returns what was read since the decoder's bytes were start.
func (d *decoder) since(start []byte) []byte { return start[:len(start)-len(d.b)] }

// sniff sees which encoding the next field has, and chains. A libpmix 5 server
// relays another host's data in its own, whatever the client asked for. That
// differs from v3 in its integers, which are varints, and a count is never 0.
func (d *decoder) sniff() *decoder {
	d.compact = d.more() && d.b[0] != 0
	return d
}

func (d *decoder) uint(width int) (n uint64) {
	if d.compact && width > 1 {
		n, length := binary.Uvarint(d.b)
		if length <= 0 {
			d.fail(errMalformed, "a number has no end")
			return 0
		}
		d.take(uint64(length))
		return n
	}
	for _, b := range d.take(uint64(width)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) u8() uint8     { return uint8(d.uint(1)) }
func (d *decoder) u32() uint32   { return uint32(d.uint(4)) }
func (d *decoder) typ() dataType { return dataType(d.uint(2)) }
func (d *decoder) bytes() []byte { return d.take(d.size()) }
func (d *decoder) proc() proc    { return proc{d.string(), d.u32()} }

func (d *decoder) size() uint64 {
	if d.compact {
		return d.uint(8)
	}
	return d.uint(d.realType().width())
}

// length reads an int32 that is never negative. A compact one has its sign in the lowest bit.
func (d *decoder) length() uint32 {
	if d.compact {
		return d.u32() >> 1
	}
	return d.u32()
}

// realType reads the type that stands for a native one.
func (d *decoder) realType() dataType {
	t := d.typ()
	if t.width() == 0 {
		d.fail(errMalformed, "type %d is not an integer", t)
	}
	return t
}

func (d *decoder) string() string {
	return string(bytes.TrimSuffix(d.take(uint64(d.length())), []byte{0}))
}

// cString reads up to a NUL, as only the handshake does.
func (d *decoder) cString() string {
	s, rest, ok := bytes.Cut(d.b, []byte{0})
	d.b = rest
	if !ok {
		d.fail(errMalformed, "a string has no end")
	}
	return string(s)
}

// field starts a top-level field of one element.
func (d *decoder) field() *decoder {
	d.expectCount(1)
	return d
}

func (d *decoder) expectCount(want int) {
	if n := d.length(); uint64(n) != uint64(want) {
		d.fail(errMalformed, "a field has %d elements, not %d", n, want)
	}
}

// count reads how many elements follow, each of at least one byte.
func (d *decoder) count() int {
	n := d.size()
	if n > maxList || n > uint64(len(d.b)) {
		d.fail(errMalformed, "a list claims %d elements", n)
		return 0
	}
	return int(n)
}

func readList[T any](d *decoder, element func() T) []T {
	n := d.field().count()
	if n > 0 {
		d.expectCount(n)
	}
	var list []T
	for len(list) < n && d.err == nil {
		list = append(list, element())
	}
	return list
}

func (d *decoder) procs() []proc { return readList(d, d.proc) }
func (d *decoder) infos() infos  { return readList(d, d.info) }

func (d *decoder) info() info {
	key := d.string()
	d.u32() // flags
	return info{key, d.value()}
}

func (d *decoder) value() value {
	start := d.b
	v := d.element(d.typ())
	v.raw = d.since(start)
	return v
}

// element reads one element of a known type.
func (d *decoder) element(t dataType) value {
	v := value{typ: t}
	d.depth++
	if d.depth > maxDepth {
		d.fail(errMalformed, "values nest deeper than %d", maxDepth)
	}
	switch t {
	case typeNone:
	case typeSize, typePID, typeInt, typeUint:
		v.number = d.size()
	case typeString, typeFloat, typeDouble:
		v.text = d.string()
	case typeBytes, typeCompressed:
		d.bytes()
	case typeTimeval:
		d.take(16)
	case typeProc:
		d.proc()
	case typeValue:
		d.value()
	case typeInfo:
		d.info()
	case typeKval:
		d.string()
		d.value()
	case typeEnvar:
		d.string()
		d.string()
		d.u8()
	case typeArray:
		d.skipArray()
	default:
		if t.width() == 0 {
			d.fail(errUnsupported, "PMIx type %d", t)
		}
		v.number = d.uint(t.width())
	}
	d.depth--
	return v
}

func (d *decoder) skipArray() {
	t := d.typ()
	if t == typeNone || t.width() > 0 || t.native() {
		// Plain numbers cost nothing to skip, so there may be any number of them.
		n := min(d.size(), maxBody+1)
		if n > 0 && t.native() {
			t = d.realType() // once, for all elements
		}
		d.take(n * uint64(t.width()))
		return
	}
	for n := d.count(); n > 0 && d.err == nil; n-- {
		d.element(t)
	}
}
