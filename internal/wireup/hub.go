package wireup

import "slices"

// Hub joins the Stores of a job. It is safe for concurrent use.
type Hub struct {
	job  Job
	send func(host int, m Message)

	monitor
	staged    map[int][]Entry       // by host, for its next Enter
	meetings  map[string][]*meeting // by fence, oldest first
	contextID uint64                // the next; counts down, away from those that MPIs pick
	directory directory
}

// meeting is one round of a fence.
type meeting struct {
	hosts   []int
	missing map[int]bool
	entries []Entry
	context bool
}

// NewHub returns a job's hub. send carries a message to a host's Store, and must not block.
func NewHub(job Job, send func(host int, m Message)) *Hub {
	return &Hub{
		job: job, send: send,
		staged:    map[int][]Entry{},
		meetings:  map[string][]*meeting{},
		contextID: firstContextID,
		directory: directory{names: map[string]Entry{}},
	}
}

// Receive takes a message from a host's Store.
func (h *Hub) Receive(host int, m Message) {
	h.lock()
	defer h.unlock()
	if m.Kind != kindAnswer {
		m.Host = host
	}
	switch m.Kind {
	case kindData:
		h.staged[host] = append(h.staged[host], m.Entries...)
	case kindEnter:
		if m.Fence != nil {
			h.enter(host, m.Fence)
		}
	case kindFetch:
		if h.isRank(m.Rank) {
			h.post(int(h.job.HostOf[m.Rank]), m)
		}
	case kindAnswer:
		h.reply(m)
	case kindPublish:
		h.reply(h.directory.publish(m)...)
	case kindLookup:
		h.reply(h.directory.lookup(m)...)
	case kindUnpublish:
		h.reply(h.directory.unpublish(m)...)
	case kindCancel:
		h.reply(h.directory.cancel(m)...)
	}
}

func (h *Hub) isRank(rank int) bool { return rank >= 0 && rank < h.job.Size() }

func (h *Hub) post(host int, m Message) { h.later(func() { h.send(host, m) }) }

func (h *Hub) reply(answers ...Message) {
	for _, m := range answers {
		if m.Host >= 0 && m.Host < len(h.job.Hosts) {
			h.post(m.Host, m)
		}
	}
}

func (h *Hub) enter(host int, f *Fence) {
	key := f.key()
	queue := h.meetings[key]
	i := slices.IndexFunc(queue, func(m *meeting) bool { return m.missing[host] })
	if i < 0 {
		i = len(queue)
		queue = append(queue, h.newMeeting(f))
	}
	m := queue[i]
	delete(m.missing, host)
	m.entries = append(m.entries, h.staged[host]...)
	m.context = m.context || f.Context
	delete(h.staged, host)
	if len(m.missing) == 0 {
		queue = slices.Delete(queue, i, i+1)
		h.release(m, f)
	}
	if h.meetings[key] = queue; len(queue) == 0 {
		delete(h.meetings, key)
	}
}

func (h *Hub) newMeeting(f *Fence) *meeting {
	m := &meeting{missing: map[int]bool{}}
	invite := func(host int32) {
		if !m.missing[int(host)] {
			m.missing[int(host)] = true
			m.hosts = append(m.hosts, int(host))
		}
	}
	if len(f.Members) == 0 {
		for _, host := range h.job.HostOf {
			invite(host)
		}
	}
	for _, rank := range f.Members {
		if h.isRank(rank) {
			invite(h.job.HostOf[rank])
		}
	}
	return m
}

func (h *Hub) release(m *meeting, f *Fence) {
	last := Message{Kind: kindRelease, Fence: f}
	if m.context {
		last.ID = h.contextID
		h.contextID--
	}
	messages := append(batches(m.entries), last)
	for _, host := range m.hosts {
		for _, message := range messages {
			h.post(host, message)
		}
	}
}
