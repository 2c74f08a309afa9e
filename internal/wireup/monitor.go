package wireup

import "sync"

// monitor is a mutex whose holder can put calls off until it is released. They
// run in order, one at a time, and may take the monitor again.
type monitor struct {
	mu       sync.Mutex
	calls    []func()
	draining bool
}

func (m *monitor) lock()          { m.mu.Lock() }
func (m *monitor) later(f func()) { m.calls = append(m.calls, f) }

func (m *monitor) unlock() {
	defer m.mu.Unlock()
	if m.draining {
		return
	}
	m.draining = true
	for len(m.calls) > 0 {
		calls := m.calls
		m.calls = nil
		m.mu.Unlock()
		for _, f := range calls {
			f()
		}
		m.mu.Lock()
	}
	m.draining = false
}
