package comm

// Counts is what an engine tells tools.
type Counts struct {
	Sent, Received     uint64 // packets of any kind, since the start
	Unexpected, Posted uint64 // the lengths of the two matching queues
	Peers              uint64 // the processes to which it has sent
}

// Counts walks the queues, so that the path of a message need not count.
func (e *Engine) Counts() Counts {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := Counts{Sent: e.sent, Received: e.received}
	for entry := e.unexpected.First(); entry != nil; entry = entry.Next() {
		c.Unexpected++
	}
	for _, o := range e.ops {
		if o.state == posted {
			c.Posted++
		}
	}
	for _, p := range e.endpoints {
		if p == nil {
			continue
		}
		c.Sent, c.Received = c.Sent+p.sent, c.Received+p.received
		if p.link != nil {
			c.Peers++
		}
	}
	return c
}
