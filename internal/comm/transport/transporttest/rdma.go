package transporttest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Tally counts the transfers that are complete.
type Tally int

// Transferred implements transport.Completion.
func (n *Tally) Transferred(transport.Peer) { *n++ }

// Reach returns an open link to an end that is being served.
func (e *End) Reach(to *End) transport.RDMA {
	l := e.Link(to).(transport.RDMA)
	check(e.t, e.Until(l.Open))
	return l
}

// RemoteAccess reads and writes pieces of many lengths, more at a time than a transport has room for.
func RemoteAccess(t *testing.T, ends []*End) {
	origin, ok := ends[0].Transport.(transport.Fabric)
	if !ok {
		t.Skip("it is no fabric")
	}
	lengths := slices.Concat([]int{3 << 20, 16<<10 - 1, 16 << 10, 16<<10 + 1}, slices.Repeat([]int{1, 8, 100, 20_000}, 100))
	theirs := noise(6 << 20)
	key, exposure := ends[1].Transport.(transport.Fabric).Expose(theirs[1:], transport.ForWindow)
	if exposure == nil {
		t.Fatal("the memory was not exposed")
	}
	want, ours, total := slices.Clone(theirs), make([]byte, len(theirs)), 0
	stop := ends[1].Serve()
	l := ends[0].Reach(ends[1])
	each := func(start func(at, n int, done *Tally)) {
		var done Tally
		total = 0
		for _, n := range lengths {
			start(total, n, &done)
			total += n
		}
		if origin.Transfers() != len(lengths) {
			t.Errorf("%d transfers are counted, of %d", origin.Transfers(), len(lengths))
		}
		check(t, ends[0].Until(func() bool { return int(done) == len(lengths) }))
	}
	each(func(at, n int, done *Tally) { l.Read(ours[at:][:n], key.At(at), done) })
	if !bytes.Equal(ours[:total], want[1:][:total]) {
		t.Error("a read went wrong")
	}
	slices.Reverse(ours[:total])
	copy(want[1:], ours[:total])
	each(func(at, n int, done *Tally) {
		if l.Write(key.At(at), ours[at:][:n], done) {
			clear(ours[at:][:n])
		}
	})
	stop()
	if exposure.Release(); !bytes.Equal(theirs, want) || origin.Transfers() != 0 {
		t.Errorf("a write went wrong, or %d transfers are left", origin.Transfers())
	}
}
