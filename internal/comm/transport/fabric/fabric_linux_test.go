package fabric

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
	"github.com/muster-mpi/muster/internal/comm/transport/transporttest"
)

// opener uses tcp;ofi_rxm on loopback, or else MUSTER_FABRIC's provider on MUSTER_NIC.
func opener(t *testing.T, changes ...func(*Transport)) transporttest.Opener {
	if !ofi.Linked {
		t.Skip("needs -tags fabric")
	}
	return func(name transport.Name, e transport.Engine) (transport.Transport, error) {
		end, err := Open(Config{
			Name: name, Peers: 16, Library: os.Getenv("MUSTER_LIBFABRIC"), Getenv: os.Getenv,
			Providers: []string{cmp.Or(os.Getenv("MUSTER_FABRIC"), "tcp;ofi_rxm")}, PinLimit: 64 << 20, Patience: time.Minute,
			Order: func(domain string) int { return slices.Index([]string{cmp.Or(os.Getenv("MUSTER_NIC"), "lo")}, domain) },
		}, e)
		if _, missing := errors.AsType[*ofi.LoadError](err); missing && os.Getenv("CI") == "" {
			t.Skip(err)
		} else if err != nil {
			return nil, err
		}
		for _, change := range changes {
			change(end)
		}
		return end, nil
	}
}

func TestPromises(t *testing.T) { transporttest.Run(t, opener(t)) }

// Providers differ in what they need, so one is made to seem like others.
func TestPromisesOfOtherProviders(t *testing.T) {
	for name, change := range map[string]func(*Transport){
		"pinning, in short pieces": func(t *Transport) { t.needsLocal, t.registry.pins, t.maxTransfer = true, true, 100_000 },
		"with no room to pin":      func(t *Transport) { t.needsLocal, t.registry.pins, t.registry.pinned[0] = true, true, t.registry.limit },
		"with no descriptor": func(t *Transport) {
			t.bell.close()
			t.endpoint.WaitFD = -1
			t.bell, _ = newBell(-1, t.engine.Wake)
		},
	} {
		t.Run(name, func(t *testing.T) {
			transporttest.Exchange(t, transporttest.Open(t, opener(t, change), 3))
			transporttest.RemoteAccess(t, transporttest.Open(t, opener(t, change), 2))
		})
	}
}

func impatient(t *Transport) { t.config.Patience = 3 * time.Second }

func never() bool { return false }

func wantLoss(t *testing.T, err error, of *transporttest.End, why error) {
	t.Helper()
	if lost, ok := errors.AsType[*transport.PeerError](err); !ok || lost.Peer != of.Name || !errors.Is(err, why) {
		t.Errorf("got %v, want the loss of %v: %v", err, of.Name, why)
	}
}

func TestStrangersAreDropped(t *testing.T) {
	t.Parallel()
	ends := transporttest.Open(t, opener(t, impatient), 3)
	rank, friend, stranger := ends[0], ends[1], ends[2]
	stop := rank.Serve()
	address := rank.Address()
	address[0]++
	forged, err := stranger.Connect(rank.Name, address)
	if err != nil {
		t.Fatal(err)
	}
	wantLoss(t, stranger.Until(never), rank, transport.ErrUnreached)

	// It now has a connection, and sends a packet, a scrap, and what no slot holds.
	l, long := forged.(*link), make([]byte, 3*slotSize)
	l.open, l.lost = true, false
	region, err := l.t.endpoint.Register(long, ofi.Source)
	if err != nil {
		t.Fatal(err)
	}
	defer l.t.endpoint.Deregister(region) //nolint:errcheck // Close would report it
	for _, message := range [][]byte{long[:1], long[:headSize], long[:slotSize+1]} {
		if sent, err := l.t.endpoint.Send(message, region, l.peer, l.t.slots.next().context); !sent {
			t.Fatal("the stranger could not send:", err)
		}
		l.t.slots.take(l, nil, nil)
	}
	if !l.Send(new(transport.Header), []byte("forged")) {
		t.Fatal("the stranger could not send")
	}
	_ = stranger.Until(func() bool { return !l.t.slots.sending() }) // what becomes of it does not matter
	if name := rank.Transport.(*Transport).endpoint.Name; strings.HasPrefix(l.t.Provider, "tcp") {
		port := netip.AddrPortFrom(netip.AddrFrom4([4]byte(name[4:])), uint16(name[2])<<8|uint16(name[3]))
		c, err := net.Dial("tcp", port.String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = c.Write([]byte("GET / HTTP/1.0\r\n\r\n" + strings.Repeat("x", 1000))) // it may be hung up on
		c.Close()
	}

	if !friend.Reach(rank).(transport.Link).Send(new(transport.Header), []byte("real")) {
		t.Fatal("the friend could not send")
	}
	defer friend.Serve()()
	stop()
	if err := rank.Until(func() bool { return len(rank.Packets) > 0 }); err != nil || len(rank.Packets) > 1 || rank.Packets[0].From != friend.Name {
		t.Errorf("got %+v, and %v", rank.Packets, err)
	}
}

func TestPacketsAreOrderedOrMissed(t *testing.T) {
	t.Parallel()
	ends := transporttest.Open(t, opener(t, impatient), 2)
	stop := ends[1].Serve()
	l := ends[0].Reach(ends[1]).(*link)
	for _, sequence := range []uint32{2, 0, 3, 1} {
		l.sent = sequence
		l.Send(&transport.Header{Ref: sequence}, nil)
	}
	l.sent = 5 // as if an injected packet had been lost, which only the probe shows
	stop()
	defer ends[0].Serve()()
	wantLoss(t, ends[1].Until(never), ends[0], errGap)
	var got []uint32
	for _, p := range ends[1].Packets {
		got = append(got, p.Header.Ref)
	}
	if !slices.Equal(got, []uint32{0, 1, 2, 3}) {
		t.Errorf("got the packets %v", got)
	}
}

func TestReleasedMemoryIsOutOfReach(t *testing.T) {
	ends := transporttest.Open(t, opener(t), 2)
	key, exposure := ends[1].Transport.(*Transport).Expose([]byte("private"), transport.ForWindow)
	exposure.Release()
	defer ends[1].Serve()()
	var done transporttest.Tally
	got := make([]byte, 7)
	ends[0].Reach(ends[1]).Read(got, key, &done)
	if _, lost := errors.AsType[*transport.PeerError](ends[0].Until(func() bool { return done > 0 })); !lost || got[0] != 0 {
		t.Errorf("%q was read", got)
	}
}
