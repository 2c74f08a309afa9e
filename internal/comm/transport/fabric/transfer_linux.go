package fabric

import (
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
)

// transfer is a read or a write. It takes several operations if it is longer than the provider or a slot allows.
type transfer struct {
	link   *link
	write  bool
	local  []byte
	remote transport.Key
	done   transport.Completion

	direct  bool    // it does not go through slots
	region  *region // of local, if the provider needs one
	started int     // bytes
	parts   int     // that have started, and are not complete
	next    *transfer
}

// Expose implements transport.Fabric.
func (t *Transport) Expose(b []byte, use transport.Use) (transport.Key, transport.Exposure) {
	access := ofi.RemoteRead
	if use == transport.ForWindow {
		access |= ofi.RemoteWrite
	}
	r := t.registry.acquire(b, access)
	if r == nil {
		return transport.Key{}, nil
	}
	return transport.Key{Addr: r.Start, Secret: r.Key}.At(int(startOf(b) - r.start)), r
}

// Transfers implements transport.Fabric.
func (t *Transport) Transfers() int { return t.transfers }

// Open implements transport.RDMA.
func (l *link) Open() bool { return l.open && !l.lost }

// Read implements transport.RDMA.
func (l *link) Read(dst []byte, from transport.Key, done transport.Completion) {
	l.start(transfer{local: dst, remote: from, done: done}, ofi.Destination)
}

// Write implements transport.RDMA.
func (l *link) Write(to transport.Key, src []byte, done transport.Completion) (copied bool) {
	x := l.start(transfer{write: true, local: src, remote: to, done: done}, ofi.Source)
	return !x.direct && x.started == len(src)
}

func (l *link) start(wanted transfer, access ofi.Access) *transfer {
	t, x := l.t, l.t.spare
	if x == nil {
		x = new(transfer)
	}
	t.spare, t.transfers = x.next, t.transfers+1
	*x = wanted
	if x.link, x.direct = l, len(x.local) > slotSize; x.direct && t.needsLocal {
		x.region = t.registry.acquire(x.local, access)
		x.direct = x.region != nil
	}
	if l.first == nil {
		l.first = x
	} else {
		l.last.next = x
	}
	l.last = x
	if t.bell.stir(); !l.waits {
		l.startTransfers()
	}
	if l.first != nil {
		l.wait()
	}
	return x
}

// startTransfers starts as many parts as there is room for, and reports whether there was any.
func (l *link) startTransfers() (moved bool) {
	slots := &l.t.slots
	for x := l.first; x != nil && !l.lost; x = l.first {
		s := slots.next()
		if s == nil || l.transferSlots == transfersPerLink || slots.transfers == transfersInAll || !x.startPart(s) {
			break
		}
		if moved = true; x.started == len(x.local) {
			l.first, x.next = x.next, nil
		}
	}
	return moved
}

func (x *transfer) startPart(s *slot) bool {
	l, t := x.link, x.link.t
	rest := x.local[x.started:]
	part, region, operation := rest[:min(len(rest), t.maxTransfer)], ofi.Region{}, (*ofi.Endpoint).Read
	var copyTo []byte
	if x.region != nil {
		region = x.region.Region
	} else if !x.direct {
		if part, region = s.bytes[:min(len(rest), slotSize)], t.slots.region; x.write {
			copy(part, rest)
		} else {
			copyTo = rest[:len(part)]
		}
	}
	if x.write {
		operation = (*ofi.Endpoint).Write
	}
	remote := x.remote.At(x.started)
	started, err := operation(t.endpoint, part, region, l.peer, remote.Addr, remote.Secret, s.context)
	if t.fail(l, err); started {
		t.slots.take(l, x, copyTo)
		x.started, x.parts = x.started+len(part), x.parts+1
	}
	return started
}

// settle ends a transfer, if all its parts are complete.
func (t *Transport) settle(x *transfer) {
	if x.parts > 0 || x.started < len(x.local) || x.link.lost {
		return
	}
	if x.region != nil {
		x.region.Release()
	}
	done, peer := x.done, x.link.to
	*x = transfer{next: t.spare}
	t.spare, t.transfers = x, t.transfers-1
	done.Transferred(peer)
}
