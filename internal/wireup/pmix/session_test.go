package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func rankOf(rank uint32) proc { return proc{wireuptest.JobName, rank} }

func get(rank uint32) *encoder {
	return ask(cmdGet).field().string(wireuptest.JobName).field().u32(rank)
}

func commit(kvals *encoder) *encoder {
	return ask(cmdCommit).field().u8(scopeGlobal).field().u8(plainBuffer).bytes(kvals.b)
}

func failure(s status) *encoder { return new(encoder).field().status(s) }

func newSession(c *wireuptest.Cluster, rank int, out io.Writer) *session {
	store := c.Of(rank)
	return &session{server: newServer(store), store: store, rank: rank, version: version{5, 0, 8}, out: out}
}

// dialogue is requests of rank 0, whose peer never speaks, and their replies.
func dialogue() [][2]*encoder {
	self := []proc{rankOf(0)}
	lookup := func() *encoder { return ask(cmdLookup).field().u32(0).field().size(1).field().string("k") }
	return [][2]*encoder{
		{ask(cmdRegister).list(0).list(0), success()},
		{ask(15), failure(statusUnsupported)},
		{commit(new(encoder).kval("k", typeArray).typ(typeSize).size(2).typ(typeUint64).u64(1).u64(2)), success()},
		{commit(new(encoder).kval("novel", 99).u32(7)), success()},
		{get(rankWildcard).list(0), failure(statusNotFound)},
		{get(1).list(0).field().string("pmix.unheard"), failure(statusNotFound)},
		{get(1).list(1).info("pmix.immediate", typeBool).u8(1), failure(statusNotFound)},
		{get(1).list(1).info("pmix.timeout", typeInt).typ(typeInt32).u32(5), failure(statusTimeout)},
		{ask(cmdFence).procs(self).list(0), success()},
		{ask(cmdFence).procs([]proc{rankOf(7)}).list(0), failure(statusBadParameter)},
		{ask(cmdFence).procs(self).list(1).info("x", 99), failure(statusUnsupported)},
		{lookup().list(0), failure(statusNotFound)},
		{ask(cmdPublish).field().u32(0).list(1).info("k", typeString).string("v"), success()},
		{lookup().list(0), success().list(1).proc(rankOf(0)).string("k").typ(typeString).string("v")},
		{
			ask(cmdGroupConstruct).field().string("g").procs(self).list(1).info("pmix.grp.actxid", typeNone),
			success().procs(self).field().size(1<<32 - 1),
		},
		{ask(cmdGroupDestruct).field().string("g").list(0), success()},
		{ask(cmdJobControl).list(0).list(1).info("pmix.reg.cleanup", typeString).string("/a,/b"), success().list(0)},
		{ask(cmdJobControl).list(0).list(1).info("pmix.jctrl.kill", typeNone), failure(statusUnsupported)},
		{ask(cmdLog).field().u64(0).list(1).info("pmix.log.stderr", typeString).string("oops").list(0), success()},
		{ask(cmdAbort).field().u32(42).field().string("why").list(0), success()},
		{ask(cmdFinalize), success()},
	}
}

func TestDialogue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which makes a missing reply a failure, not a hang
		c := wireuptest.New("", 0, 1)
		in, out := io.Pipe()
		s := newSession(c, 0, out)
		for i, step := range dialogue() {
			if err := s.handle(uint32(100+i), step[0].b); err != nil {
				t.Fatalf("step %d: %v", i, err)
			}
			tag, got, err := readMessage(in, binary.BigEndian, maxBody)
			if err != nil || int(tag) != 100+i || !bytes.Equal(got, step[1].b) {
				t.Fatalf("step %d: got tag %d, %x, %v; want %x", i, tag, got, err, step[1].b)
			}
		}
		for _, want := range []string{"cleanup /b false", "log 0 oops", "aborted 0 42 why", "finalized 0"} {
			if !slices.Contains(c.Events(), want) {
				t.Errorf("no %q in %q", want, c.Events())
			}
		}
	})
}

func TestMalformedRequests(t *testing.T) {
	deep := ask(cmdFence).list(0).list(1).info("x", typeValue)
	for range maxDepth {
		deep.typ(typeValue)
	}
	for name, e := range map[string]*encoder{
		"empty":       {},
		"long list":   ask(cmdFence).field().size(1 << 60),
		"long string": ask(cmdGet).field().u32(1 << 31),
		"long array":  commit(new(encoder).kval("k", typeArray).typ(typeUint64).size(1 << 61)),
		"deep":        deep.typ(typeNone),
	} {
		if err := newSession(wireuptest.New("", 0), 0, io.Discard).handle(101, e.b); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(ask(cmdJobData).b)
	f.Add(spawnOf("a").b)
	for _, step := range dialogue() {
		f.Add(step[0].b)
	}
	f.Fuzz(func(_ *testing.T, body []byte) {
		_ = newSession(wireuptest.New("", 0, 1), 0, io.Discard).handle(101, body)
	})
}

func helloBody(p proc, encoding string) []byte {
	e := new(encoder).raw([]byte("native\x00")).u32(8).u64(0).u8(0)
	e.raw([]byte(p.namespace)).u8(0).u32(p.rank)
	return e.raw([]byte("4.2.2rc2\x00" + encoding + "\x00\x01hash\x00")).b
}

func TestParseHello(t *testing.T) {
	want := hello{"native", rankOf(3), version{4, 2, 2}, false, "v3", plainBuffer}
	if got, err := parseHello(helloBody(rankOf(3), "v3")); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func FuzzHello(f *testing.F) {
	f.Add(helloBody(rankOf(0), "v3"))
	f.Fuzz(func(_ *testing.T, body []byte) { _, _ = parseHello(body) })
}
