package wireup

import "slices"

// Hub joins the Stores of all jobs of a launch. It is safe for concurrent use.
type Hub struct {
	send func(job string, host int, m Message)

	monitor
	jobs      map[string]Job
	staged    map[address][]Entry       // for a store's next Enter
	meetings  map[meetingKey][]*meeting // oldest first
	contextID uint64                    // the next; counts down, away from those that MPIs pick
	directory directory
}

// address names a Store.
type address struct {
	job  string
	host int
}

// meetingKey names a fence. One that spans jobs belongs to none.
type meetingKey struct{ job, fence string }

// meeting is one round of a fence.
type meeting struct {
	stores  []address
	missing map[address]bool
	entries []Entry
	offers  []Entry
	context bool
}

// NewHub returns a launch's hub. send carries a message to a job's Store on one
// of that job's hosts, and must not block.
func NewHub(send func(job string, host int, m Message)) *Hub {
	return &Hub{
		send:      send,
		jobs:      map[string]Job{},
		staged:    map[address][]Entry{},
		meetings:  map[meetingKey][]*meeting{},
		contextID: firstContextID,
		directory: directory{names: map[string]Entry{}},
	}
}

// Add makes a job known, which must happen before any of its stores exists.
func (h *Hub) Add(job Job) {
	h.lock()
	defer h.unlock()
	h.jobs[job.Name] = job
}

// Receive takes a message from a job's Store on one of that job's hosts.
func (h *Hub) Receive(job string, host int, m Message) {
	h.lock()
	defer h.unlock()
	from := address{job, host}
	if !h.exists(from) {
		return
	}
	if m.Kind != kindAnswer {
		m.Job, m.Host = job, host
	}
	switch m.Kind {
	case kindData:
		h.staged[from] = append(h.staged[from], m.Entries...)
	case kindEnter:
		if m.Fence != nil {
			h.enter(from, m.Fence, m.Entries)
		}
	case kindFetch:
		h.fetch(m)
	case kindDescribe:
		h.describe(m)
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

func (h *Hub) exists(a address) bool { return a.host >= 0 && a.host < len(h.jobs[a.job].Hosts) }

func (h *Hub) post(to address, m Message) { h.later(func() { h.send(to.job, to.host, m) }) }

func (h *Hub) reply(answers ...Message) {
	for _, m := range answers {
		if to := (address{m.Job, m.Host}); h.exists(to) {
			h.post(to, m)
		}
	}
}

// fetch passes a request on to the store of the rank that it is about.
func (h *Hub) fetch(m Message) {
	target := h.jobs[m.About]
	if !target.has(m.Rank) {
		h.reply(answer(m, failNotFound, nil))
		return
	}
	host := int(target.HostOf[m.Rank])
	m.Near = m.About != m.Job && target.Hosts[host] == h.jobs[m.Job].Hosts[m.Host]
	h.post(address{m.About, host}, m)
}

func (h *Hub) enter(from address, f *Fence, offers []Entry) {
	key, parties := meetingKey{fence: f.key()}, f.Parties
	if len(parties) == 0 {
		key.job, parties = from.job, []Party{{from.job, f.Members}}
	}
	queue := h.meetings[key]
	i := slices.IndexFunc(queue, func(m *meeting) bool { return m.missing[from] })
	if i < 0 {
		fresh := h.newMeeting(parties)
		if fresh == nil {
			h.post(from, Message{Kind: kindRelease, Fence: f, Failure: failMembers})
			return
		}
		i, queue = len(queue), append(queue, fresh)
	}
	m := queue[i]
	delete(m.missing, from)
	m.entries = append(m.entries, h.staged[from]...)
	m.offers = append(m.offers, offers...)
	m.context = m.context || f.Context
	delete(h.staged, from)
	if len(m.missing) == 0 {
		queue = slices.Delete(queue, i, i+1)
		h.release(m, f)
	}
	if len(queue) == 0 {
		delete(h.meetings, key)
	} else {
		h.meetings[key] = queue
	}
}

// newMeeting returns nil if some member is no rank of this launch.
func (h *Hub) newMeeting(parties []Party) *meeting {
	m := &meeting{missing: map[address]bool{}}
	for _, p := range parties {
		job, ok := h.jobs[p.Job]
		if !ok {
			return nil
		}
		var hosts []int32
		if len(p.Members) == 0 {
			hosts = job.HostOf
		}
		for _, rank := range p.Members {
			if !job.has(rank) {
				return nil
			}
			hosts = append(hosts, job.HostOf[rank])
		}
		for _, host := range hosts {
			if a := (address{p.Job, int(host)}); !m.missing[a] {
				m.missing[a] = true
				m.stores = append(m.stores, a)
			}
		}
	}
	return m
}

func (h *Hub) release(m *meeting, f *Fence) {
	last := Message{Kind: kindRelease, Fence: f, Entries: m.offers}
	if m.context {
		last.ID = h.contextID
		h.contextID--
	}
	messages := append(batches(m.entries), last)
	for _, to := range m.stores {
		for _, message := range messages {
			h.post(to, message)
		}
	}
}
