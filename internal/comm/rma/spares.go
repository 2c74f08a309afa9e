package rma

import (
	"sync"

	"github.com/muster-mpi/muster/internal/datatype"
)

// Spares keeps buffers for all of a rank's windows. Were each to allocate its own, a program that makes many would
// spend half of its time in the collector. The zero value is empty.
type Spares struct {
	inboxes pool // of the services
	scratch pool
}

// pool holds buffers that are aligned for any element.
type pool struct{ all sync.Pool }

// get returns n bytes, whatever they hold.
func (p *pool) get(n int) *[]byte {
	b, _ := p.all.Get().(*[]byte)
	if b == nil {
		b = new([]byte)
	}
	*b = resize(*b, n)
	return b
}

func (p *pool) put(b *[]byte) { p.all.Put(b) }

func resize(b []byte, n int) []byte {
	if cap(b) < n {
		b = datatype.Aligned(n)
	}
	return b[:n]
}
