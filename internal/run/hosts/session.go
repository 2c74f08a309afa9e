package hosts

import (
	"maps"
	"net"
	"slices"

	"github.com/muster-mpi/muster/internal/run/link"
)

// Session is one run's use of some hosts of a set. It names them by their place in its own list.
// Its methods are for one goroutine, which must keep reading Events: other sessions wait behind it.
type Session struct {
	set     *Set
	run     int
	hosts   []*host
	numbers map[*host]int
	events  chan Event
	closed  chan struct{}
	touched map[int]bool // the hosts whose agents may know of the run
}

// Event is a report from a host or, if Loss is set, its loss.
type Event struct {
	Host   int
	Report link.Report
	Loss   *Loss
}

// Open starts a session on some hosts of a connected set. It hears of those that are lost already, too.
func (s *Set) Open(hosts []int) *Session {
	n := &Session{set: s, numbers: map[*host]int{}, closed: make(chan struct{}), touched: map[int]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	var lost []Event
	for number, i := range hosts {
		h := s.hosts[i]
		n.hosts, n.numbers[h] = append(n.hosts, h), number
		if h.loss != nil {
			lost = append(lost, Event{Host: number, Loss: h.loss})
		}
	}
	n.events = make(chan Event, 64+len(lost))
	for _, e := range lost {
		n.events <- e
	}
	s.opened++
	n.run, s.sessions[s.opened] = s.opened, n
	return n
}

func (s *Set) deliver(h *host, report link.Report) {
	s.mu.Lock()
	n := s.sessions[report.Run]
	s.mu.Unlock()
	if n != nil {
		n.post(h, Event{Report: report})
	}
}

func (s *Set) lose(h *host, loss *Loss) {
	s.mu.Lock()
	h.loss = loss
	sessions := slices.Collect(maps.Values(s.sessions))
	s.mu.Unlock()
	for _, n := range sessions {
		go n.post(h, Event{Loss: loss}) // all of the host's reports have gone before
	}
}

func (n *Session) post(h *host, e Event) {
	var ours bool
	if e.Host, ours = n.numbers[h]; ours {
		select {
		case n.events <- e:
		case <-n.closed:
		}
	}
}

// Events delivers what the hosts say of the run, in each host's order.
func (n *Session) Events() <-chan Event { return n.events }

// Networks says how each host is connected, if the set has several.
func (n *Session) Networks() (networks []link.Network) {
	for _, h := range n.hosts {
		networks = append(networks, h.network)
	}
	return networks
}

// Send gives a host an order about the run. It never blocks.
func (n *Session) Send(host int, o link.Order) {
	o.Run, n.touched[host] = n.run, o.Finish == nil
	n.hosts[host].link.Send(o)
}

// Stream opens a stream of the run. If that fails, the loss of the host is on its way.
func (n *Session) Stream(host int, kind link.Stream) (net.Conn, error) {
	return n.hosts[host].link.Open(kind, n.run)
}

// SendImage sends an executable in the background, unless any session has sent it before.
func (n *Session) SendImage(host int, image link.Image, bytes []byte) {
	h := n.hosts[host]
	n.set.mu.Lock()
	defer n.set.mu.Unlock()
	if h.images[image] {
		return
	}
	h.images[image] = true
	go func() {
		if stream, err := h.link.Open(link.File, 0); err == nil {
			defer stream.Close()
			if link.WriteMessage(stream, image) == nil {
				_, _ = stream.Write(bytes) // the agent checks what arrives
			}
		}
	}()
}

// Close ends the session, and has the agents drop whatever they still hold for it.
func (n *Session) Close() {
	for host, touched := range n.touched {
		if touched {
			n.Send(host, link.Order{Finish: &link.Finish{}})
		}
	}
	close(n.closed)
	n.set.mu.Lock()
	defer n.set.mu.Unlock()
	delete(n.set.sessions, n.run)
}
