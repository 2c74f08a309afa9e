package core

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/bootstrap"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// Keeper shares a process's one Instance between MPI_Init and any number of sessions. A session may follow
// the last one, and not every launcher lets a rank back in. So once any rank has opened a session, all
// leave the job only when they exit. The zero value is ready to use.
type Keeper struct {
	Recorder *tally.Recorder // for --profile, or nil; it is set before the first Open
	Check    *check.Checker  // likewise, for --check

	mu       sync.Mutex
	instance *Instance // nil while the process is outside its job
	users    int
	stays    bool // until Exit
	hasLeft  bool

	engine atomic.Pointer[comm.Engine] // the latest, for tools, which must not wait for Open
	past   atomic.Pointer[comm.Counts] // of the one before, if the rank has joined twice
}

// Open adds a user, which is a session or else the world. The first waits for all ranks to have one.
func (k *Keeper) Open(config comm.Config, session bool) (i *Instance, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.instance == nil {
		if k.hasLeft && config.Client == nil {
			if config.Client, err = bootstrap.Rejoin(config.Getenv); errors.Is(err, bootstrap.ErrNone) {
				config.Client = inproc.NewJob(1).Client(0)
			} else if err != nil {
				return nil, errclass.Launch.Errorf("%w", err)
			}
		}
		if k.instance, err = initChecked(config, k.Check); err != nil {
			return nil, err
		}
		k.instance.CountTraffic(k.Recorder)
		past := k.Counts()
		k.engine.Store(k.instance.Engine)
		k.past.Store(&past)
	}
	k.users++
	k.stays = k.stays || session
	return k.instance, nil
}

// HasJoined reports whether the rank is in its job, or has been.
func (k *Keeper) HasJoined() bool { return k.engine.Load() != nil }

// Counts may be asked for at any time.
func (k *Keeper) Counts() (c comm.Counts) {
	if past := k.past.Load(); past != nil {
		c = k.engine.Load().Counts()
		c.Sent, c.Received = c.Sent+past.Sent, c.Received+past.Received
	}
	return c
}

// CloseSession takes a session away. The last user waits for the transfers whose requests have been freed,
// since the program may now reuse their buffers.
func (k *Keeper) CloseSession() {
	k.mu.Lock()
	k.users--
	i, last := k.instance, k.users == 0
	k.mu.Unlock()
	if last {
		i.Engine.Drain()
	}
}

// CloseWorld waits for all ranks, and reports whether they have left the job.
func (k *Keeper) CloseWorld() (left bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.users--
	if k.stays, err = k.instance.finalize(k.stays); !k.stays {
		k.instance, k.hasLeft = nil, true
	} else if k.users == 0 {
		k.instance.Engine.Drain() // of those with other jobs, the barrier says nothing
	}
	return !k.stays, err
}

// Exit is for the end of the process. If no user is left it waits for all ranks, and leaves the job. Otherwise
// the program has failed, and the launcher must see that.
func (k *Keeper) Exit() error {
	if !k.mu.TryLock() { // the exit comes from inside a call
		return nil
	}
	defer k.mu.Unlock()
	i := k.instance
	if i == nil || k.users > 0 {
		return nil
	}
	k.instance, k.hasLeft = nil, true
	return i.Finalize()
}
