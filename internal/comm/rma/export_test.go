package rma

import (
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
)

// SetPatience says how long this rank waits at a desk.
func (w *Window) SetPatience(d time.Duration) { w.patience = d }

// AddAtDesk offers a neighbour a fetch and add of its first word, however the earlier offers have gone.
func (w *Window) AddAtDesk(rank int, old, operand []byte) (done bool, err error) {
	t, sum := &w.targets[rank], Operation{datatype.Sum, datatype.Scalar(datatype.Int64).Element()}
	w.deskOf(t).skip = 0
	return w.delegate(t, &request{kind: kindFetch, operation: sum, site: site{size: 8}}, operand, old)
}

// HoldLatch makes this rank's service refuse updates until release.
func (w *Window) HoldLatch() (release func(), err error) {
	return func() { w.unlatch(w.context, w.own) }, w.latch(w.context, w.own)
}
