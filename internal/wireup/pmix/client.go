package pmix

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/wireup"
)

// Calls take turns, so one tag serves them all. Those up to 100 are the server's own.
const (
	tagCall  = 101
	tagAbort = 102
)

// connection is the client's side of the protocol.
type connection struct {
	self              proc
	size              int
	hosts             []int32
	universe, program int
	parentPort        string
	index             uint32 // the server's number for us
	conn              io.ReadWriteCloser

	mu      sync.Mutex // pairs each request with its reply
	in      *bufio.Reader
	pending encoder         // the [kval]s put since the last fence
	known   map[slot][]byte // a get brings all of a rank's values, and they never change
}

type slot struct {
	rank int
	key  string
}

func (c *connection) Rank() int { return int(c.self.rank) }
func (c *connection) Size() int { return c.size }

func (c *connection) Hosts() []int32 { return c.hosts }

// ask starts a request.
func ask(cmd command) *encoder { return new(encoder).field().u8(uint8(cmd)) }

// exchange sends a request and returns its reply, passing over any events.
func (c *connection) exchange(request *encoder) ([]byte, error) {
	_, err := c.conn.Write(frame(c.index, tagCall, request.b))
	for err == nil {
		var tag uint32
		var body []byte
		if tag, body, err = readMessage(c.in, binary.BigEndian, maxBody); err == nil && tag == tagCall {
			return body, nil
		}
	}
	return nil, fmt.Errorf("lost the launcher: %w", err)
}

// call is an exchange whose reply starts with a status. It returns the rest.
func (c *connection) call(name string, request *encoder) (*decoder, error) {
	body, err := c.exchange(request)
	if err != nil {
		return nil, fmt.Errorf("pmix: %s: %w", name, err)
	}
	d := &decoder{b: body}
	switch s := status(d.field().u32()); {
	case d.err != nil:
		return nil, fmt.Errorf("pmix: %s: %w", name, d.err)
	case s == statusNotFound:
		return nil, fmt.Errorf("pmix: %s: %w", name, wireup.ErrNotFound)
	case s != statusOK:
		return nil, fmt.Errorf("pmix: %s: %w, with status %d", name, wireup.ErrRefused, s)
	}
	return d, nil
}

// wireKey makes a key short, plain and unlike the reserved ones.
func wireKey(key string) string {
	h := fnv.New128a()
	h.Write([]byte(key))
	return fmt.Sprintf("go-%x", h.Sum(nil))
}

func (c *connection) Put(key string, value []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	key = wireKey(key)
	c.pending.kval(key, typeBytes).bytes(value)
	c.known[slot{c.Rank(), key}] = slices.Clone(value)
	return nil
}

func (c *connection) Fence() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Commit even nothing: a server holds every get for a rank that never has.
	commit := ask(cmdCommit)
	if len(c.pending.b) > 0 {
		commit.field().u8(scopeGlobal).field().u8(plainBuffer).bytes(c.pending.b)
	}
	c.pending.b = nil
	if _, err := c.call("commit", commit); err != nil {
		return err
	}
	// Collecting saves each get a trip to another host.
	fence := ask(cmdFence).procs([]proc{{c.self.namespace, rankWildcard}})
	_, err := c.call("fence", fence.list(1).info("pmix.collect", typeBool).u8(1))
	return err
}

func (c *connection) Get(rank int, key string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	want := slot{rank, wireKey(key)}
	// The server's copy may be from before the last fence: libpmix 5 does not
	// renew it for us. A fresh one costs a trip to the rank's host, so it comes second.
	for _, fresh := range []bool{false, true} {
		if _, ok := c.known[want]; ok || rank == c.Rank() || rank < 0 || rank >= c.size {
			break
		}
		if err := c.fetch(rank, fresh); err != nil {
			return nil, fmt.Errorf("key %q of rank %d: %w", key, rank, err)
		}
	}
	value, ok := c.known[want]
	if !ok {
		return nil, fmt.Errorf("key %q of rank %d: %w", key, rank, wireup.ErrNotFound)
	}
	return slices.Clone(value), nil
}

// fetch learns all that a rank has committed. The reply is [bytes]..., each of
// which holds [proc] [kval]...
func (c *connection) fetch(rank int, fresh bool) error {
	request := ask(cmdGet).field().string(c.self.namespace).field().u32(uint32(rank))
	if fresh {
		request.list(1).info("pmix.get.refresh", typeBool).u8(1)
	} else {
		request.list(0)
	}
	d, err := c.call("get", request)
	if err != nil {
		return err
	}
	for d.more() {
		blob := decoder{b: d.sniff().field().bytes()}
		if p := blob.sniff().field().proc(); blob.err == nil && p != (proc{c.self.namespace, uint32(rank)}) {
			continue // the job's own data, which some servers add
		}
		for blob.more() {
			key := blob.field().string()
			if t := blob.typ(); t != typeBytes {
				blob.element(t)
			} else if value := blob.bytes(); blob.err == nil {
				c.known[slot{rank, key}] = value
			}
		}
		if blob.err != nil {
			return fmt.Errorf("pmix: get: %w", blob.err)
		}
	}
	if d.err != nil {
		return fmt.Errorf("pmix: get: %w", d.err)
	}
	return nil
}

// Abort takes no lock and reads no reply, since a Fence may never return.
func (c *connection) Abort(code int, message string) error {
	request := ask(cmdAbort).field().status(status(code)).field().string(message).list(0) // no list means all ranks
	_, err := c.conn.Write(frame(c.index, tagAbort, request.b))
	return err
}

func (c *connection) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.conn.Close()
	_, err := c.call("finalize", ask(cmdFinalize))
	return err
}
