package pmix

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup"
)

// scripted is rank 0 of a server that has already said all that it will.
func scripted(said ...[]byte) *connection {
	c := newConnection(struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(bytes.NewReader(slices.Concat(said...))), io.Discard}, rankOf(0))
	c.size = 2
	return c
}

func answer(e *encoder) []byte { return frame(0, tagCall, e.b) }

// welcome admits a client to a job of two, whose data starts with an unknown type.
func welcome() []byte {
	data := new(encoder).field().string("test@1").kval("novel", 99).u8(7).kval("pmix.job.size", typeUint32).u32(2)
	return append(new(encoder).status(statusOK).u32(5).b, answer(data)...)
}

// getReplies are ways to say that rank 1 put "abc" under "k".
func getReplies() map[string][]byte {
	blob := new(encoder).field().proc(rankOf(1)).kval("pmix.hname", typeString).string("n1")
	blob.kval(wireKey("k"), typeBytes).bytes([]byte("abc"))
	job := new(encoder).field().proc(rankOf(rankWildcard)).kval("novel", 99)
	plain := answer(success().field().bytes(blob.b))
	compact := "\x02\x0etest@1\x00\x01" + "\x02\x48" + wireKey("k") + "\x00\x1b\x03abc" // as libpmix 5.0.8 sends it
	return map[string][]byte{
		"plain":          plain,
		"after an event": append(frame(0, 0, ask(cmdNotify).b), plain...),
		"after job data": answer(success().field().bytes(job.b).field().bytes(blob.b)),
		"stale at first": append(answer(success().field().bytes(new(encoder).field().proc(rankOf(1)).b)), plain...),
		"compact":        answer(success().u8(2).u8(uint8(len(compact))).raw([]byte(compact))),
	}
}

func TestClientReadsEachServersReply(t *testing.T) {
	for name, reply := range getReplies() {
		c := scripted(welcome(), reply)
		if err := c.greet(); err != nil || c.Size() != 2 || c.index != 5 {
			t.Fatalf("size %d, index %d, %v", c.Size(), c.index, err)
		}
		if got, err := c.Get(1, "k"); string(got) != "abc" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestClientReportsFailures(t *testing.T) {
	if _, err := scripted(answer(failure(statusNotFound))).Get(1, "k"); !errors.Is(err, wireup.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	for want, err := range map[string]error{
		"did not admit":     scripted(new(encoder).status(statusBadCredential).b).greet(),
		"no job size":       scripted(make([]byte, 8), answer(success())).greet(),
		"status -24":        scripted(answer(success()), answer(failure(statusTimeout))).Fence(),
		"lost the launcher": scripted().Close(),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzClient(f *testing.F) {
	for _, reply := range getReplies() {
		f.Add(welcome(), reply[headerSize:])
	}
	f.Fuzz(func(t *testing.T, greeting, body []byte) {
		if c := scripted(greeting); c.greet() == nil && c.Size() <= c.Rank() {
			t.Errorf("rank %d of %d", c.Rank(), c.Size())
		}
		_, _ = scripted(frame(0, tagCall, body)).Get(1, "k")
		_, _ = scripted(frame(0, tagCall, body)).Lookup("k")
	})
}
