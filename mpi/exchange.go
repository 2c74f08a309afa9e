package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Exchange sends out[r] to each rank r in the map, and returns what other ranks' maps have for this
// one, by sender. It is a collective, and an [Alltoallv] for ranks that each talk to a few others and
// do not know who sends to them, or how much. An empty slice arrives too. Its cost grows with the
// slices, and only with the logarithm of the number of ranks.
func Exchange[T any](c *Comm, out map[int][]T) (map[int][]T, error) {
	empty, err := view[T](nil)
	parts := make([]coll.Part, 0, len(out))
	bytes := 0
	for rank, s := range out {
		bytes += moved(len(s)*int(empty.Element.Size), rank, nil)
		if err == nil {
			parts = append(parts, coll.Part{Rank: rank})
			parts[len(parts)-1].Data, err = view(s)
		}
	}
	in := map[int][]T{}
	if err == nil {
		defer c.tally.Begin("Exchange").End(bytes) // which the standard lacks
		err = c.core.Exchange(empty.Element, parts, func(s comm.Status) (b datatype.Buffer) {
			in[s.Source], b = room[T](s.Size, s.Element, empty.Element)
			return b
		})
	}
	if err != nil {
		return nil, c.wrap("Exchange", Undefined, err)
	}
	return in, nil
}
