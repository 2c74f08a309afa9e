package mpi_test

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestARefusedViewHasComeFromNobody(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		blocks, box := mpi.Strided[int]{Count: 1, Block: 1}, mpi.Subarray[int]{}
		want, _ := mpi.Recv(c, []int{}, mpi.ProcNull, 0)
		for name, receive := range map[string]func() (mpi.Status, error){
			"RecvStrided":   func() (mpi.Status, error) { return mpi.RecvStrided(c, blocks, 0, 0) },
			"RecvSubarray":  func() (mpi.Status, error) { return mpi.RecvSubarray(c, box, 0, 0) },
			"IrecvStrided":  mpi.IrecvStrided(c, blocks, 0, 0).Wait,
			"IrecvSubarray": mpi.IrecvSubarray(c, box, 0, 0).Wait,
		} {
			if got, err := receive(); got != want || !errors.Is(err, mpi.ErrArgument) {
				t.Errorf("%s gave %+v, %v; want %+v", name, got, err, want)
			}
		}
	})
}
