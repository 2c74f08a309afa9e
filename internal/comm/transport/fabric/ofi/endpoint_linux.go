package ofi

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"unsafe"
)

// Peer is a place in an endpoint's address vector.
type Peer uint64

// Batch is the most completions that one Poll returns.
const Batch = 16

// Endpoint is an endpoint with all that it stands on: a fabric, a domain, an address vector and one completion queue.
// It takes one call at a time. The buffers and contexts that it is given must not move, and the caller must keep
// them until their completion.
type Endpoint struct {
	Name   []byte // its address
	WaitFD int    // see TryWait; -1 if the provider has none

	library *Library
	mrMode  int32
	keyMask uint64
	opened  []*fid
	fabric  *fabricObject
	domain  *domainObject
	av      *avObject
	cq      *cqObject
	ep      *endpointObject

	// C reads and writes these during the frequent calls, which then allocate nothing.
	completions [Batch]Completion
	region      *mrObject
	write       struct {
		rmaMessage
		localPart  iovec
		remotePart rmaIovec
		descriptor uintptr
	}
}

// Open makes an endpoint for so many peers, and operations at a time.
func (o Offer) Open(peers, operations int) (*Endpoint, error) {
	e := &Endpoint{library: o.library, WaitFD: -1, mrMode: o.info.domain.mrMode}
	e.keyMask = ^uint64(0) >> (64 - 8*cmp.Or(o.info.domain.keySize, 4))
	if err := e.open(o.info, peers, operations); err != nil {
		_ = e.Close() // the first error says more
		return nil, err
	}
	return e, nil
}

// adopt checks the call that has made an object, and notes that for Close.
func adopt[T any](e *Endpoint, name string, result uintptr, object **T) error {
	err := e.library.check(name, result)
	if err == nil {
		e.opened = append(e.opened, (*fid)(unsafe.Pointer(*object)))
	}
	return err
}

// word returns the address of C's memory, or of a field of an Endpoint, which is on the heap.
func word[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func (e *Endpoint) open(i *info, peers, operations int) error {
	l := e.library
	if err := adopt(e, "fi_fabric", invoke(l.fabric, word(i.fabric), uintptr(unsafe.Pointer(&e.fabric))), &e.fabric); err != nil {
		return err
	}
	if err := adopt(e, "fi_domain", invoke(e.fabric.table.domain, word(e.fabric), word(i), word(&e.domain)), &e.domain); err != nil {
		return err
	}
	domain, table := word(e.domain), e.domain.table
	result := invoke(table.openAV, domain, uintptr(unsafe.Pointer(&avAttr{count: uintptr(peers)})), word(&e.av))
	if err := adopt(e, "fi_av_open", result, &e.av); err != nil {
		return err
	}
	if err := e.openQueue(operations); err != nil {
		return err
	}
	if err := adopt(e, "fi_endpoint", invoke(table.endpoint, domain, word(i), word(&e.ep)), &e.ep); err != nil {
		return err
	}
	if err := cmp.Or(e.bind(&e.ep.fid, &e.av.fid, 0), e.bind(&e.ep.fid, &e.cq.fid, flagSend|flagRecv)); err != nil {
		return err
	}
	if err := e.enable(&e.ep.fid); err != nil {
		return err
	}
	var name [256]byte
	length := len(name)
	result = invoke(e.ep.cm.getName, word(e.ep), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&length)))
	e.Name = name[:min(length, len(name))]
	return l.check("fi_getname", result)
}

// openQueue asks for a descriptor to sleep on, which not all providers have.
func (e *Endpoint) openQueue(size int) error {
	open := func(wait int32) error {
		attr := &cqAttr{size: uintptr(size), format: cqFormatMsg, wait: wait}
		return adopt(e, "fi_cq_open", invoke(e.domain.table.openCQ, word(e.domain), uintptr(unsafe.Pointer(attr)), word(&e.cq)), &e.cq)
	}
	if e.fabric.table.tryWait == 0 || open(waitFD) != nil {
		return open(waitNone)
	}
	var fd int32
	if int32(invoke(e.cq.ops.control, word(e.cq), controlGetWait, uintptr(unsafe.Pointer(&fd)))) == 0 {
		if result := e.tryWait(); result == 0 || result == -errAgain {
			e.WaitFD = int(fd)
		}
	}
	return nil
}

func (e *Endpoint) bind(object, to *fid, flags uint64) error {
	return e.library.check("fi_bind", call(object.ops.bind, words{word(object), word(to), uintptr(flags)}))
}

func (e *Endpoint) enable(object *fid) error {
	return e.library.check("fi_enable", call(object.ops.control, words{word(object), controlEnable}))
}

func (l *Library) close(object *fid) error {
	return l.check("fi_close", call(object.ops.close, words{word(object)}))
}

// Stop ends all operations, so that their regions can be closed. Only that and Close may follow.
func (e *Endpoint) Stop() error {
	if e.ep == nil || e.mrMode&mrEndpoint != 0 { // regions that are bound to it must go first
		return nil
	}
	ep := &e.ep.fid
	e.ep, e.opened = nil, slices.DeleteFunc(e.opened, func(f *fid) bool { return f == ep })
	return e.library.close(ep)
}

// Close frees the endpoint, whose regions must have been closed.
func (e *Endpoint) Close() (err error) {
	for _, object := range slices.Backward(e.opened) {
		err = errors.Join(err, e.library.close(object))
	}
	e.opened = nil
	return err
}

// Insert makes another endpoint known by its Name.
func (e *Endpoint) Insert(name []byte) (peer Peer, err error) {
	var padded [256]byte // the provider takes the length from the format
	copy(padded[:], name)
	result := invoke(e.av.table.insert, word(e.av), uintptr(unsafe.Pointer(&padded)), 1, uintptr(unsafe.Pointer(&peer)))
	if int32(result) == 0 {
		return 0, errors.New("fi_av_insert: the address is not one of this provider's")
	}
	return peer, e.library.check("fi_av_insert", result)
}

// Each of these calls reports false if the provider has no room now, or is still connecting.

// Inject sends a message of at most InjectSize bytes, which may be reused at once. There is no completion.
func (e *Endpoint) Inject(b []byte, to Peer) (bool, error) {
	return e.library.started("fi_inject", call(e.ep.msg.inject, words{word(e.ep), addressOf(b), uintptr(len(b)), uintptr(to)}))
}

// Send starts to send a message that lies in a region.
func (e *Endpoint) Send(b []byte, in Region, to Peer, context uintptr) (bool, error) {
	return e.library.started("fi_send",
		call(e.ep.msg.send, words{word(e.ep), addressOf(b), uintptr(len(b)), in.descriptor, uintptr(to), context}))
}

// Receive posts a buffer for a message from anyone.
func (e *Endpoint) Receive(b []byte, in Region, context uintptr) (bool, error) {
	from := anyAddress
	return e.library.started("fi_recv",
		call(e.ep.msg.recv, words{word(e.ep), addressOf(b), uintptr(len(b)), in.descriptor, uintptr(from), context}))
}

// Read starts to fill b from a peer's region.
func (e *Endpoint) Read(b []byte, in Region, from Peer, address, key uint64, context uintptr) (bool, error) {
	return e.library.started("fi_read", call(e.ep.rma.read,
		words{word(e.ep), addressOf(b), uintptr(len(b)), in.descriptor, uintptr(from), uintptr(address), uintptr(key), context}))
}

// Write starts to store b in a peer's region. It completes when the bytes are there, and not when they have left.
func (e *Endpoint) Write(b []byte, in Region, to Peer, address, key uint64, context uintptr) (bool, error) {
	w := &e.write
	w.localPart, w.remotePart, w.descriptor = iovec{addressOf(b), len(b)}, rmaIovec{address, len(b), key}, in.descriptor
	w.rmaMessage = rmaMessage{
		local: word(&w.localPart), descriptors: word(&w.descriptor), localCount: 1,
		peer: to, remote: word(&w.remotePart), remoteCount: 1, context: context,
	}
	return e.library.started("fi_writemsg",
		call(e.ep.rma.writeMsg, words{word(e.ep), word(&w.rmaMessage), uintptr(flagCompletion | deliveryComplete)}))
}

// Failure is an operation that has failed.
type Failure struct {
	Context uintptr // 0 if it is of no operation in particular
	Err     error
}

// Poll drives the provider, and returns either some completions, which last until the next call, or a failure.
func (e *Endpoint) Poll() ([]Completion, *Failure) {
	switch n := int32(call(e.cq.table.read, words{word(e.cq), word(&e.completions), Batch})); {
	case n >= 0:
		return e.completions[:n], nil
	case n == -errAgain:
		return nil, nil
	case n == -errAvailable:
		return nil, e.readError()
	default:
		return nil, &Failure{Err: e.library.failure("fi_cq_read", int(-n))}
	}
}

func (e *Endpoint) readError() *Failure {
	var entry errorEntry
	result := invoke(e.cq.table.readError, word(e.cq), uintptr(unsafe.Pointer(&entry)))
	if int32(result) == -errAgain {
		return nil
	} else if err := e.library.check("fi_cq_readerr", result); err != nil {
		return &Failure{Err: err}
	}
	return &Failure{entry.context, e.library.failure("a transfer failed", int(max(entry.code, -entry.code)))}
}

func (e *Endpoint) tryWait() int32 {
	return int32(call(e.fabric.table.tryWait, words{word(e.fabric), word(&e.cq), 1}))
}

// TryWait reports whether it is safe to sleep until WaitFD is readable. If not, there is more to Poll.
func (e *Endpoint) TryWait() bool { return e.WaitFD < 0 || e.tryWait() == 0 }

// Access is what may be done with a region.
type Access uint64

// The kinds of access, of which the remote ones are a peer's.
const (
	Source      = Access(flagSend | flagWrite)
	Destination = Access(flagRecv | flagRead)
	RemoteRead  = Access(flagRemoteRead)
	RemoteWrite = Access(flagRemoteWrite)
)

// Region is registered memory. The zero Region serves for the local buffers of a provider that needs none.
type Region struct {
	Start, Key uint64 // by which a peer names its first byte

	object     *mrObject
	descriptor uintptr
}

// Register makes a region. Where the provider leaves the key to us, it is one that a stranger cannot guess.
func (e *Endpoint) Register(b []byte, access Access) (Region, error) {
	result := call(e.domain.mr.register, words{
		word(e.domain), addressOf(b), uintptr(len(b)), uintptr(access), 0, uintptr(rand.Uint64() & e.keyMask), 0, word(&e.region),
	})
	if err := e.library.check("fi_mr_reg", result); err != nil {
		return Region{}, err
	}
	r := e.region
	if e.mrMode&mrEndpoint != 0 {
		if err := cmp.Or(e.bind(&r.fid, &e.ep.fid, 0), e.enable(&r.fid)); err != nil {
			return Region{}, errors.Join(err, e.library.close(&r.fid))
		}
	}
	region := Region{Key: r.key, object: r, descriptor: r.descriptor}
	if e.mrMode&mrVirtAddr != 0 {
		region.Start = uint64(addressOf(b))
	}
	return region, nil
}

// Deregister closes a region.
func (e *Endpoint) Deregister(r Region) error { return e.library.close(&r.object.fid) }
