package shm

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A segment has few long rings, which go to the first peers and later to the busiest. The reader moves one peer at a time:
//
//	reader                                      writer
//	offered and open, then asked          ->    changes over before its next packet
//	                                      <-    at and taken, and no longer open
//	reads the old ring up to at, empties it, and changes over too

// move is where the two agree. It is in the head of a peer's short ring.
type move struct {
	offered, taken atomic.Int32  // a long ring, or short
	at             atomic.Uint32 // the writer's last position in the ring that it has left
	open           atomic.Bool   // the reader has made an offer, and the writer has not answered
}

// short stands for a peer's own ring, among the numbers of the long ones.
const short = -1

const (
	pollsPerReview = 16        // for each peer, so that a poll's share of the work is constant
	packetLoad     = 256       // what a packet counts for, beside its bytes
	loadPerPeer    = 256 << 10 // on average, when all loads are halved
)

// sharing is the reader's side.
type sharing struct {
	long   [LongRings]ring // empty views, once their slots have been accepted
	holder [LongRings]*inbound
	moving *inbound
	polls  int
}

// tend is the part of a Poll for a rank that hears from more peers than it has long rings.
func (t *Transport) tend() {
	for word := directSlots / 32; 32*word < len(t.inbound); word++ {
		t.listPending(word)
	}
	if t.moving != nil {
		t.finishMove()
	} else if t.polls++; t.polls >= pollsPerReview*len(t.inbound) {
		t.polls = 0
		t.review()
	}
}

// weigh adds to a peer's load what has been taken from its ring since the last time, by Go or by C.
func (in *inbound) weigh() {
	in.load += packetLoad*uint64(in.cellPos-in.cellsWeighed) + uint64(in.bytePos-in.bytesWeighed)
	in.cellsWeighed, in.bytesWeighed = in.cellPos, in.bytePos
}

// review offers a free long ring to the busiest peer without one, or frees that of one which is far less busy.
func (t *Transport) review() {
	var total uint64
	var busiest, idlest *inbound
	for _, in := range t.inbound {
		in.weigh()
		if total += in.load; in.long == short && (busiest == nil || in.load > busiest.load) {
			busiest = in
		} else if in.long != short && (idlest == nil || in.load < idlest.load) {
			idlest = in
		}
	}
	switch free := slices.Index(t.holder[:], nil); {
	case busiest.load < loadPerPeer/2:
	case free >= 0:
		t.offer(busiest, free)
	case 2*idlest.load < busiest.load:
		t.offer(idlest, short)
	}
	for ; total > loadPerPeer*uint64(len(t.inbound)); total /= 2 {
		for _, in := range t.inbound {
			in.load /= 2
		}
	}
}

func (t *Transport) offer(in *inbound, long int) {
	t.moving = in
	t.list(in)
	m := &in.own.shared.move
	m.offered.Store(int32(long))
	m.open.Store(true)
	in.from.dir.asked.Store(1)
	in.from.wake()
}

func (t *Transport) finishMove() {
	in := t.moving
	m := &in.own.shared.move
	if m.open.Load() {
		return
	}
	taken := int(m.taken.Load())
	if taken == in.long { // it could not map the ring
		t.moving, in.load = nil, 0
		return
	} else if in.cellPos != m.at.Load() {
		return
	}
	in.weigh()
	in.empty()
	if taken == short {
		in.ring, t.holder[in.long] = in.own, nil
	} else {
		in.ring, t.holder[taken] = t.long[taken], in
	}
	t.moving, in.long, in.cellsWeighed, in.bytesWeighed = nil, taken, 0, 0
}

// answer is the writer's side. It takes the rings that its readers have offered.
func (t *Transport) answer() {
	for _, l := range t.links {
		m := &l.own.shared.move
		if !m.open.Load() {
			continue
		}
		m.at.Store(l.cellPos)
		if offered := int(m.offered.Load()); l.changeOver(offered) == nil { // if not, the ring that it has will do
			m.taken.Store(int32(offered))
		}
		m.open.Store(false)
		l.to.wake()
	}
}

// changeOver has a link write to an empty ring from now on.
func (l *Link) changeOver(long int) error {
	next, mapped := l.own, []byte(nil)
	if long != short {
		fd, err := openFile(l.segment)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		if mapped, err = mapRange(fd, longOffset(long), longRing.size()); err != nil {
			return err
		}
		populate(mapped)
		next = newRing(mapped, longRing)
	}
	l.unmap()
	l.ring, l.mapped = next, mapped
	return nil
}

func (l *Link) unmap() {
	if l.mapped != nil {
		_ = unix.Munmap(l.mapped) // it is a whole mapping, so this cannot fail
	}
}
