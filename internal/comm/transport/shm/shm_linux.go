package shm

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// piece is short, so that the receiver unpacks one while the sender packs the next.
const piece = 4 << 10

// Transport is one process's end of the shared-memory transport.
type Transport struct {
	config  Config
	engine  transport.Engine
	address address
	dir     *directory
	inbound []*inbound // by slot
	polled  []*inbound // those that may have a packet although their bit in the directory is not set
	sharing
	links []*Link
	peers map[address]*peer

	bell    *os.File
	stopped chan struct{} // closed when the bell's listener has returned
	fds     []int
	mapped  [][]byte
}

// address is what a peer on the same host needs to reach a process.
type address struct {
	segment transport.Handle
	bell    int64 // a descriptor in that process
}

// peer is another process, opened far enough to wake it.
type peer struct {
	dir  *directory
	bell int
}

// Open creates a process's segment and bell.
func Open(c Config, e transport.Engine) (*Transport, error) {
	t := &Transport{config: c, engine: e, peers: map[address]*peer{}}
	if err := t.create(); err != nil {
		return nil, errors.Join(err, t.release())
	}
	if c.SingleCopy {
		// Under Yama this admits the parent's descendants, which the host's other ranks are.
		// It fails without Yama, and where it is not enough the engine falls back to packets.
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0)
	}
	t.stopped = make(chan struct{})
	go t.listen()
	return t, nil
}

func (t *Transport) create() (err error) {
	if t.address.segment, err = newFile("muster"); err != nil {
		return err
	}
	t.fds = append(t.fds, int(t.address.segment.FD))
	if t.dir, err = t.mapDirectory(int(t.address.segment.FD)); err != nil {
		return err
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return errclass.NoMem.Errorf("pipe: %w", err)
	}
	t.bell = os.NewFile(uintptr(pipe[0]), "bell")
	t.fds, t.address.bell = append(t.fds, pipe[1]), int64(pipe[1])
	return nil
}

func (t *Transport) listen() {
	defer close(t.stopped)
	rings := make([]byte, 64)
	for {
		if _, err := t.bell.Read(rings); err != nil {
			return // it has been closed
		}
		t.engine.Wake()
	}
}

// Address implements transport.Transport. It is only for this host, so it is the struct's own bytes.
func (t *Transport) Address() []byte { return datatype.BytesOf([]address{t.address}) }

func (t *Transport) peer(a address) (*peer, error) {
	if p := t.peers[a]; p != nil {
		return p, nil
	}
	fd, err := openFile(a.segment)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	p := new(peer)
	if p.dir, err = t.mapDirectory(fd); err != nil {
		return nil, err
	}
	if p.bell, err = openIn(a.segment.PID, int32(a.bell)); err != nil {
		return nil, err
	}
	t.fds, t.peers[a] = append(t.fds, p.bell), p
	return p, nil
}

var chime = []byte{0}

// wake rings the peer's bell, if it asked for that.
func (p *peer) wake() {
	if p.dir.armed.Load() != 0 && p.dir.armed.Swap(0) != 0 {
		// This fails only if the pipe is full, and then the peer will wake anyway.
		_, _ = unix.Write(p.bell, chime)
	}
}

func decodeAddress(encoded []byte) address {
	var a [1]address
	copy(datatype.BytesOf(a[:]), encoded)
	return a[0]
}

// Probe reports why the process at an address cannot be reached, and keeps nothing open.
func Probe(encoded []byte) error {
	fd, err := openFile(decodeAddress(encoded).segment)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// Connect adds a ring for this process to a peer's segment.
func (t *Transport) Connect(_ transport.Name, encoded []byte) (transport.Link, error) {
	a := decodeAddress(encoded)
	p, err := t.peer(a)
	if err != nil {
		return nil, err
	}
	fd, err := openFile(a.segment)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	slot := int(p.dir.claimed.Add(1) - 1)
	if slot >= maxSlots {
		return nil, errclass.NoMem.Errorf("%d processes of this host send to it already", maxSlots)
	}
	// The peer accepts slots in order, so later ones wait for this one, even if it fails and gets no writer.
	defer func() {
		p.dir.announce(slot)
		p.wake()
	}()
	l := &Link{to: p, segment: a.segment}
	if l.own, err = t.mapShortRing(fd, p.dir, slot); err != nil {
		return nil, err
	}
	first := slot
	if slot >= LongRings {
		first = short
	}
	if err := l.changeOver(first); err != nil {
		return nil, err
	}
	t.links = append(t.links, l)
	l.own.shared.writer = writer{t.config.Name(), t.address}
	l.own.shared.move.taken.Store(int32(first))
	if t.config.SingleCopy {
		l.copier = &mappingCopier{copier: copier(a.segment.PID), list: &p.dir.lasting}
	}
	return l, nil
}

func (p *peer) end(r *ring) transport.End {
	return transport.End{Ring: unsafe.Pointer(r), Armed: &p.dir.armed, Bell: p.bell}
}

// Arm asks the next peer that has news to ring the bell.
func (t *Transport) Arm() { t.dir.armed.Store(1) }

// Close implements transport.Transport.
func (t *Transport) Close() error {
	t.bell.Close()
	<-t.stopped
	return t.release()
}

func (t *Transport) release() (err error) {
	for _, mem := range t.mapped {
		err = errors.Join(err, os.NewSyscallError("munmap", unix.Munmap(mem)))
	}
	for _, l := range t.links {
		l.unmap()
		if c, ok := l.copier.(*mappingCopier); ok {
			c.unmap()
		}
	}
	for _, fd := range t.fds {
		unix.Close(fd)
	}
	return err
}

// Link is what Connect returns.
type Link struct {
	ring    // the one in use
	to      *peer
	copier  transport.Copier
	segment transport.Handle
	own     ring   // an empty view of its short ring
	mapped  []byte // the long one, if that is in use
}

// End implements transport.Lender.
func (l *Link) End() transport.End { return l.to.end(&l.ring) }

// Copier implements transport.Link.
func (l *Link) Copier() transport.Copier { return l.copier }

// Limits implements transport.Link.
func (l *Link) Limits() transport.Limits {
	return transport.Limits{Eager: transport.MinEager, Offer: transport.MaxOffer, Piece: piece, Payload: maxPayload}
}

// Commit follows Claim, with the length of the payload.
func (l *Link) Commit(n int) {
	l.publish(uint32(n))
	l.to.wake()
}

// Send implements transport.Link.
func (l *Link) Send(h *transport.Header, payload []byte) bool {
	if !l.put(h, payload) {
		return false
	}
	l.to.wake()
	return true
}
