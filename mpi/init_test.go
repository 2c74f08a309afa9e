package mpi_test

import (
	"fmt"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

func ExampleMain() {
	mpi.Main(func(world *mpi.Comm) error {
		ranks := []int{1}
		if err := mpi.Allreduce(world, ranks, ranks, mpi.Sum); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "of", ranks[0])
		return nil
	})
	// Output: rank 0 of 1
}

func TestForeignLauncherIsRefused(t *testing.T) {
	for name, value := range map[string]string{"SLURM_STEP_NUM_TASKS": "4", "OMPI_COMM_WORLD_SIZE": "2", "PMIX_RANK": "0"} {
		_, err := mpi.Init(withEnv(map[string]string{name: value}))
		wantError(t, err, mpi.ErrLaunch)
	}
}

func TestUseAfterFinalize(t *testing.T) {
	world, err := mpi.Init(withEnv(map[string]string{"SLURM_STEP_NUM_TASKS": "1"}))
	check(t, err)
	pending := mpi.Irecv(world, []int{0}, 0, 0)
	check(t, mpi.Finalize(world))
	_, err = pending.Wait()
	wantError(t, err, mpi.ErrClosed)
	wantError(t, mpi.Send(world, []int{0}, 0, 0), mpi.ErrClosed)
	wantError(t, mpi.Finalize(world), mpi.ErrClosed)
}
