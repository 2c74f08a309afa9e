package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func listen(t *testing.T, c *wireuptest.Cluster, host int) *Server {
	t.Helper()
	s, err := Listen(c.Stores[host])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

type client struct {
	net.Conn
	t *testing.T
}

func dial(t *testing.T, s *Server) client {
	t.Helper()
	conn, err := net.Dial("tcp4", s.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return client{conn, t}
}

func (c client) expectStatus(want status) {
	c.t.Helper()
	var got status
	if err := binary.Read(c, binary.BigEndian, &got); err != nil || got != want {
		c.t.Fatalf("got status %d, %v; want %d", got, err, want)
	}
}

// hello leaves it to the next read to notice a failed write, as does send.
func (c client) hello(p proc, encoding string, want status) client {
	c.t.Helper()
	body := helloBody(p, encoding)
	_ = binary.Write(c, binary.NativeEndian, [4]uint32{^uint32(0), ^uint32(0), uint32(len(body))})
	_, _ = c.Write(body)
	c.expectStatus(want)
	if want == statusOK {
		c.expectStatus(status(p.rank)) // the index
	}
	return c
}

func (c client) send(e *encoder) client {
	_, _ = c.Write(frame(0, 101, e.b))
	return c
}

func (c client) expect(part *encoder) {
	c.t.Helper()
	if _, body, err := readMessage(c, binary.BigEndian, maxBody); err != nil || !bytes.Contains(body, part.b) {
		c.t.Fatalf("got %.200q, %v; want it to hold %.200q", body, err, part.b)
	}
}

func TestTwoHosts(t *testing.T) {
	c := wireuptest.New(t.TempDir(), 0, 1)
	a := dial(t, listen(t, c, 0)).hello(rankOf(0), "v3", statusOK)
	b := dial(t, listen(t, c, 1)).hello(rankOf(1), "v3", statusOK)
	b.send(ask(cmdJobData)).expect(new(encoder).kval("pmix.lpeers", typeString).string("1"))

	address := new(encoder).kval("address", typeBytes).bytes(bytes.Repeat([]byte{7}, 1<<20))
	a.send(get(1).list(0))
	b.send(commit(address)).expect(success())
	a.expect(address)

	fence := ask(cmdFence).procs([]proc{rankOf(rankWildcard)}).list(0)
	a.send(fence)
	b.send(fence).expect(success())
	a.expect(success())
}

// A name that is published for its first reader must not go to one that has left.
func TestALookupEndsWithItsClient(t *testing.T) {
	lookup := func() *encoder { return ask(cmdLookup).field().u32(0).field().size(1).field().string("k") }
	for name, leave := range map[string]func(*Server, client){
		"it dies": func(_ *Server, c client) {
			_ = c.Conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, c) // until the server has hung up
		},
		"it finalizes":      func(_ *Server, c client) { c.send(ask(cmdFinalize)).expect(new(encoder)) },
		"its job has ended": func(s *Server, _ client) { s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			c := wireuptest.New(t.TempDir(), 0, 1)
			s := listen(t, c, 0)
			gone := dial(t, s).hello(rankOf(0), "v3", statusOK)
			gone.send(lookup().list(1).info("pmix.wait", typeBool).u8(1))
			gone.send(ask(cmdRegister).list(0).list(0)).expect(success()) // so the lookup has been read
			leave(s, gone)

			entry := wireup.Entry{Scope: wireup.FirstRead, Key: []byte("k"), Value: new(encoder).typ(typeString).string("v").b}
			c.Of(1).Publish(1, []wireup.Entry{entry}, func(error) {})
			dial(t, listen(t, c, 1)).hello(rankOf(1), "v3", statusOK).send(lookup().list(0)).expect(&encoder{b: entry.Value})
		})
	}
}

func TestTheFirstRankGetsTheJobItsDirectories(t *testing.T) {
	c := wireuptest.New(filepath.Join(t.TempDir(), "1"), 0)
	s, local := listen(t, c, 0), c.Stores[0].Local()
	if _, err := os.Stat(local.Dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("before any rank: %v", err)
	}
	dial(t, s).hello(rankOf(0), "v3", statusOK)
	if _, err := os.Stat(jobDir(local)); err != nil {
		t.Error(err)
	}

	removed := wireuptest.New(filepath.Join(t.TempDir(), "removed", "1"), 0)
	dial(t, listen(t, removed, 0)).hello(rankOf(0), "v3", statusUnsupported)
}

func TestOnlyARankBreaksTheJob(t *testing.T) {
	c := wireuptest.New(t.TempDir(), 0, 1)
	s := listen(t, c, 0)
	dial(t, s) // stays silent, and must not hold up Close
	garbage := dial(t, s)
	_, _ = garbage.Write([]byte("GET / HTTP/1.1\r\n\r\n"))
	_, _ = io.ReadAll(garbage)
	dial(t, s).hello(proc{"other@1", 0}, "v3", statusNotFound)
	dial(t, s).hello(rankOf(1), "v3", statusNotFound)

	dial(t, s).hello(rankOf(0), "v3", statusOK).send(ask(cmdFinalize)).expect(success())
	dial(t, s).hello(rankOf(0), "v4", statusUnsupported)
	dial(t, s).hello(rankOf(0), "v3", statusOK)
	dial(t, s).hello(rankOf(0), "v3", statusUnsupported)
	if want := []string{"joined 0", "finalized 0", "broke 0", "joined 0", "broke 0"}; !slices.Equal(c.Events(), want) {
		t.Errorf("got events %q, want %q", c.Events(), want)
	}
}

func TestAnotherUserIsRefused(t *testing.T) {
	const stranger = 65534
	c := wireuptest.New(t.TempDir(), 0)
	s := listen(t, c, 0)
	// A socket belongs to the file-system uid of its thread, which ends with the test.
	runtime.LockOSThread()
	_ = unix.Setfsuid(stranger)
	uid, _ := unix.SetfsuidRetUid(-1)
	if uid == s.uid {
		t.Skip("only root can act as another user")
	}
	conn := dial(t, s)
	_ = unix.Setfsuid(s.uid)
	conn.expectStatus(statusBadCredential)
	if events := c.Events(); len(events) > 0 {
		t.Errorf("got events %q", events)
	}
}

func TestBothWaysFindTheOwner(t *testing.T) {
	conn := dial(t, listen(t, wireuptest.New(t.TempDir(), 0), 0))
	src, dst := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	for name, owner := range map[string]func(src, dst netip.AddrPort) (int, error){"diag": ownerByDiag, "proc": ownerByProc} {
		t.Run(name, func(t *testing.T) {
			uid, err := owner(src, dst)
			if err != nil && name == "diag" {
				t.Skipf("no sock_diag here: %v", err)
			}
			if err != nil || uid != os.Geteuid() {
				t.Errorf("got %d, %v", uid, err)
			}
			if uid, err := owner(dst, netip.AddrPortFrom(dst.Addr(), 1)); err == nil {
				t.Errorf("a connection that does not exist belongs to %d", uid)
			}
		})
	}
}
