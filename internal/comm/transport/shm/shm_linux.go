package shm

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Transport is one rank's end of the shared-memory transport.
type Transport struct {
	config   Config
	receiver transport.Receiver
	address  Address
	dir      directory
	inbound  []inbound // by slot
	peers    map[int]*peer

	bell    *os.File
	stopped chan struct{} // closed when the bell's listener has returned
	fds     []int
	mapped  [][]byte
}

type inbound struct {
	ring
	from *peer
}

// peer is another rank, opened far enough to wake it.
type peer struct {
	rank    int
	address Address
	dir     directory
	bell    int
}

// Open creates a rank's segment and bell.
func Open(c Config, r transport.Receiver) (*Transport, error) {
	t := &Transport{config: c, receiver: r, peers: map[int]*peer{}}
	if err := t.create(); err != nil {
		t.release()
		return nil, err
	}
	if c.SingleCopy {
		// Under Yama this admits the parent's descendants, which the host's other
		// ranks are. If it is not enough, the engine falls back to packets.
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0)
	}
	t.stopped = make(chan struct{})
	go t.listen()
	return t, nil
}

func (t *Transport) create() error {
	fd, err := unix.MemfdCreate("muster", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("%w: memfd_create: %w", transport.ErrResource, err)
	}
	t.fds = append(t.fds, fd)
	mem, err := t.mapRange(fd, 0, directorySize(t.config.Size))
	if err != nil {
		return err
	}
	t.dir = newDirectory(mem, t.config.Size)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return fmt.Errorf("%w: fstat: %w", transport.ErrResource, err)
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return fmt.Errorf("%w: pipe: %w", transport.ErrResource, err)
	}
	t.bell = os.NewFile(uintptr(pipe[0]), "bell")
	t.fds = append(t.fds, pipe[1])
	t.address = Address{PID: int32(os.Getpid()), Segment: int32(fd), Bell: int32(pipe[1]), Inode: st.Ino}
	return nil
}

func (t *Transport) listen() {
	defer close(t.stopped)
	rings := make([]byte, 64)
	for {
		if _, err := t.bell.Read(rings); err != nil {
			return
		}
		t.receiver.Wake()
	}
}

// Address returns what peers need to reach this rank.
func (t *Transport) Address() Address { return t.address }

func (t *Transport) peer(rank int) (*peer, error) {
	if p := t.peers[rank]; p != nil {
		return p, nil
	}
	a, err := t.config.Lookup(rank)
	if err != nil {
		return nil, err
	}
	fd, err := openSegment(a)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	mem, err := t.mapRange(fd, 0, directorySize(t.config.Size))
	if err != nil {
		return nil, err
	}
	bell, err := openIn(a.PID, a.Bell)
	if err != nil {
		return nil, err
	}
	t.fds = append(t.fds, bell)
	t.peers[rank] = &peer{rank: rank, address: a, dir: newDirectory(mem, t.config.Size), bell: bell}
	return t.peers[rank], nil
}

var chime = []byte{0}

// wake rings the peer's bell, if it asked for that.
func (p *peer) wake() {
	if p.dir.armed.Load() != 0 && p.dir.armed.Swap(0) != 0 {
		// This fails only if the pipe is full, and then the peer will wake anyway.
		_, _ = unix.Write(p.bell, chime)
	}
}

func (t *Transport) mapRing(fd, slot int) (ring, error) {
	offset, g := locate(slot, t.config.Size)
	mem, err := t.mapRange(fd, offset, g.size())
	if err != nil {
		return ring{}, err
	}
	return newRing(mem, g), nil
}

// Connect adds a ring for this rank to a peer's segment.
func (t *Transport) Connect(rank int) (transport.Link, error) {
	p, err := t.peer(rank)
	if err != nil {
		return nil, err
	}
	fd, err := openSegment(p.address)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	slot := int(p.dir.claimed.Add(1) - 1)
	r, err := t.mapRing(fd, slot)
	if err != nil {
		return nil, err
	}
	p.dir.writers[slot].Store(uint32(t.config.Rank + 1))
	p.wake() // it accepts slots in order, so a later one's packets may have been waiting for this
	l := &link{ring: r, to: p}
	if t.config.SingleCopy {
		return copier{l}, nil
	}
	return l, nil
}

// Poll delivers one packet from each ring, and more while receives wait for them. The
// rest stay where they are, since a receive may yet be posted that saves them a copy.
func (t *Transport) Poll() (bool, error) {
	found := false
	// No rank writes to itself, so writers has a slot to spare.
	if writer := t.dir.writers[len(t.inbound)].Load(); writer != 0 {
		if err := t.accept(int(writer - 1)); err != nil {
			return false, fmt.Errorf("accepting rank %d: %w", writer-1, err)
		}
		found = true
	}
	for i := range t.inbound {
		in := &t.inbound[i]
		for more := true; more && in.ready(); found = true {
			var wake bool
			if more, wake = in.take(in.from.rank, t.receiver); wake {
				in.from.wake()
			}
		}
	}
	return found, nil
}

func (t *Transport) accept(rank int) error {
	p, err := t.peer(rank)
	if err != nil {
		return err
	}
	r, err := t.mapRing(int(t.address.Segment), len(t.inbound))
	if err != nil {
		return err
	}
	t.inbound = append(t.inbound, inbound{r, p})
	return nil
}

// Arm asks the next peer that has news to ring the bell.
func (t *Transport) Arm() { t.dir.armed.Store(1) }

// Close releases everything. No link may be used after it.
func (t *Transport) Close() {
	t.bell.Close()
	<-t.stopped
	t.release()
}

func (t *Transport) release() {
	for _, mem := range t.mapped {
		_ = unix.Munmap(mem) // fails only for what is not mapped
	}
	for _, fd := range t.fds {
		unix.Close(fd)
	}
}

type link struct {
	ring
	to *peer
}

func (l *link) MaxPayload() int { return l.maxPayload() }

func (l *link) Send(h *transport.Header, payload []byte) bool {
	if !l.put(h, payload) {
		return false
	}
	l.to.wake()
	return true
}
