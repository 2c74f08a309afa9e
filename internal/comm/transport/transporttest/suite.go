package transporttest

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/leaktest"
)

// Run holds a transport to the promises of package transport.
func Run(t *testing.T, open Opener) {
	t.Run("all to all", func(t *testing.T) { Exchange(t, Open(t, open, 3)) })
	t.Run("many to one", func(t *testing.T) { manyToOne(t, Open(t, open, 14)) })
	t.Run("a full link", func(t *testing.T) { fullLink(t, Open(t, open, 2)) })
	t.Run("sending within a delivery", func(t *testing.T) { pingPong(t, Open(t, open, 2)) })
	t.Run("direct copies", func(t *testing.T) { directCopies(t, Open(t, open, 2)) })
	t.Run("RDMA", func(t *testing.T) { RemoteAccess(t, Open(t, open, 2)) })
	t.Run("closing frees", func(t *testing.T) {
		before := leaktest.Measure()
		for range 5 {
			t.Run("round", func(t *testing.T) { pingPong(t, Open(t, open, 2)) })
		}
		before.Check(t, 100<<10)
	})
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}

// stream is the packets for one link: every length at which its limits change, and some between.
func stream(t *testing.T, from *End, l transport.Link, data []byte) (packets []Packet) {
	limits := l.Limits()
	if limits.Eager < transport.MinEager || limits.Eager > transport.MaxEager ||
		limits.Piece < 1 || limits.Piece > limits.Eager || limits.Payload < limits.Eager {
		t.Fatalf("the limits %+v contradict each other", limits)
	}
	add := func(kind uint32, n int) {
		i := len(packets)
		packets = append(packets, Packet{from.Name, transport.Header{
			Kind: kind, Ref: uint32(i), Key: match.Key{Context: math.MaxUint32, Source: -1, Tag: int32(i)},
			Element: datatype.Element{ID: 1 << 31, Size: uint32(n)},
		}, data[i:][:n]})
	}
	for n := 1; n <= limits.Eager; n *= 2 {
		add(0, n-1)
		add(KindPlaced, n)
		add(0, min(n+1, limits.Eager))
	}
	for _, n := range []int{limits.Payload, 1, min(limits.Eager+1, limits.Payload), limits.Payload, 0} {
		add(KindPlaced, min(n, len(data)/2))
	}
	return packets
}

// traffic has each end send a stream to those that it reaches, all at once, and checks what arrives.
func traffic(t *testing.T, ends []*End, reaches func(from, to int) bool) {
	type flow struct {
		link   transport.Link
		unsent []Packet
	}
	data, flows, want := noise(10<<20), make([][]flow, len(ends)), make([][]Packet, len(ends))
	for i, from := range ends {
		for j, to := range ends {
			if i != j && reaches(i, j) {
				l := from.Link(to)
				packets := stream(t, from, l, data)
				flows[i], want[j] = append(flows[i], flow{l, packets}), append(want[j], packets...)
			}
		}
	}
	var all sync.WaitGroup
	finished := make([]func(), len(ends))
	for i, e := range ends {
		all.Go(func() {
			defer func() { finished[i] = e.Serve() }()
			err := e.Until(func() bool {
				done := len(e.Packets) >= len(want[i])
				for j := range flows[i] {
					f := &flows[i][j]
					for len(f.unsent) > 0 && f.link.Send(&f.unsent[0].Header, f.unsent[0].Payload) {
						f.unsent = f.unsent[1:]
					}
					done = done && len(f.unsent) == 0
				}
				return done
			})
			bySender := func(a, b Packet) int { return a.From.Compare(b.From) }
			slices.SortStableFunc(e.Packets, bySender)
			slices.SortStableFunc(want[i], bySender)
			if err != nil || !slices.EqualFunc(e.Packets, want[i], func(a, b Packet) bool {
				return a.From == b.From && a.Header == b.Header && bytes.Equal(a.Payload, b.Payload)
			}) {
				t.Errorf("end %d got %d packets of %d, or wrong ones: %v", i, len(e.Packets), len(want[i]), err)
			}
		})
	}
	all.Wait()
	for _, stop := range finished {
		stop()
	}
}

// Exchange has all ends connect to each other at once, and send more than their links hold.
func Exchange(t *testing.T, ends []*End) { traffic(t, ends, func(_, _ int) bool { return true }) }

// manyToOne has a receiver that is given no sender's address.
func manyToOne(t *testing.T, ends []*End) { traffic(t, ends, func(_, to int) bool { return to == 0 }) }

// fullLink checks that a link to a process that takes nothing holds only so much, and wakes its sender when it has
// room.
func fullLink(t *testing.T, ends []*End) {
	const tooMuch = 1 << 30
	l, payload, sent := ends[0].Link(ends[1]), noise(transport.MinEager), 0
	send := func() bool {
		ok := l.Send(&transport.Header{Ref: uint32(sent)}, payload)
		if ok {
			sent++
		}
		return ok
	}
	stop := ends[1].Serve()
	check(t, ends[0].Until(func() bool { return sent > 0 || send() }))
	stop()
	for send() {
		if sent*len(payload) > tooMuch {
			t.Fatal("the link never refuses")
		}
	}
	total := sent + 100
	var receiver sync.WaitGroup
	receiver.Go(func() { check(t, ends[1].Until(func() bool { return len(ends[1].Packets) == total })) })
	check(t, ends[0].Until(func() bool {
		for sent < total {
			if !send() {
				return false
			}
		}
		return true
	}))
	stop = ends[0].Serve()
	receiver.Wait()
	stop()
	for i, p := range ends[1].Packets {
		if p.Header.Ref != uint32(i) || !bytes.Equal(p.Payload, payload) {
			t.Fatalf("packet %d arrived wrong", i)
		}
	}
}

func pingPong(t *testing.T, ends []*End) {
	const rounds = 300
	var both sync.WaitGroup
	for i, e := range ends {
		l, owed := e.Link(ends[1-i]), 1-i
		pay := func() {
			if owed > 0 && l.Send(new(transport.Header), nil) {
				owed--
			}
		}
		e.Echo = func(Packet) {
			if len(e.Packets) < rounds+i {
				owed++
			}
			pay()
		}
		both.Go(func() {
			check(t, e.Until(func() bool {
				pay()
				return owed == 0 && len(e.Packets) == rounds
			}))
		})
	}
	both.Wait()
}

func directCopies(t *testing.T, ends []*End) {
	c := ends[0].Link(ends[1]).Copier()
	if c == nil {
		t.Skip("the link states that it has none")
	}
	theirs, got := noise(3<<20+1), make([]byte, 3<<20+1)
	at := uint64(uintptr(unsafe.Pointer(&theirs[0])))
	if err := c.Read(got, at); err != nil {
		t.Skip("they are denied here:", err)
	}
	read := bytes.Equal(got, theirs)
	slices.Reverse(got)
	if check(t, c.Write(at, got)); !read || !bytes.Equal(got, theirs) {
		t.Error("a copy went wrong")
	}
	if c.Read(got, 8) == nil {
		t.Error("memory that does not exist was read")
	}
	// More pieces than one system call takes, and one that is longer than it takes.
	pieces, want := []transport.Piece{{Addr: uintptr(at) + 1<<20, Length: 2 << 20}}, slices.Clone(theirs[1<<20:3<<20])
	for i := range 3000 {
		pieces = append(pieces, transport.Piece{Addr: uintptr(at) + uintptr(5*i), Length: 2})
		want = append(want, theirs[5*i:][:2]...)
	}
	got = got[:len(want)]
	check(t, c.Gather(got, pieces))
	read = bytes.Equal(got, want)
	slices.Reverse(want)
	check(t, c.Scatter(pieces, want))
	if check(t, c.Gather(got, pieces)); !read || !bytes.Equal(got, want) || !bytes.Equal(theirs[:2], want[2<<20:][:2]) {
		t.Error("a copy of pieces went wrong")
	}
	if c.Gather(got[:4], []transport.Piece{pieces[1], {Addr: 8, Length: 2}}) == nil {
		t.Error("a piece that does not exist was read")
	}
}

// RunMemory holds a kind of shared memory to its promises.
func RunMemory(t *testing.T, m transport.Memory) {
	before := leaktest.Measure()
	for i, size := range []int{1, 100, 4096, 1<<20 + 1, 1, 1<<20 + 1} {
		newRegion := m.NewRegion
		if i >= 4 {
			newRegion = m.NewSparseRegion
		}
		made, err := newRegion(size)
		if err != nil {
			t.Fatal(err)
		}
		opened, err := m.OpenRegion(made.Handle())
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(opened.Bytes(), make([]byte, size)) || uintptr(unsafe.Pointer(&made.Bytes()[0]))%64 != 0 {
			t.Errorf("a region of %d bytes is not zeroed and aligned", size)
		}
		made.Withdraw()
		if _, err := m.OpenRegion(made.Handle()); err == nil || leaktest.Measure().Descriptors > before.Descriptors {
			t.Error("a handle that was withdrawn still works, or holds a descriptor")
		}
		copy(made.Bytes(), noise(size))
		if check(t, made.Close()); !bytes.Equal(opened.Bytes(), noise(size)) {
			t.Errorf("a region of %d bytes is not shared", size)
		}
		check(t, opened.Close())
	}
	before.Check(t, 100<<10)
}

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Error(err)
	}
}
