package mpi_test

import (
	"fmt"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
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

func TestWithSettingYieldsToTheUser(t *testing.T) {
	c := comm.Config{Getenv: func(name string) string { return map[string]string{"OMPI_MCA_btl": "self,vader"}[name] }}
	c.Apply(mpi.WithSetting("btl", "tcp,self"))
	if c.Getenv("MUSTER_MCA_btl") != "tcp,self" || c.Getenv("OMPI_MCA_btl") != "self,vader" {
		t.Errorf("got %q under %q", c.Getenv("MUSTER_MCA_btl"), c.Getenv("OMPI_MCA_btl"))
	}
}
