// Package core is MPI's semantics, in no language's terms: it checks arguments, gives each error its
// class, and makes groups, communicators, topologies, requests and windows out of the engine's
// contexts and schedules. Data is a [datatype.Buffer], and an op a [datatype.Reduction]. Package mpi
// for Go, and libmpi for C, only translate.
package core

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/bootstrap"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// Values that stand in for a rank or a tag. A face translates its own.
const (
	Any       = comm.Any
	ProcNull  = comm.ProcNull
	Undefined = -3
	Root      = -4 // in a rooted collective of an intercommunicator, the caller itself
)

// Instance is one rank's library, from Init to Finalize. The requests of all its communicators are its Engine's.
type Instance struct {
	Engine *comm.Engine
	World  *Comm
	Parent *Comm // with the group that spawned this job, if one did
	Types  datatype.Cache
	Check  *check.Checker // nil without --check

	launcher wireup.Manager
	traffic  *tally.Books // nil unless that is counted
	firstDir string       // the working directory at Init
	ports    sync.Map     // those that are open: name to *comm.Context
	services sync.Map     // those that this process has published: service to port

	areas  coll.Areas
	spares rma.Spares
	copies sync.Pool // of *[]byte
}

// Init joins the job of the launcher that started this process, or else makes a job of one rank.
// Its calls come from Go.
func Init(config comm.Config) (*Instance, error) {
	return initChecked(config, check.New(config, check.Face{Locate: check.LocateInGo(), Report: config.Report}))
}

// initChecked takes nil for a rank that is not checked.
func initChecked(config comm.Config, k *check.Checker) (*Instance, error) {
	if config.Checked = k != nil; config.Checked {
		config.LooseOrder = false
	}
	if err := check.Validate(config); err != nil {
		return nil, errclass.Launch.Errorf("%w", err)
	}
	if config.Client == nil {
		client, err := bootstrap.Join(config.Getenv)
		if errors.Is(err, bootstrap.ErrNone) {
			client = inproc.NewJob(1).Client(0)
		} else if err != nil {
			return nil, errclass.Launch.Errorf("%w", err)
		}
		config.Client = client
	}
	engine, err := comm.Start(config)
	if err != nil {
		return nil, err
	}
	i, world := &Instance{Engine: engine, launcher: config.Client, Check: k}, engine.World()
	if k != nil {
		k.Join(engine)
	}
	i.World = i.newComm(world, &Group{processes: world.Peers(), rank: world.Rank()})
	i.firstDir, _ = os.Getwd() // without one, any later one differs
	if err := i.meetParent(); err != nil {
		return nil, engine.Close(err)
	}
	return i, nil
}

var errStrays = errclass.NotSame.Errorf("the ranks have made different collective calls, such as broadcasts from different " +
	"roots: some sent what no other's call took")

// Finalize waits for all ranks, and leaves the job. Every later call fails.
func (i *Instance) Finalize() error {
	_, err := i.finalize(false)
	return err
}

// finalize is Finalize, but if any rank wants to stay in the job, all do.
func (i *Instance) finalize(stay bool) (stays bool, err error) {
	if i.Check != nil && i.Engine.Err() == nil {
		if err := i.World.checked.Finalize(stay); err != nil {
			return false, i.Engine.Close(err)
		}
	}
	// The barrier is a sum, which shows whether every message of a collective has met its receive.
	count, reported := i.Engine.Unmatched()
	sums := [3]int64{int64(count)}
	if reported {
		sums[1] = 1
	}
	if stay {
		sums[2] = 1
	}
	call := coll.Call{Does: comm.Allreduce, Reduction: datatype.Reduction{Op: datatype.Sum}}
	call.Kind, call.Element = comm.Finalize, datatype.Scalar(datatype.Int64).Element()
	err = call.Reduction.Resolve(call.Element)
	again := call
	if err == nil {
		err = i.World.runner.RunOn(&call, datatype.BytesOf(sums[:]))
	}
	if errors.Is(err, errclass.Revoked) { // and so on all ranks, since the one that has revoked the world gave nothing
		sums[1], again.Dst = 1, datatype.Raw(datatype.BytesOf(sums[:]))
		again.Src = again.Dst
		err = i.World.agree(again)
	}
	var mismatch error
	if err == nil && sums[0] != 0 && sums[1] == 0 {
		mismatch = cmp.Or(i.World.context.Strays(call.Number), errStrays)
	}
	if err == nil && sums[2] > 0 {
		return true, mismatch
	} else if err == nil && i.Check != nil {
		err = i.World.checked.Leave()
	}
	err = i.Engine.Close(err)
	// A window that is still open keeps its memory, of which the program may hold slices.
	return false, cmp.Or(err, mismatch, i.areas.Close(), i.World.runner.Stop())
}
