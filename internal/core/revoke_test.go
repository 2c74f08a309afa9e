package core

import (
	"context"
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// recovers checks that a revoked communicator can still agree, and be shrunk to one that works.
func recovers(t *testing.T, c *Comm) {
	if !c.Revoked() {
		t.Error("the communicator does not know that it is revoked")
	}
	sum, one := []int64{0}, []int64{1}
	succeed(wait(c, must(c.StartAgree(call(comm.Allreduce, words(sum), words(one))))))
	want(t, "agreed", sum, int64(c.Peers().Size()))
	shrunk, r, err := c.StartShrink()
	succeed(errors.Join(err, wait(c, r), shrunk.Barrier(), shrunk.Close()))
}

func TestRevokeEndsEveryKindOfWait(t *testing.T) {
	const long = 1 << 16
	ctx := context.Background()
	waits := map[string]func(c *Comm) error{
		"Recv":      func(c *Comm) error { _, err := c.Recv(words(nil), Any, Any); return err },
		"Probe":     func(c *Comm) error { _, err := c.Probe(ctx, Any, Any); return err },
		"Ssend":     func(c *Comm) error { return c.Send(words(nil), 0, 0, true) },
		"long Send": func(c *Comm) error { return c.Send(words(make([]int64, long)), 0, 0, false) },
		"Barrier":   (*Comm).Barrier,
		"Ibarrier":  func(c *Comm) error { return wait(c, c.StartCollective(new(Call), Undefined)) },
		"Dup":       func(c *Comm) error { _, err := c.Dup(); return err },
		"long Allreduce": func(c *Comm) error {
			return c.Collective(call(comm.Allreduce, words(make([]int64, long)), words(make([]int64, long))), Undefined)
		},
		"Iprobe in a loop": func(c *Comm) (err error) {
			for err == nil {
				_, _, err = c.Iprobe(Any, Any)
			}
			return err
		},
	}
	for name, block := range waits {
		for _, size := range []int{2, 5} {
			job(size, func(world *Comm) {
				for _, earlier := range []int{0, 70} { // after which the hosts have shared areas
					c := must(world.Dup())
					for range earlier {
						succeed(c.Barrier())
					}
					if succeed(world.Barrier()); c.Rank() == 0 {
						succeed(c.Revoke())
					}
					for range 2 {
						if err := block(c); !errors.Is(err, errclass.Revoked) {
							t.Errorf("%s on rank %d of %d, after %d calls: %v", name, c.Rank(), size, earlier, err)
						}
					}
					recovers(t, c)
					succeed(c.Close())
				}
			})
		}
	}
}

func TestRevokeReachesBothGroupsAndNoOtherCommunicator(t *testing.T) {
	job(5, func(world *Comm) {
		half := must(world.Split(world.Rank()%2, 0))
		c := must(half.Intercomm(0, world, 1-world.Rank()%2, 0))
		if succeed(world.Barrier()); world.Rank() == 4 {
			succeed(c.Revoke())
		}
		if _, err := c.Recv(words(nil), Any, Any); !errors.Is(err, errclass.Revoked) {
			t.Errorf("rank %d: %v", world.Rank(), err)
		}
		recovers(t, c)
		succeed(errors.Join(half.Barrier(), world.Barrier()))
	})
}

func TestARevokedWorldFinalizes(t *testing.T) {
	for _, earlier := range []int{0, 10} {
		job(5, func(world *Comm) { // which checks Finalize
			for range earlier {
				succeed(world.Barrier())
			}
			if succeed(wait(world, must(world.StartAgree(call(comm.Allreduce, words(nil), words(nil)))))); world.Rank() == 3 {
				succeed(world.Revoke())
				if err := world.Send(words(nil), 0, 0, false); !errors.Is(err, errclass.Revoked) {
					t.Errorf("a send gives %v", err)
				}
			}
		})
	}
}
