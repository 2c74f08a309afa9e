package comm

import "github.com/muster-mpi/muster/internal/wireup/tally"

// CountTraffic has the program's messages counted from now on, in all contexts and those to come.
func (e *Engine) CountTraffic(books *tally.Books) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.contexts {
		c.traffic = books
	}
}

// noteSend is called with the lock held.
func (c *Context) noteSend(to, tag, bytes int) {
	if c.traffic != nil {
		c.countSend(to, tag, bytes)
	}
}

func (c *Context) countSend(to, tag, bytes int) {
	if c.private || c.plane == partitioned && tag >= 0 { // with which two such requests find each other
		return
	}
	v := &c.traffic.Peer(int(c.peers[to])).Sent
	v.Messages, v.Bytes = v.Messages+1, v.Bytes+uint64(bytes)
}
