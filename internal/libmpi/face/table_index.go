package face

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// handleIndex numbers the predefined handles. Nearly every call looks up two or three, for which a map is too slow.
type handleIndex []numbered

type numbered struct {
	handle Handle
	number int // plus 1; 0 if the place is empty
}

// newHandleIndex gives an alias the number of the first of its names.
func newHandleIndex(known []api.Constant) handleIndex {
	x := make(handleIndex, 4<<bits.Len(uint(len(known))))
	for i, c := range known {
		if p := x.place(Handle(c.Value)); p.number == 0 {
			*p = numbered{Handle(c.Value), i + 1}
		}
	}
	return x
}

func (x handleIndex) place(h Handle) *numbered {
	for i := int(uint64(h) * api.FactHash >> 32); ; i++ {
		if p := &x[i&(len(x)-1)]; p.handle == h || p.number == 0 {
			return p
		}
	}
}

// find returns 0, the null handle's number, for a handle that is not predefined.
func (x handleIndex) find(h Handle) (int, bool) {
	n := x.place(h).number
	return max(n-1, 0), n > 0
}
