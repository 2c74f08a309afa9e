package rma

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// A post and a complete each give a notice to some ranks. That is a message or, if shared memory reaches all
// ranks of the window, one more in a counter.

// notice is a kind of those.
type notice int

const (
	postNotice notice = iota
	completeNotice
	numNotices
)

func (n notice) tag() int { return tagPost + int(n) }

// mailbox counts one rank's notices. A mailbox for each rank follows the control block.
type mailbox [numNotices]atomic.Uint64

func (w *Window) mailboxesEnd() int {
	if !w.oneHost {
		return controlSize
	}
	return controlSize + len(w.targets)*int(unsafe.Sizeof(mailbox{}))
}

// mailbox returns where t's notices from a rank are counted.
func (t *target) mailbox(from int) *mailbox {
	return (*mailbox)(unsafe.Pointer(&t.head[controlSize+from*int(unsafe.Sizeof(mailbox{}))]))
}

// notify may wait for room, but never for t's program.
func (w *Window) notify(t *target, n notice) error {
	if !w.oneHost {
		return w.context.Send(datatype.Raw(nil), t.rank, n.tag(), false)
	}
	t.mailbox(w.own.rank)[n].Add(1)
	wake(w.context, t)
	return nil
}

// next returns the goal of t's next notice, on one host.
func (w *Window) next(t *target, n notice) goal {
	return goal{&w.own.mailbox(t.rank)[n], math.MaxUint64, t.noticed[n] + 1, math.MaxUint64}
}

// takeNotice takes t's next notice if that is in a mailbox.
func (w *Window) takeNotice(t *target, n notice) bool {
	if !w.oneHost || w.own.mailbox(t.rank)[n].Load() <= t.noticed[n] {
		return false
	}
	t.noticed[n]++
	return true
}

// awaitNotice takes t's next notice.
func (w *Window) awaitNotice(t *target, n notice) (err error) {
	if !w.oneHost {
		_, err = w.context.Recv(datatype.Raw(nil), t.rank, n.tag())
	} else if err = w.await(w.context, w.next(t, n), t.rank, nil); err == nil {
		t.noticed[n]++
	}
	return err
}

// exposure is an epoch that Post has begun.
type exposure struct {
	origins  []int          // on one host
	requests []comm.Request // otherwise, the notices and the receives of their answers
}

func (w *Window) beginExposure(x *exposure, origins []int) {
	for _, rank := range origins {
		if w.oneHost {
			x.origins = append(x.origins, rank)
			_ = w.notify(&w.targets[rank], postNotice) // only a message can fail
			continue
		}
		// With the receive posted now, Complete never waits for Wait.
		x.requests = append(x.requests, w.context.Irecv(datatype.Raw(nil), rank, completeNotice.tag()),
			w.context.Isend(datatype.Raw(nil), rank, postNotice.tag(), false))
	}
}

// isOver reports whether all origins have completed.
func (w *Window) isOver(x exposure) bool {
	if !w.oneHost {
		return w.engine.Complete(listOf(x.requests), true)
	}
	return w.engine.PollFor(func() bool {
		for _, rank := range x.origins {
			if g := w.next(&w.targets[rank], completeNotice); !g.reached() {
				return false
			}
		}
		return true
	})
}

// endExposure waits for that.
func (w *Window) endExposure(x exposure) (err error) {
	if !w.oneHost {
		_, err = w.engine.WaitAll(listOf(x.requests), nil)
	}
	for i := 0; err == nil && i < len(x.origins); i++ {
		err = w.awaitNotice(&w.targets[x.origins[i]], completeNotice)
	}
	return err
}
