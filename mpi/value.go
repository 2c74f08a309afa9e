package mpi

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"reflect"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// An encoded value starts with one of these, since gob has no nil. The rest is the value as a whole, not as a
// field: gob then checks that two structs have something in common, and leaves out no zero.
const (
	someValue byte = iota
	nilMap         // the empty map follows, for its type
	nothing        // a nil pointer or interface
)

func markOf(v reflect.Value) byte {
	for v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	switch k := v.Kind(); {
	case k == reflect.Pointer, k == reflect.Interface && v.IsNil():
		return nothing
	case k == reflect.Map && v.IsNil():
		return nilMap
	}
	return someValue
}

func encode[T any](v T) core.Blob {
	mark := markOf(reflect.ValueOf(&v))
	b := bytes.NewBuffer([]byte{mark})
	if mark != nothing {
		if err := gob.NewEncoder(b).Encode(&v); err != nil {
			return core.Blob{Err: errclass.Type.Errorf("a %v cannot be encoded: %w", reflect.TypeFor[T](), err)}
		}
	}
	return core.Blob{Bytes: b.Bytes()}
}

// decode passes on err, if there is one.
func decode[T any](b []byte, err error) (zero T, _ error) {
	if err != nil {
		return zero, err
	}
	var v T
	t := reflect.TypeFor[T]()
	switch {
	case len(b) == 0:
		err = errors.New("it is empty")
	case b[0] != nothing:
		err = gob.NewDecoder(bytes.NewReader(b[1:])).Decode(&v)
	case t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface:
		err = errors.New("it is nil")
	}
	switch {
	case err != nil:
		return zero, errclass.Type.Errorf("what was sent is no %v: %w", t, err)
	case b[0] == nilMap && t.Kind() == reflect.Map:
		return zero, nil
	}
	return v, nil
}

func decodeAll[T any](all [][]byte, err error) ([]T, error) {
	if all == nil {
		return nil, err
	}
	values := make([]T, len(all))
	for rank, b := range all {
		if values[rank], err = decode[T](b, nil); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// SendValue is [Send] for one value, which may hold pointers: strings, maps, slices and structs of them.
// Only [RecvValue] can receive it.
//
// Values travel through [encoding/gob], and its rules hold: only exported fields go, they are matched by
// name, an empty slice arrives as nil, and the types behind interfaces must be registered. A field that
// is zero is left out, so there -0.0 arrives as 0, and a pointer to 0 as nil. Encoding takes
// microseconds for each value, so keep plain slices for a program's inner loops.
func SendValue[T any](c *Comm, v T, to, tag int) error {
	blob := encode(v)
	return c.sendView("SendValue", datatype.EncodedBytes(blob.Bytes), blob.Err, to, tag)
}

// RecvValue receives a value from [SendValue]. Its Status counts the bytes that gob made of it.
func RecvValue[T any](c *Comm, from, tag int) (v T, _ Status, _ error) {
	var encoded []byte
	t := c.tally.Begin("MPI_Recv")
	s, err := c.core.RecvInto(from, tag, func(s comm.Status) (b datatype.Buffer) {
		encoded, b = room[byte](s.Size, s.Element, datatype.Encoded())
		return b
	})
	t.End(len(encoded))
	if from != ProcNull {
		v, err = decode[T](encoded, err)
	}
	return v, status(s), c.wrap("RecvValue", from, err)
}

// BcastValue returns root's v on every rank. The others' v is ignored. [SendValue] gives the rules
// for values. If root's cannot be encoded, all ranks get [ErrType].
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	var own core.Blob
	if c.Rank() == root {
		own = encode(v)
	}
	t := c.tally.Begin("MPI_Bcast")
	b, err := c.core.BcastBlob(own, root)
	t.End(len(b))
	if c.Rank() != root || err != nil {
		v, err = decode[T](b, err)
	}
	return v, c.wrap("BcastValue", root, err)
}

// GatherValues returns every rank's v at root, in rank order, and nil elsewhere.
func GatherValues[T any](c *Comm, v T, root int) ([]T, error) {
	own, t := encode(v), c.tally.Begin("MPI_Gatherv")
	all, err := c.core.GatherBlobs(own, root)
	t.End(len(own.Bytes))
	values, err := decodeAll[T](all, err)
	return values, c.wrap("GatherValues", root, err)
}

// AllgatherValues returns every rank's v, in rank order.
func AllgatherValues[T any](c *Comm, v T) ([]T, error) {
	own, t := encode(v), c.tally.Begin("MPI_Allgatherv")
	all, err := c.core.AllgatherBlobs(own)
	t.End(len(own.Bytes))
	values, err := decodeAll[T](all, err)
	return values, c.wrap("AllgatherValues", Undefined, err)
}

// ScatterValues returns this rank's of root's values, which has one for each rank. Other ranks pass nil.
func ScatterValues[T any](c *Comm, values []T, root int) (T, error) {
	var parts [][]byte
	var failure error
	var bytes int
	for i := 0; i < len(values) && c.Rank() == root; i++ {
		blob := encode(values[i])
		parts, failure = append(parts, blob.Bytes), cmp.Or(failure, blob.Err)
		bytes += len(blob.Bytes)
	}
	t := c.tally.Begin("MPI_Scatterv")
	own, err := c.core.ScatterBlobs(parts, failure, root)
	t.End(bytes)
	v, err := decode[T](own, err)
	return v, c.wrap("ScatterValues", root, err)
}
