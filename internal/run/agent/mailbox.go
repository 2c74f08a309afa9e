package agent

import (
	"io"
	"sync"
)

// mailbox hands values from the goroutine that accepts streams to the one that
// needs them, whichever comes first. Each key gets one value. The zero mailbox is ready.
type mailbox[K comparable, V any] struct {
	mu    sync.Mutex
	slots map[K]chan V
}

func (m *mailbox[K, V]) slot(key K) chan V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.slots == nil {
		m.slots = map[K]chan V{}
	}
	if m.slots[key] == nil {
		m.slots[key] = make(chan V, 1)
	}
	return m.slots[key]
}

func (m *mailbox[K, V]) put(key K, value V) { m.slot(key) <- value }

// take waits for a value and removes it, or fails once closed is.
func (m *mailbox[K, V]) take(key K, closed <-chan struct{}) (value V, err error) {
	select {
	case value = <-m.slot(key):
	case <-closed:
		err = io.ErrUnexpectedEOF
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.slots, key)
	return value, err
}
