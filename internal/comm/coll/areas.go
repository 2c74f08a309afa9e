package coll

import (
	"errors"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

const (
	// maxAreas bounds a rank's shared areas beside the world's. Each costs it 64 KiB of shared memory.
	maxAreas = 16
	// A communicator tries for one at this blocking call, and whenever their number has doubled.
	busyCalls = 64
	// The world does so at its first reduction, or after this many calls.
	earlyCalls = 3
)

// Areas keeps a rank's shared areas for the communicators that are busy. When there are too many, one that
// has gone idle loses its own, and goes by messages until it earns another. The zero value is empty.
type Areas struct {
	mu      sync.Mutex // is taken after a Runner's own, so under it those are only tried
	holders []holder
}

type holder struct {
	runner *Runner
	calls  uint64 // its blocking calls, when it was last looked at
}

// retry is for a runner whose lock was taken, perhaps only by a look of reserve's.
func (b *Areas) retry(r *Runner) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return r.tryLock()
}

// reserve reports whether r may have an area. If need be, it takes that of a runner
// which has made no call since the last look.
func (b *Areas) reserve(r *Runner) (ok bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := 0; i < len(b.holders) && len(b.holders) == maxAreas; i++ {
		h := &b.holders[i]
		other := h.runner
		if !other.tryLock() {
			continue
		}
		if other.blocking == h.calls && !other.area.recall(false) {
			err = other.retireArea()
			b.holders = slices.Delete(b.holders, i, i+1)
		} else {
			h.calls = other.blocking
		}
		other.mu.Unlock()
	}
	if ok = len(b.holders) < maxAreas; ok {
		b.holders = append(b.holders, holder{r, r.blocking})
	}
	return ok, err
}

// Close closes the runners that have areas. The engine must have stopped, so that their calls return.
func (b *Areas) Close() (err error) {
	b.mu.Lock()
	holders := slices.Clone(b.holders)
	b.mu.Unlock()
	for _, h := range holders {
		err = errors.Join(err, h.runner.Stop())
	}
	return err
}

func (r *Runner) retireArea() error {
	b := r.area
	if b == nil {
		return nil
	}
	r.area = nil
	return b.retire()
}

// dropArea gives up r's area, and its place among the holders.
func (r *Runner) dropArea() error {
	r.areas.mu.Lock()
	r.areas.holders = slices.DeleteFunc(r.areas.holders, func(h holder) bool { return h.runner == r })
	r.areas.mu.Unlock()
	return r.retireArea()
}

// wantsArea gives the same answer on all ranks of a host that make the same call.
func (r *Runner) wantsArea(c *Call) bool {
	return r.first && (r.blocking > earlyCalls || c.Reduction.Kernel != nil) && c.Kind != comm.Finalize ||
		r.blocking >= busyCalls && r.blocking&(r.blocking-1) == 0
}

// settingUp marks the op in the signature of provideArea's messages, so that none is taken for the call's data.
const settingUp = 0x80

// provideArea gives all ranks of this host a shared area, or none if any cannot have it.
func (r *Runner) provideArea(c *Call) error {
	signature := c.Signature
	if c.Sides != nil { // a rank that has no part in an intercommunicator's call knows only its kind
		signature = comm.Signature{Kind: c.Kind, Number: c.Number, Others: c.Others}
	}
	if r.area != nil { // another rank may have retired it
		r.area.signature = signature
		if err := r.area.post(nil); !errors.Is(err, errRetired) {
			return err
		}
		if err := r.dropArea(); err != nil {
			return err
		}
	}
	room, err := true, error(nil)
	if r.context != r.context.Engine().World() {
		room, err = r.areas.reserve(r)
	}
	if err == nil {
		r.area, err = r.openArea(signature, room)
	}
	r.first = r.first && err != nil && r.area == nil
	if r.area == nil {
		err = errors.Join(err, r.dropArea())
	}
	return err
}

// openArea returns nil on all ranks if one has no room for an area, or cannot map it.
func (r *Runner) openArea(s comm.Signature, room bool) (*area, error) {
	e, t := r.context.Engine(), r.hierarchy.near(r.context.Rank(), r.context.Size())
	marked, or := s, datatype.Reduction{Op: datatype.BitOr, Kernel: datatype.BitOr.Kernel(datatype.Byte), Unit: 1}
	marked.Op |= settingUp
	t.Schedule = r.context.NewSchedule(&marked, &or)
	defer t.Free()
	// An allreduce does a broadcast's job here, so that every rank hears of a mismatched call.
	var offer [1]struct {
		handle  transport.Handle
		failed  bool
		inGo    bool
		crowded bool
	}
	share := func() error {
		allreduce(&t, datatype.BytesOf(offer[:]), datatype.BytesOf(offer[:]), &or)
		return t.Run()
	}
	// Without a region the ranks go on by messages, so why there is none does not matter.
	var region transport.Region
	form := shape{t.size, t.rank == 0 && e.Oversubscribed()} // ranks may differ in that, so the first decides
	if t.rank == 0 && room {
		if region, _ = e.NewRegion(form.size()); region != nil {
			offer[0].handle = region.Handle()
		}
	}
	offer[0].failed = !room || t.rank == 0 && region == nil
	offer[0].inGo, offer[0].crowded = !e.LooseOrder(), form.crowded
	err := share()
	r.allInC, r.crowded = err == nil && !offer[0].inGo, err == nil && offer[0].crowded
	if err == nil && !offer[0].failed {
		if t.rank != 0 {
			region, _ = e.OpenRegion(offer[0].handle)
		}
		offer[0].failed = region == nil
		err = share()
	}
	if err != nil || offer[0].failed {
		if region != nil {
			err = errors.Join(err, region.Close())
		}
		return nil, err
	}
	region.Withdraw()
	form.crowded = r.crowded
	b := newArea(r.context, region, t, form, s)
	return b, b.findCopiers()
}
