package wireup

import "sync"

// Kind says what a Message is for. The conversations are:
//
//	Store                         Hub                      Store
//	Data... Enter       ------->       <-------  Data... Enter
//	                    <------- Data... Release ------->
//	Fetch               ------->      Fetch      ------->
//	                    <-------      Answer     <-------  Answer
//	Publish, Lookup,    ------->
//	Unpublish, Describe <-------      Answer
//	Cancel              ------->      (answers a held Lookup at once)
type Kind uint8

// The kinds of Message.
const (
	kindData    Kind = iota + 1 // Entries for the sender's next Enter or Release
	kindEnter                   // all of a host's members are in Fence
	kindRelease                 // all members are in Fence; ID is the context id
	kindFetch                   // Job on Host asks for what Rank of job About committed
	kindAnswer                  // to request ID of Job on Host
	kindPublish
	kindLookup
	kindUnpublish
	kindCancel
	kindDescribe // what is job About?
)

// Message passes between a Store and the Hub. Its carrier need not look inside,
// but must keep the order. Nobody may change one that was sent. What ranks chose
// is held as bytes, since an encoding may insist that strings are UTF-8.
type Message struct {
	Kind    Kind
	ID      uint64  `cbor:",omitempty"`
	Job     string  `cbor:",omitempty"`
	Host    int     `cbor:",omitempty"`
	About   string  `cbor:",omitempty"`
	Rank    int     `cbor:",omitempty"`
	Wait    bool    `cbor:",omitempty"` // hold the request until it can succeed
	Near    bool    `cbor:",omitempty"` // a Fetch comes from another job on the same host
	Failure uint8   `cbor:",omitempty"` // see Message.err
	Fence   *Fence  `cbor:",omitempty"`
	Entries []Entry `cbor:",omitempty"`

	Described *Job `cbor:",omitempty"`
}

const (
	failNotFound = iota + 1
	failExists
	failLimit
	failMembers
)

func (m Message) err() error {
	switch m.Failure {
	case 0:
		return nil
	case failExists:
		return ErrExists
	case failLimit:
		return ErrLimit
	case failMembers:
		return ErrMembers
	}
	return ErrNotFound
}

// Scope says whom an Entry is for.
type Scope uint8

// The scopes.
const (
	SameHost   Scope = iota + 1 // committed for the ranks of the same host
	OtherHosts                  // committed for the others
	Shared                      // put in the job's one table, as PMI does
	FirstRead                   // published until somebody looks it up
)

// Entry is a value that a rank offers to others. It is relayed byte for byte.
type Entry struct {
	Job        string `cbor:",omitempty"` // of a published entry only
	Rank       int
	Scope      Scope
	Key, Value []byte
}

func (e Entry) cost() int { return len(e.Key) + len(e.Value) + entryOverhead }

// batches cuts entries into Data messages of a bounded size.
func batches(entries []Entry) []Message {
	var out []Message
	for len(entries) > 0 {
		n, size := 1, entries[0].cost()
		for n < len(entries) && size+entries[n].cost() <= maxBatchBytes {
			size += entries[n].cost()
			n++
		}
		out = append(out, Message{Kind: kindData, Entries: entries[:n]})
		entries = entries[n:]
	}
	return out
}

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
