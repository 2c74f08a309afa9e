package check

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// A note is a head without pointers, and then its call.

func encodeNote[Head any](head Head, c *Call) []byte {
	note := make([]byte, 0, int(unsafe.Sizeof(head))+len(c.encoded()))
	return append(append(note, datatype.BytesOf([]Head{head})...), c.encoded()...)
}

func decodeNote[Head any](note []byte) (_ Head, call func() *Call, ok bool) {
	var head [1]Head
	n := copy(datatype.BytesOf(head[:]), note)
	return head[0], func() *Call { return decodeCall(note[n:]) }, n < len(note)
}

// sendHead is the head of a message's note.
type sendHead struct {
	signature datatype.Signature
	rank      int32
	ready     bool // the sender has promised that the receive is posted
}

// items words a signature, by the name of its datatype if that is a predefined one.
func items(s datatype.Signature, name string) string {
	switch {
	case name == "" || s.Size == 0:
		return s.String()
	case s.Uniform() > 0 && !strings.HasPrefix(name, "MPI_2"):
		return fmt.Sprintf("%d × %s", s.Uniform(), name)
	}
	return fmt.Sprintf("%v (%s)", s, name)
}

// Mode is a send's.
type Mode uint8

// The modes.
const (
	Standard Mode = iota
	Synchronous
	Buffered
)

// ModeOf returns the mode of a send that is not buffered.
func ModeOf(synchronous bool) Mode {
	if synchronous {
		return Synchronous
	}
	return Standard
}

// maxBuffered is the longest send that BufferedSends lets go on. It is the most that any transport sends eagerly.
const maxBuffered = 64 << 10

// send observes one.
type send struct {
	operation
	k    *Checker
	mode Mode
	data datatype.Signature
	// rescued says that the program has been let go on, to end a deadlock. The engine's lock guards it.
	rescued bool
}

func (c *Comm) peer(rank, tag int) func() string {
	return func() string {
		who, which := "any rank", "any tag"
		if rank != comm.Any {
			who = fmt.Sprint("rank ", c.worldRank(c.messages, rank))
		}
		if tag != comm.Any {
			which = fmt.Sprint("tag ", tag)
		}
		return who + ", " + which
	}
}

// startSend takes the call that has described the send, which is an earlier one if it is persistent.
func (c *Comm) startSend(call *Call, b datatype.Buffer, to, tag int, mode Mode, watched bool) (comm.Request, *send, error) {
	k := c.k
	k.talk()
	if err := k.Accessible(b, false); err != nil {
		return comm.Request{}, nil, err
	}
	peer, l := c.peer(to, tag), &loan{call: call, buf: b}
	s := &send{k: k, mode: mode, data: b.Signature(0, b.Size)}
	s.operation = operation{call: call, what: func() string { return "a send to " + peer() }, loans: []*loan{l}}
	k.lend(l)
	if watched {
		k.mu.Lock()
		l.watch(b.Size)
		k.mu.Unlock()
	}
	ready := strings.HasPrefix(call.Name, "MPI_Rsend") || strings.HasPrefix(call.Name, "MPI_Irsend")
	note := encodeNote(sendHead{s.data, int32(k.rank.Load()), ready}, call)
	switch short := s.Origin().Short; {
	case short && k.buffers.Load():
		err := k.engine.Free(c.messages.IsendNoted(b.Clone(), to, tag, note, s))
		return k.engine.Finished(comm.Status{}, err), s, nil
	case short:
		return c.messages.IsendUnbuffered(b.Clone(), to, tag, note, s, func() { s.rescued = true }), s, nil
	case mode == Buffered:
		b = b.Clone()
	}
	return c.messages.IsendNoted(b, to, tag, note, s), s, nil
}

// Send is the core's. So are the next few, whose peers are never the null rank.
func (c *Comm) Send(b datatype.Buffer, to, tag int, mode Mode) error {
	r, s, err := c.startSend(c.k.Here(), b, to, tag, mode, false)
	if err == nil {
		_, err = c.k.await(context.Background(), r, &s.operation)
	}
	return err
}

// Isend takes the call that has described the send.
func (c *Comm) Isend(call *Call, b datatype.Buffer, to, tag int, mode Mode) (comm.Request, error) {
	r, s, err := c.startSend(call, b, to, tag, mode, true)
	if err != nil {
		return r, err
	}
	return c.k.track(r, &s.operation), nil
}

// Bsend sends a copy, whose request is not the program's.
func (c *Comm) Bsend(b datatype.Buffer, to, tag int) (comm.Request, error) {
	r, s, err := c.startSend(c.k.Here(), b, to, tag, Buffered, false)
	if err == nil {
		c.k.end(nil, s.loans...)
	}
	return r, err
}

// await completes a blocking call's operation. When ctx ends, it cancels that.
func (k *Checker) await(ctx context.Context, r comm.Request, o *operation) (comm.Status, error) {
	defer k.end(nil, o.loans...)
	s, err := k.engine.Wait(ctx, r)
	if err != nil && err == ctx.Err() { //nolint:errorlint // Wait returns it as it is
		canceled, why := k.engine.Cancel(r), err
		if s, err = k.engine.Wait(context.Background(), r); canceled {
			err = why
		}
	}
	return s, err
}

// Origin implements comm.Observer.
func (s *send) Origin() stall.Origin {
	o := s.call.origin()
	o.Unbuffered, o.Short = s.mode == Standard, s.mode == Standard && s.data.Size <= maxBuffered
	return o
}

// Matched implements comm.Observer.
func (*send) Matched(_ []byte, _ comm.Status, _ bool, err error) error { return err }

// Completed implements comm.Observer.
func (s *send) Completed(_ comm.Status, err error) error {
	var why string
	switch class := errclass.Of(err); {
	case err == nil && s.rescued:
		s.k.foundBuffering(s.call)
		return nil
	case class == errclass.CommFreed:
		why = "which has freed the communicator"
	case class == errclass.Canceled && s.k.leaving.Load():
		why = "which finalizes without a receive for it"
	default:
		return err
	}
	s.k.mu.Lock()
	blamed := s.blamed
	s.k.mu.Unlock()
	if !blamed {
		s.k.Report(neverReceived, s.k.Side(s.call, "starts %s, %s", s.what(), why))
	}
	if s.mode == Synchronous {
		return reported{err}
	}
	return nil
}

// maxWatchedRoom bounds the work on a receive that has room for far more than it gets.
const maxWatchedRoom = 256 << 10

// receive observes one.
type receive struct {
	operation
	k       *Checker
	room    datatype.Buffer
	watched bool
}

func (c *Comm) newReceive(call *Call, b datatype.Buffer, from, tag int, watched bool) (*receive, error) {
	k := c.k
	k.talk()
	if err := k.Accessible(b, true); err != nil {
		return nil, err
	}
	peer, l := c.peer(from, tag), &loan{call: call, buf: b, writes: true, unsure: true}
	r := &receive{k: k, room: b, watched: watched}
	r.operation = operation{
		call: call, what: func() string { return "a receive from " + peer() }, loans: []*loan{l}, ifFreed: &freedReceive,
	}
	if k.lend(l); watched {
		k.mu.Lock()
		l.watch(maxWatchedRoom)
		k.mu.Unlock()
	}
	return r, nil
}

// Recv gives up when ctx ends, unless a message has matched by then.
func (c *Comm) Recv(ctx context.Context, b datatype.Buffer, from, tag int) (comm.Status, error) {
	r, err := c.newReceive(c.k.Here(), b, from, tag, false)
	if err != nil {
		return comm.Status{}, err
	}
	return c.k.await(ctx, c.messages.IrecvNoted(b, from, tag, r), &r.operation)
}

// Irecv takes the call that has described the receive.
func (c *Comm) Irecv(call *Call, b datatype.Buffer, from, tag int) (comm.Request, error) {
	r, err := c.newReceive(call, b, from, tag, true)
	if err != nil {
		return comm.Request{}, err
	}
	return c.k.track(c.messages.IrecvNoted(b, from, tag, r), &r.operation), nil
}

// Imrecv starts to receive a message that a probe has set aside.
func (c *Comm) Imrecv(m *comm.Matched, b datatype.Buffer) (comm.Request, error) {
	r, err := c.newReceive(c.k.Here(), b, m.Status.Source, m.Status.Tag, true)
	if err != nil {
		return comm.Request{}, err
	}
	return c.k.track(m.IrecvNoted(b, r), &r.operation), nil
}

// Sendrecv sends and receives at once.
func (c *Comm) Sendrecv(dst datatype.Buffer, from, recvTag int, src datatype.Buffer, to, sendTag int) (comm.Status, error) {
	call := c.k.Here()
	r, err := c.newReceive(call, dst, from, recvTag, false)
	if err != nil {
		return comm.Status{}, err
	}
	sending, s, err := c.startSend(call, src, to, sendTag, Standard, false)
	if err != nil {
		c.k.end(nil, r.loans...)
		return comm.Status{}, err
	}
	status, err := c.k.await(context.Background(), c.messages.IrecvNoted(dst, from, recvTag, r), &r.operation)
	_, sendErr := c.k.await(context.Background(), sending, &s.operation)
	return status, cmp.Or(err, sendErr)
}

// Origin implements comm.Observer.
func (r *receive) Origin() stall.Origin { return r.call.origin() }

// Matched implements comm.Observer.
func (r *receive) Matched(note []byte, s comm.Status, early bool, err error) error {
	k := r.k
	k.mu.Lock()
	if l := r.loans[0]; l.node != nil {
		k.look(l)
	}
	k.settle(r.loans[0], s.Size)
	k.mu.Unlock()
	head, sender, ok := decodeNote[sendHead](note)
	if !ok {
		return err
	}
	blame := func(m Mistake, format string, args ...any) {
		call := sender()
		k.Report(m, k.Side(r.call, format, args...),
			sideOn(int(head.rank), call, "sends %s, with tag %d", items(head.signature, call.Gives), s.Tag))
	}
	if head.ready && early {
		blame(notReady, "posts the receive only after the message has come")
	}
	room := func() string { return items(r.room.Signature(0, r.room.Size), r.call.Takes) }
	switch likeness := head.signature.Compare(r.room.Signature(0, min(s.Size, r.room.Size))); likeness {
	case datatype.Alike:
		return err
	case datatype.OtherSize:
		blame(tooLong, "has room for %s", room())
	case datatype.AsBytes:
		blame(bytesAndTypes, "receives into %s", room())
		return err
	default:
		blame(typesDiffer, "receives into %s", room())
	}
	if err != nil {
		return reported{err}
	}
	return nil
}

// Completed implements comm.Observer.
func (r *receive) Completed(s comm.Status, err error) error {
	r.k.mu.Lock()
	defer r.k.mu.Unlock()
	l := r.loans[0]
	if l.unsure { // it has been canceled, or its sender is of a job that is not checked
		l.watched = 0
		r.k.settle(l, s.Size)
	}
	if r.watched && err == nil && l.node != nil {
		l.watch(s.Size)
	}
	return err
}
