package fileio

import (
	"cmp"
	"sort"

	"github.com/muster-mpi/muster/internal/datatype"
)

// Conversion is how the items of a buffer are stored in a file.
type Conversion struct {
	Native, Stored *datatype.Type // of one item; they have the same scalars, in other sizes

	// Convert fills stored with count of the buffer's scalars from first on, or in a read does the reverse. It runs in
	// the call that begins the access, and all ranks must have one or none. With none, the file has external32.
	Convert func(stored []byte, first, count int) error
}

// scalars returns how many a buffer has.
func (c *Conversion) scalars(b datatype.Buffer) int {
	n, _ := c.Native.Elements(b.Size) // it has whole items
	return n
}

// size returns the bytes that a buffer takes in the file.
func (c *Conversion) size(b datatype.Buffer) int { return c.Stored.ElementsSize(c.scalars(b)) }

// fitting returns how many of some scalars, from first on, n stored bytes have room for.
func (c *Conversion) fitting(first, count, n int) int {
	end := c.Stored.ElementsSize(first) + n
	return sort.Search(min(count, n), func(i int) bool { return c.Stored.ElementsSize(first+i+1) > end })
}

func (c *Conversion) apply(write bool, b datatype.Buffer, stored []byte, first, count int) error {
	if count == 0 {
		return nil
	} else if c.Convert != nil {
		return c.Convert(stored, first, count)
	}
	from := c.Native.ElementsSize(first)
	packed := make([]byte, c.Native.ElementsSize(first+count)-from)
	if batch := c.Native.Stretch(0, from, len(packed)); write {
		b.Pack(packed, from)
		batch.ToExternal(stored, packed, 1)
	} else {
		batch.FromExternal(packed, stored, 1)
		b.Unpack(packed, from)
	}
	return nil
}

// convert moves the access in batches of whole scalars, so that the converted copy stays small.
func (x *transfer) convert() (int, error) {
	c, done, total, failure := x.Conversion, 0, 0, x.Err
	if x.size > 0 {
		total = c.scalars(x.Buffer)
	}
	var stored []byte
	for more := true; more; {
		count := min(max(c.fitting(done, total-done, x.tuning.bufferSize), 1), total-done)
		from := c.Stored.ElementsSize(done)
		stored = resize(stored, c.Stored.ElementsSize(done+count)-from)
		if x.Write {
			failure = cmp.Or(failure, c.apply(true, x.Buffer, stored, done, count))
		}
		n, anyMore, err := x.move(x.part(from, len(stored)), datatype.Raw(stored), failure, done+count < total)
		if err != nil {
			return c.Native.ElementsSize(done), err
		}
		if n < len(stored) {
			count = c.fitting(done, count, n)
			total = done + count
		}
		if !x.Write {
			failure = c.apply(false, x.Buffer, stored, done, count)
		}
		done, more = done+count, anyMore
	}
	return c.Native.ElementsSize(done), failure
}
