package wireup

// Kind says what a Message is for. The conversations are:
//
//	Store                         Hub                      Store
//	Data... Enter       ------->       <-------  Data... Enter
//	                    <------- Data... Release ------->
//	Fetch, Describe     ------->      the same   ------->
//	                    <-------      Answer     <-------  Answer
//	Publish, Lookup,    ------->
//	Unpublish           <-------      Answer
//	Cancel              ------->      (answers a held Lookup at once)
type Kind uint8

// The kinds of Message.
const (
	kindData    Kind = iota + 1 // Entries for the sender's next Enter or Release
	kindEnter                   // all of a host's members are in Fence; Entries is their offers
	kindRelease                 // all members are in Fence; ID is the context id, and Entries all offers
	kindFetch                   // Job on Host asks for what Rank of job About committed
	kindAnswer                  // to request ID of Job on Host
	kindPublish
	kindLookup
	kindUnpublish
	kindCancel
	kindDescribe // what is job About? The Hub answers if that job is not on the same host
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
	Failure failure `cbor:",omitempty"`
	Fence   *Fence  `cbor:",omitempty"`
	Entries []Entry `cbor:",omitempty"`

	Described *Description `cbor:",omitempty"`
}

// failure is the error that a Message carries.
type failure uint8

const (
	succeeded failure = iota
	failNotFound
	failExists
	failLimit
	failMembers
)

func (m Message) err() error {
	switch m.Failure {
	case succeeded:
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
	Job        string `cbor:",omitempty"` // of a published or offered entry only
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

// answer returns the reply to a request that has passed the Hub.
func answer(request Message, why failure, entries []Entry) Message {
	return Message{Kind: kindAnswer, Job: request.Job, Host: request.Host, ID: request.ID, Failure: why,
		Entries: entries}
}
