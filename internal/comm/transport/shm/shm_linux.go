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
	inbound []inbound // by slot
	peers   map[address]*peer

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

type inbound struct {
	ring
	from *peer
	to   transport.Peer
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
	r, err := t.mapRing(fd, slot)
	if err != nil {
		return nil, err
	}
	r.shared.writer = writer{t.config.Name(), t.address}
	p.dir.announce(slot)
	p.wake() // it accepts slots in order, so a later one's packets may have been waiting for this
	l := &link{ring: r, to: p}
	if t.config.SingleCopy {
		l.copier = copier(a.segment.PID)
	}
	return l, nil
}

// Poll delivers one packet from each ring, and more while receives wait for them. The
// rest stay where they are, since a receive may yet be posted that saves them a copy.
func (t *Transport) Poll() (bool, error) {
	found := t.dir.has(uint(len(t.inbound)))
	if found {
		if err := t.accept(); err != nil {
			return false, err
		}
	}
	for i := range t.inbound {
		in := &t.inbound[i]
		for more := true; more && in.ready(); found = true {
			var wake bool
			if more, wake = in.take(in.to); wake {
				in.from.wake()
			}
		}
	}
	return found, nil
}

func (t *Transport) accept() error {
	r, err := t.mapRing(int(t.address.segment.FD), len(t.inbound))
	if err != nil {
		return err
	}
	w := r.shared.writer
	in := inbound{ring: r, to: t.engine.Peer(w.name)}
	if in.from, err = t.peer(w.address); err != nil {
		in.from, err = &peer{dir: new(directory)}, &transport.PeerError{Peer: w.name, Err: err} // which is never armed
	}
	t.inbound = append(t.inbound, in)
	return err
}

// Senders returns how many peers have a ring here. Their Ends move when that grows.
func (t *Transport) Senders() int { return len(t.inbound) }

// Sender returns one of those, and this process's end of its ring.
func (t *Transport) Sender(i int) (transport.Peer, transport.End) {
	in := &t.inbound[i]
	return in.to, in.from.end(&in.ring)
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
	for _, fd := range t.fds {
		unix.Close(fd)
	}
	return err
}

type link struct {
	ring
	to     *peer
	copier transport.Copier
}

func (l *link) End() transport.End       { return l.to.end(&l.ring) }
func (l *link) Copier() transport.Copier { return l.copier }

func (l *link) Limits() transport.Limits {
	return transport.Limits{Eager: transport.MinEager, Piece: piece, Payload: l.maxPayload()}
}

func (l *link) Send(h *transport.Header, payload []byte) bool {
	if !l.put(h, payload) {
		return false
	}
	l.to.wake()
	return true
}
