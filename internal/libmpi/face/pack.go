package face

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// stretch returns n bytes at a position in a buffer of packed data.
func stretch(at Address, size, position, n int) ([]byte, error) {
	switch {
	case position < 0 || size < 0:
		return nil, errclass.Arg.Errorf("the position %d or the size %d is negative", position, size)
	case n > 0 && !at.real():
		return nil, errNull("the buffer of packed data")
	case n > size-position:
		return nil, errclass.Truncate.Errorf("%d bytes at position %d are beyond the buffer's %d", n, position, size)
	}
	return slice[byte](at+Address(position), n), nil
}

// packing checks the arguments that packing and unpacking share. each is the bytes of a packed item.
func (l *Library) packing(
	packs bool, t *Type, at Address, count int, packed Address, size, position, each int,
) (datatype.Buffer, []byte, error) {
	b, err := t.items(at, count)
	if err != nil {
		return b, nil, err
	}
	bytes, err := stretch(packed, size, position, count*each)
	return b, bytes, l.accessible(datatype.Raw(bytes), packs, l.accessible(b, !packs, err))
}

// Pack is MPI_Pack.
func (l *Library) Pack(in Address, count int, t *Type, out Address, size, position int, _ *Comm) (int, error) {
	b, bytes, err := l.packing(true, t, in, count, out, size, position, t.Size())
	if err == nil {
		b.Pack(bytes, 0)
	}
	return position + len(bytes), err
}

// Unpack is MPI_Unpack.
func (l *Library) Unpack(in Address, size, position int, out Address, count int, t *Type, _ *Comm) (int, error) {
	b, bytes, err := l.packing(false, t, out, count, in, size, position, t.Size())
	if err == nil {
		b.Unpack(bytes, 0)
	}
	return position + len(bytes), err
}

// PackSize is MPI_Pack_size.
func (l *Library) PackSize(count int, t *Type, _ *Comm) (int, error) {
	b, err := datatype.Items(nil, count, t.Type)
	return b.Size, err
}

func checkExternal(representation string) error {
	if representation != "external32" {
		return errclass.UnsupportedDatarep.Errorf("the data representation is %q, and must be external32", representation)
	}
	return nil
}

// PackExternal is MPI_Pack_external.
func (l *Library) PackExternal(
	representation string, in Address, count int, t *Type, out Address, size, position int,
) (int, error) {
	if err := checkExternal(representation); err != nil {
		return position, err
	}
	b, bytes, err := l.packing(true, t, in, count, out, size, position, t.ExternalSize())
	if err == nil {
		t.ToExternal(bytes, b.Clone().Bytes(), count)
	}
	return position + len(bytes), err
}

// UnpackExternal is MPI_Unpack_external.
func (l *Library) UnpackExternal(
	representation string, in Address, size, position int, out Address, count int, t *Type,
) (int, error) {
	if err := checkExternal(representation); err != nil {
		return position, err
	}
	b, bytes, err := l.packing(false, t, out, count, in, size, position, t.ExternalSize())
	if err == nil {
		packed := make([]byte, b.Size)
		t.FromExternal(packed, bytes, count)
		b.Unpack(packed, 0)
	}
	return position + len(bytes), err
}

// PackExternalSize is MPI_Pack_external_size.
func (l *Library) PackExternalSize(representation string, count int, t *Type) (int, error) {
	_, err := datatype.Items(nil, count, t.Type) // no item is longer in external32
	return count * t.ExternalSize(), cmp.Or(checkExternal(representation), err)
}
