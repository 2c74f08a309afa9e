package tcp

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// endMark stands in the place of a frame's length, in a header that ends a stream in good order.
const endMark = math.MaxUint32

var errEndMark = errors.New("the stream has ended")

// ErrHungUp is in the PeerError for a connection that has ended in good order, with no packet lost.
var ErrHungUp = errors.New("hung up")

// Connected reports whether there is a socket to a peer, and whether either end is hanging up.
func (t *Transport) Connected(peer transport.Name) (connected, ending bool) {
	l := t.links[peer]
	if l == nil {
		return false, false
	}
	return l.remote != "", l.ending
}

// HangUp starts to close the connection to a peer, if there is one. Poll reports when that is done.
func (t *Transport) HangUp(peer transport.Name) {
	if l := t.links[peer]; l != nil && l.remote != "" && !l.lost {
		l.hangUp()
	}
}

func (l *link) hangUp() {
	if !l.ending {
		// The peer may dial again as soon as it has read the mark.
		l.t.connector.reopen(l.peer, func(round byte) byte { return round + 1 })
		l.ending = true
	}
	l.finish()
}

// finish takes a hang-up as far as it can go now.
func (l *link) finish() {
	if !l.ending || l.sent > 0 || !l.writable {
		return
	}
	if l.marked < headerSize {
		var mark [headerSize]byte
		binary.LittleEndian.PutUint32(mark[:], endMark)
		n, err := write(l.fd, mark[l.marked:], nil)
		if err != nil && !notNow(err) {
			l.lose(err)
			return
		}
		if l.marked += n; l.marked < headerSize {
			l.setWritable(false)
			return
		}
	}
	if l.heard {
		l.lose(ErrHungUp)
	}
}

// vacant reports whether l only holds a place in Transport.open.
func (l *link) vacant() bool { return l.t == nil }

// Reset frees what is left of a connection that Poll has reported as lost, and lets the link make another.
func (t *Transport) Reset(peer transport.Name) {
	l := t.link(peer)
	switch {
	case l.remote != "" && !l.lost: // the peer's call got through after ours had failed
		return
	case l.remote == "":
		t.connector.reopen(peer, func(round byte) byte { return round })
	case l.marked < headerSize || !l.heard: // the two ends may now count differently
		t.connector.reopen(peer, func(byte) byte { return 0 })
	}
	if l.remote != "" {
		t.open[l.number] = &link{stream: stream{lost: true}}
		for len(t.open) > 0 && t.open[len(t.open)-1].vacant() { // with none left, a poll makes no system call
			t.open = t.open[:len(t.open)-1]
		}
	}
	l.stream = stream{}
	if next := l.next; next != nil {
		l.next = nil
		t.connector.post(*next)
	}
}
