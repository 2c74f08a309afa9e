package tcp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/transporttest"
	"github.com/muster-mpi/muster/internal/errclass"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(name transport.Name, e transport.Engine) (transport.Transport, error) {
	return Open(Config{Name: name, Callers: 2}, e)
}

func TestTransport(t *testing.T) { transporttest.Run(t, open) }

// published returns the address that an end gives its peers, for a test to change.
func published(e *transporttest.End) *address { return &e.Transport.(*Transport).connector.address }

func never() bool { return false }

func exchange(t *testing.T, ends []*transporttest.End) {
	transporttest.Exchange(t, ends)
	for i, e := range ends {
		if n := len(e.Transport.(*Transport).open); n != len(ends)-1 {
			t.Errorf("end %d has %d connections", i, n)
		}
	}
}

// decoy listens on loopback. It says reply to each caller, and then nothing.
func decoy(t *testing.T, reply []byte) (endpoint, net.Listener) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			defer c.Close()
			_, _ = c.Write(reply)
		}
	}()
	return endpoint{AddrPort: netip.MustParseAddrPort(l.Addr().String())}, l
}

func TestPastDecoys(t *testing.T) {
	ends, otherJob := transporttest.Open(t, open, 2), transporttest.Open(t, open, 2)
	silent, _ := decoy(t, nil)
	chatty, _ := decoy(t, make([]byte, 200))
	for rank, e := range ends {
		own := published(e).endpoints[0]
		published(e).endpoints = []endpoint{silent, chatty, published(otherJob[rank]).endpoints[0], own, own}
	}
	exchange(t, ends)
	exchange(t, otherJob)
}

func TestStrangersGetNothing(t *testing.T) {
	ends := transporttest.Open(t, open, 2)
	call := func() net.Conn {
		c, err := net.Dial("tcp", published(ends[0]).endpoints[0].String())
		check(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	for range 2 * spareGreetings {
		call()
	}
	var wrongKey bytes.Buffer
	_ = introduce(struct {
		io.Reader
		io.Writer
	}{strings.NewReader(""), &wrongKey}, new([secretSize]byte), ends[1].Name, ends[0].Name)
	for _, words := range [][]byte{bytes.Repeat([]byte{0xff}, 500), wrongKey.Bytes()} {
		c := call()
		_, err := c.Write(words)
		check(t, err)
		if got, _ := io.ReadAll(c); len(got) > 0 {
			t.Errorf("a stranger got %q", got)
		}
	}
	exchange(t, ends)
}

func wantLost(t *testing.T, err error, peer *transporttest.End, parts ...string) {
	t.Helper()
	lost, ok := errors.AsType[*transport.PeerError](err)
	for _, part := range parts {
		if !ok || lost.Peer != peer.Name || errclass.Of(err) != errclass.ProcAborted || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a lost peer and %q", err, part)
		}
	}
}

func TestUnreachable(t *testing.T) {
	ends := transporttest.Open(t, open, 2)
	chatty, _ := decoy(t, make([]byte, 200))
	silent, _ := decoy(t, nil)
	closed, l := decoy(t, nil)
	l.Close()
	silent.witness = closed.Port()
	published(ends[1]).endpoints = []endpoint{closed, chatty, silent}
	ends[0].Link(ends[1])
	wantLost(t, ends[0].Until(never), ends[1],
		closed.String(), "refused", chatty.String()+" (something else answers", silent.String()+" (something else listens")
}

// A stopped process says nothing on either port, though its kernel takes calls on both.
func TestAStoppedPeerIsWaitedFor(t *testing.T) {
	ends := transporttest.Open(t, open, 2)
	stopped, _ := decoy(t, nil)
	witness, _ := decoy(t, nil)
	stopped.witness = witness.Port()
	published(ends[1]).endpoints = []endpoint{stopped}
	ends[0].Link(ends[1])
	time.Sleep(2 * dialTime / dialTries)
	if _, err := ends[0].Poll(); err != nil {
		t.Error(err)
	}
}

func TestALostPeerLeavesTheOthers(t *testing.T) {
	ends := transporttest.Open(t, open, 3)
	exchange(t, ends)
	ends[2].Leave()
	for _, e := range ends[:2] {
		wantLost(t, e.Until(never), ends[2], "the connection to 127.0.0.1:")
		e.Packets = nil
	}
	transporttest.Exchange(t, ends[:2])
}

func TestABurstArrivesWithoutItsSender(t *testing.T) {
	ends := transporttest.Open(t, open, 2)
	exchange(t, ends)
	ends[1].Packets = nil
	l := ends[0].Link(ends[1]).(*link)
	const n = 50 * burstLength
	for i := range n {
		if !l.Send(&transport.Header{Ref: uint32(i)}, []byte{1}) {
			t.Fatal("a packet was refused")
		}
	}
	check(t, ends[1].Until(func() bool { return len(ends[1].Packets) == n }))
	_, err := ends[0].Poll()
	check(t, err)
	if on, err := unix.GetsockoptInt(l.fd, unix.IPPROTO_TCP, unix.TCP_NODELAY); on == 0 {
		t.Errorf("after a poll the next packet could be held back (%v)", err)
	}
}

func FuzzAddress(f *testing.F) {
	f.Add(address{endpoints: []endpoint{{netip.MustParseAddrPort("10.0.0.1:7"), 8}}}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if a, err := decodeAddress(b); err == nil && !bytes.Equal(a.encode(), b) {
			t.Errorf("%x was read as %+v", b, a)
		}
	})
}

func FuzzHandshake(f *testing.F) {
	own, secret := transport.Name{Job: 1}, new([secretSize]byte)
	f.Add(append(appendName(appendName([]byte(magic), transport.Name{Job: 2}), own), make([]byte, 99)...))
	f.Fuzz(func(t *testing.T, words []byte) {
		stranger := func() io.ReadWriter {
			return struct {
				io.Reader
				io.Writer
			}{bytes.NewReader(words), io.Discard}
		}
		if _, err := challenge(stranger(), secret, own); err == nil || introduce(stranger(), secret, own, transport.Name{}) == nil {
			t.Error("words that knew no nonce were believed")
		}
	})
}
