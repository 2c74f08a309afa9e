package link

import (
	"io"
	"sync"
)

// Batch is how much is worth moving in one go.
const Batch = 256 << 10

// batcher writes in the background, and gathers what it is given while it does. It is safe for concurrent use.
type batcher struct {
	to io.Writer

	mu             sync.Mutex
	pending, spare []byte
	writing        bool
	err            error // the first
	room           sync.Cond
}

func newBatcher(to io.Writer) *batcher {
	b := &batcher{to: to}
	b.room.L = &b.mu
	return b
}

// add has a function append to the next batch, and waits only while that is full already.
func (b *batcher) add(appendTo func([]byte) []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.pending) >= Batch {
		b.room.Wait()
	}
	if b.err != nil {
		return b.err
	}
	if b.pending = appendTo(b.pending); !b.writing {
		b.writing = true
		go b.write()
	}
	return nil
}

func (b *batcher) write() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.pending) > 0 && b.err == nil {
		b.pending, b.spare = b.spare[:0], b.pending
		b.room.Broadcast()
		b.mu.Unlock()
		_, err := b.to.Write(b.spare)
		b.mu.Lock()
		b.err = err
	}
	b.pending, b.writing = b.pending[:0], false
	b.room.Broadcast()
}

// flush waits until all is written, or a write has failed.
func (b *batcher) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.writing {
		b.room.Wait()
	}
}
