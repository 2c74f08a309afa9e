package pmix

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func spawnOf(command string) *encoder {
	e := ask(cmdSpawn).list(1).info("pmix.host", typeString).string("n0").list(1).string(command)
	e.typ(typeInt32).u32(2).string(command).string("arg").u32(1).string("A=b")
	return e.string("/cwd").typ(typeInt32).u32(3).size(1).info("pmix.wdir", typeString).string("/w")
}

func TestSpawnConnectAndGet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := wireuptest.New("", 0)
		in, out := io.Pipe()
		parent := newSession(c, 0, out)
		parent.version = version{4, 2, 2}
		call := func(request, want *encoder) []byte {
			t.Helper()
			if err := parent.handle(101, request.b); err != nil {
				t.Fatal(err)
			}
			_, got, err := readMessage(in, binary.BigEndian, maxBody)
			if err != nil || !bytes.HasPrefix(got, want.b) {
				t.Fatalf("got %x, %v; want %x", got, err, want.b)
			}
			return got
		}
		call(spawnOf("missing"), failure(statusFailed).field().u32(0))
		call(spawnOf("a"), success().field().string("test@2"))
		if want := `rank 0 spawns 3 of ["a" "arg"] with [A=b] in "/w" on "n0"`; !slices.Contains(c.Events(), want) {
			t.Errorf("no %q in %q", want, c.Events())
		}

		child := newSession(c.Job("test@2"), 0, io.Discard)
		address := new(encoder).kval("tcp", typeString).string("here")
		connect := ask(cmdConnect).procs([]proc{rankOf(0), {"test@2", rankWildcard}}).list(0)
		for _, request := range []*encoder{commit(address), connect} {
			if err := child.handle(101, request.b); err != nil {
				t.Fatal(err)
			}
		}
		seen := view{Description: child.store.Description(), ranks: []int{0}}
		call(connect, success().field().bytes(seen.jobData()))
		getKey := func(key string) *encoder {
			return ask(cmdGet).field().string("test@2").field().u32(0).list(0).field().string(key)
		}
		if got := call(getKey("tcp"), success()); bytes.Count(got, address.b) != 2 {
			t.Errorf("got %x; want the address under its rank and under the wildcard", got)
		}
		call(getKey("other"), failure(statusNotFound))
		call(ask(cmdGet).field().string("test@3").field().u32(0).list(0), failure(statusNotFound))
	})
}
