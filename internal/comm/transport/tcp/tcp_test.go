package tcp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// end is a rank on loopback.
type end struct {
	*Transport
	inbox
	published Address
	close     func()
}

func newEnds(t *testing.T) []*end {
	ends := make([]*end, 2)
	for rank := range ends {
		e := &end{inbox: inbox{woken: make(chan struct{}, 1)}}
		var err error
		e.Transport, err = Open(Config{Rank: rank, Size: len(ends), Lookup: func(rank int) (Address, error) {
			return ends[rank].published, nil
		}}, &e.inbox)
		check(t, err)
		e.published, e.close, ends[rank] = e.Address(), sync.OnceFunc(e.Close), e
		t.Cleanup(e.close)
	}
	return ends
}

// until polls as the engine does, sleeping whenever nothing happens.
func (e *end) until(done func() bool) error {
	for !done() {
		e.Arm()
		found, err := e.Poll()
		if err != nil {
			return err
		}
		if !found {
			<-e.woken
		}
	}
	return nil
}

func never() bool { return false }

// exchange has both ends dial at once, and send more than their sockets hold.
func exchange(t *testing.T, ends []*end) {
	sizes := []int{0, joinLimit, joinLimit + 1, maxPayload, 1, maxPayload, maxLoose}
	data := bytes.Repeat([]byte("seventeen letters"), maxPayload/17+1)
	var both sync.WaitGroup
	for rank, e := range ends {
		l, err := e.Connect(1 - rank)
		check(t, err)
		both.Go(func() {
			sent := 0
			err := e.until(func() bool {
				for sent < len(sizes) && l.Send(&transport.Header{Kind: 1}, data[:sizes[sent]]) {
					sent++
				}
				return sent == len(sizes) && len(e.packets) == len(sizes)
			})
			if err != nil || len(e.open) != 1 {
				t.Errorf("rank %d has %d connections, and error %v", rank, len(e.open), err)
			}
			for i, p := range e.packets {
				if p.from != 1-rank || p.payload != string(data[:sizes[i]]) {
					t.Errorf("packet %d arrived wrong at rank %d", i, rank)
				}
			}
		})
	}
	both.Wait()
}

// decoy listens on loopback. It says reply to each caller, and then nothing.
func decoy(t *testing.T, reply []byte) (netip.AddrPort, net.Listener) {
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
	return netip.MustParseAddrPort(l.Addr().String()), l
}

func TestPastDecoys(t *testing.T) {
	ends, otherJob := newEnds(t), newEnds(t)
	silent, _ := decoy(t, nil)
	chatty, _ := decoy(t, make([]byte, 200))
	for rank, e := range ends {
		own := e.published.endpoints[0]
		e.published.endpoints = []netip.AddrPort{silent, chatty, otherJob[rank].published.endpoints[0], own, own}
	}
	exchange(t, ends)
	exchange(t, otherJob)
}

func TestStrangersGetNothing(t *testing.T) {
	ends := newEnds(t)
	call := func() net.Conn {
		c, err := net.Dial("tcp", ends[0].published.endpoints[0].String())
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
	}{strings.NewReader(""), &wrongKey}, new([secretSize]byte), 1, 0)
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

func wantLost(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !errors.Is(err, transport.ErrPeerLost) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a lost peer and %q", err, part)
		}
	}
}

func TestUnreachable(t *testing.T) {
	ends := newEnds(t)
	chatty, _ := decoy(t, make([]byte, 200))
	closed, l := decoy(t, nil)
	l.Close()
	ends[1].published.host, ends[1].published.endpoints = "far", []netip.AddrPort{closed, chatty}
	_, err := ends[0].Connect(1)
	check(t, err)
	wantLost(t, ends[0].until(never), "rank 1 on far", closed.String(), "refused", chatty.String()+" (something else")
}

func TestBrokenConnection(t *testing.T) {
	ends := newEnds(t)
	ends[1].published.host = "far"
	exchange(t, ends)
	ends[1].close()
	wantLost(t, ends[0].until(never), "rank 1 on far (127.0.0.1:")
}
