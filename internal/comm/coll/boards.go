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
	// maxBoards bounds a rank's boards beside the world's. Each costs it 64 KiB of shared memory.
	maxBoards = 16
	// A communicator tries for a board at this blocking call, and whenever their number has doubled.
	busyCalls = 64
	// The world does so at its first reduction, or after this many calls.
	earlyCalls = 3
)

// Boards keeps a rank's boards for the communicators that are busy. When there are too many, one that
// has gone idle loses its own, and goes by messages until it earns another. The zero value is empty.
type Boards struct {
	mu      sync.Mutex // is taken after a Runner's own, so under it those are only tried
	holders []holder
}

type holder struct {
	runner *Runner
	calls  uint64 // its blocking calls, when it was last looked at
}

// retry is for a runner whose lock was taken, perhaps only by a look of reserve's.
func (b *Boards) retry(r *Runner) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return r.mu.TryLock()
}

// reserve reports whether r may have a board. It takes that of a runner which has made no call since the last look.
func (b *Boards) reserve(r *Runner) (ok bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := 0; i < len(b.holders) && len(b.holders) == maxBoards; i++ {
		h := &b.holders[i]
		other := h.runner
		if !other.mu.TryLock() {
			continue
		}
		if other.blocking == h.calls {
			err = other.retireBoard()
			b.holders = slices.Delete(b.holders, i, i+1)
		} else {
			h.calls = other.blocking
		}
		other.mu.Unlock()
	}
	if ok = len(b.holders) < maxBoards; ok {
		b.holders = append(b.holders, holder{r, r.blocking})
	}
	return ok, err
}

// Close closes the runners that have boards. The engine must have stopped, so that their calls return.
func (b *Boards) Close() (err error) {
	b.mu.Lock()
	holders := slices.Clone(b.holders)
	b.mu.Unlock()
	for _, h := range holders {
		err = errors.Join(err, h.runner.Close())
	}
	return err
}

func (r *Runner) retireBoard() error {
	b := r.board
	if b == nil {
		return nil
	}
	r.board = nil
	return b.retire()
}

// dropBoard gives up r's board, and its place among the holders.
func (r *Runner) dropBoard() error {
	r.boards.mu.Lock()
	r.boards.holders = slices.DeleteFunc(r.boards.holders, func(h holder) bool { return h.runner == r })
	r.boards.mu.Unlock()
	return r.retireBoard()
}

// wantsBoard gives the same answer on all ranks of a host that make the same call.
func (r *Runner) wantsBoard(c *Call) bool {
	return r.first && (r.blocking > earlyCalls || c.Reduction.Kernel != nil) && c.Kind != comm.Finalize ||
		r.blocking >= busyCalls && r.blocking&(r.blocking-1) == 0
}

// settingUp marks the op in the signature of provideBoard's messages, so that none is taken for the call's data.
const settingUp = 0x80

// provideBoard gives all ranks of this host a board, or none if any cannot have it.
func (r *Runner) provideBoard(c *Call) error {
	if r.board != nil { // another rank may have retired it
		r.board.signature = c.Signature
		if err := r.board.post(nil); !errors.Is(err, errRetired) {
			return err
		}
		if err := r.dropBoard(); err != nil {
			return err
		}
	}
	room, err := true, error(nil)
	if r.context != r.context.Engine().World() {
		room, err = r.boards.reserve(r)
	}
	if err == nil {
		r.board, err = r.openBoard(c.Signature, room)
	}
	r.first = r.first && err != nil && r.board == nil
	if r.board == nil {
		err = errors.Join(err, r.dropBoard())
	}
	return err
}

// openBoard returns nil on all ranks if one has no room for a board, or cannot map it.
func (r *Runner) openBoard(s comm.Signature, room bool) (*board, error) {
	e, t := r.context.Engine(), r.hierarchy.near(r.context.Rank(), r.context.Size())
	marked, or := s, datatype.Reduction{Op: datatype.BitOr, Kernel: datatype.BitOr.Kernel(datatype.Byte), Unit: 1}
	marked.Op |= settingUp
	t.Schedule = r.context.NewSchedule(&marked, &or)
	defer t.Free()
	// An allreduce does a broadcast's job here, so that every rank hears of a mismatched call.
	var offer [1]struct {
		handle transport.Handle
		failed bool
	}
	share := func() error {
		allreduce(&t, datatype.BytesOf(offer[:]), datatype.BytesOf(offer[:]), &or)
		return t.Run()
	}
	// Without a region the ranks go on by messages, so why there is none does not matter.
	var region transport.Region
	if t.rank == 0 && room {
		if region, _ = e.NewRegion(boardSize(t.size)); region != nil {
			offer[0].handle = region.Handle()
		}
	}
	offer[0].failed = !room || t.rank == 0 && region == nil
	err := share()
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
	b := newBoard(r.context, region, t, s)
	return b, b.findCopiers()
}
