package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

// Before a collective, each rank sends a note of its call to the next rank round the communicator. If any two differ,
// so do two neighbours. In the forms with a count for each rank, notes also go wherever data does. A blocking call
// then waits in a barrier, so no rank moves data, or fails for a mismatch, before it has been reported.

// Comm is the checker's part of a communicator.
type Comm struct {
	k           *Checker
	messages    *comm.Context
	collectives *comm.Context
	foreign     bool // some ranks are of another job, which may not be checked
	runner      *coll.Runner
	inter       bool
	members     uint64 // the same for the same processes in any order
	inside      atomic.Pointer[Call]
	label       atomic.Pointer[string]
}

// The tags of notes. They are negative, and so none of an Exchange's.
const (
	tagRing = comm.Any - 1 - iota
	tagPair
	tagAccesses
)

// NewComm takes the context of a communicator's collectives, and their runner. Without a checker it returns nil.
func (k *Checker) NewComm(collectives *comm.Context, runner *coll.Runner) *Comm {
	if k == nil {
		return nil
	}
	c := &Comm{k: k, messages: collectives, collectives: collectives, runner: runner}
	for _, p := range collectives.Peers() {
		if c.members += uint64(comm.Hash(0, int(p))); !k.engine.InJob(p) {
			c.foreign = true
		}
	}
	return c
}

// MakeInter gives an intercommunicator the context of its messages.
func (c *Comm) MakeInter(messages *comm.Context) {
	if c != nil {
		c.messages, c.inter = messages, true
	}
}

// worldRank needs no lock of the engine's, so a peer of another job keeps its rank in the communicator.
func (c *Comm) worldRank(of *comm.Context, rank int) int {
	if p := of.Peers()[rank]; c.k.engine.InJob(p) {
		return int(p)
	}
	return rank
}

// Collective is a call whose arguments the core has checked.
type Collective struct {
	coll.Call
	Form       Form
	Assertions Assertions // of a fence, those that all ranks must share
}

// Form is how a collective runs.
type Form uint8

// The forms.
const (
	Blocking Form = iota
	Nonblocking
	Persistent
)

// collectiveHead is the head of a collective's note.
type collectiveHead struct {
	data       datatype.Signature // what all ranks have alike, or what goes from the one to the other
	arguments  int64
	rank, root int32
	kind       comm.Collective
	form       Form
	op         datatype.Op
	assertions Assertions
	takes      bool // data is what the rank takes, and not what it gives
}

// agreement is one rank's part in comparing a collective.
type agreement struct {
	*Comm
	notes    *comm.Context
	call     *Call
	head     collectiveHead
	blocking bool
	awaited  []func() error
}

// Agree precedes a collective, and compares it with the other ranks'. It ends the job if that cannot go on.
func (c *Comm) Agree(x Collective) error {
	k, call := c.k, c.k.Here()
	if x.Src.Base != nil || x.Src.Layout != nil {
		if err := k.Accessible(x.Src, false); err != nil {
			return err
		}
	}
	if err := k.Accessible(x.Dst, !x.keepsDst()); err != nil {
		return err
	}
	if x.Form == Blocking {
		k.end(nil, k.lendCollective(call, &x)...)
	}
	if c.foreign {
		k.talk()
		return nil
	}
	if other := c.inside.Swap(call); other != nil {
		k.Report(collectivesAtOnce, k.Side(call, "begins"), k.Side(other, "has not returned"))
		k.engine.Abort(1)
	}
	defer c.inside.Store(nil)
	a := &agreement{Comm: c, notes: c.collectives.Sparse(), call: call, blocking: x.Form == Blocking}
	a.head = collectiveHead{rank: int32(k.rank.Load()), kind: x.Kind, form: x.Form, op: x.Op, assertions: x.Assertions}
	if !c.inter {
		a.head.root = x.Root
	}
	ring, rank, size := a.describe(&x), a.notes.Rank(), a.notes.Size()
	if size > 1 {
		a.expect((rank+size-1)%size, tagRing, ring)
		a.tell((rank+1)%size, tagRing, ring)
	}
	a.pairUp(&x)
	if !a.blocking {
		k.talk()
		return nil
	}
	return a.conclude()
}

func (a *agreement) conclude() (err error) {
	for i := 0; i < len(a.awaited) && err == nil; i++ {
		err = a.awaited[i]()
	}
	if err == nil {
		err = a.runner.Run(new(coll.Call))
	}
	if class := errclass.Of(err); class == errclass.Revoked || class == errclass.CommFreed {
		return nil // the call itself knows what to make of that
	}
	a.k.synchronized(a.Comm)
	return err
}

// keepsDst reports whether the call is a scatter in place, whose root's own part is not written to.
func (x *Collective) keepsDst() bool {
	return (x.Kind == comm.Scatter || x.Kind == comm.Scatterv) && areaOf(x.Dst).bounds().meets(areaOf(x.Src).bounds())
}

func (k *Checker) lendCollective(call *Call, x *Collective) []*loan {
	src, dst := &loan{call: call, buf: x.Src}, &loan{call: call, buf: x.Dst, writes: !x.keepsDst()}
	if x.Src.Base == nil && x.Src.Layout == nil {
		src.buf.Size = 0
	}
	src.shared = dst.writes && areaOf(x.Dst).bounds().meets(areaOf(x.Src).bounds())
	k.lend(src, dst)
	return []*loan{src, dst}
}

// Start follows Agree for a call that does not block, and is repeated for each start of a persistent one.
func (c *Comm) Start(x Collective, start func() comm.Request) comm.Request {
	k, call := c.k, c.k.Here()
	k.talk()
	loans := k.lendCollective(call, &x)
	k.mu.Lock()
	loans[0].watch(x.Src.Size)
	k.mu.Unlock()
	r := start()
	_ = k.engine.OnComplete(r, func(_ comm.Status, err error) { // nobody else has r yet
		k.mu.Lock()
		defer k.mu.Unlock()
		if err == nil && loans[1].node != nil {
			loans[1].watch(x.Dst.Size)
		}
	})
	return k.track(r, &operation{call: call, what: func() string { return "a collective" }, loans: loans, ifFreed: &freedCollective})
}

// part returns the signature of a rank's part of a buffer.
func part(b datatype.Buffer, counts []int, rank, ranks int) datatype.Signature {
	if counts == nil {
		return b.Signature(rank*(b.Size/ranks), b.Size/ranks)
	}
	offset := 0
	for _, n := range counts[:rank] {
		offset += n
	}
	return b.Signature(offset*int(b.Element.Size), counts[rank]*int(b.Element.Size))
}

func whole(b datatype.Buffer) datatype.Signature { return b.Signature(0, b.Size) }

// describe returns what all ranks must have alike, and compares what this rank sends to itself.
func (a *agreement) describe(x *Collective) collectiveHead {
	h, rank, size := a.head, a.notes.Rank(), a.notes.Size()
	if a.inter {
		return h
	}
	isRoot := int(x.Root) == rank
	switch x.Kind {
	case comm.Bcast:
		if h.data, h.takes = whole(x.Src), !isRoot; h.takes {
			h.data = whole(x.Dst)
		}
	case comm.Reduce, comm.Allreduce, comm.Scan, comm.Exscan, comm.ReduceScatter:
		h.data = whole(x.Src)
	case comm.ReduceScatterv:
		h.data, h.arguments = whole(x.Src), x.Length
	case comm.Gather, comm.Allgather:
		if h.data = whole(x.Src); isRoot || x.Kind == comm.Allgather {
			a.compareOwn(h.data, part(x.Dst, nil, rank, size))
		}
	case comm.Scatter:
		if h.data, h.takes = whole(x.Dst), true; isRoot {
			a.compareOwn(part(x.Src, nil, rank, size), h.data)
		}
	case comm.Allgatherv:
		h.data, h.takes, h.arguments = whole(x.Dst), true, x.Length
		a.compareOwn(whole(x.Src), part(x.Dst, x.DstCounts, rank, size))
	case comm.Alltoall:
		h.data = part(x.Src, nil, rank, size)
		a.compareOwn(h.data, part(x.Dst, nil, rank, size))
	case comm.Cart, comm.CartSub, comm.Graph:
		h.arguments = x.Length
	}
	return h
}

func (a *agreement) compareOwn(given, taken datatype.Signature) {
	ours, theirs := a.head, a.head
	ours.data, ours.takes, theirs.data = taken, true, given
	if a.compare(ours, theirs, func() *Call { return a.call }) {
		a.k.engine.Abort(1)
	}
}

func (a *agreement) tell(to, tag int, h collectiveHead) {
	a.post(encodeNote(h, a.call), to, tag)
}

// post sends a note, and waits for nobody.
func (c *Comm) post(note []byte, to, tag int) {
	_ = c.k.engine.Free(c.collectives.Sparse().Isend(datatype.Raw(note), to, tag, false)) // nobody else has the request
}

var noteRooms sync.Pool

// expect has a rank's note compared with this one's.
func (a *agreement) expect(from, tag int, ours collectiveHead) {
	room, ok := noteRooms.Get().(*[comm.MaxNote]byte)
	if !ok {
		room = new([comm.MaxNote]byte)
	}
	e, r := a.k.engine, a.notes.Irecv(datatype.Raw(room[:]), from, tag)
	hopeless := func(s comm.Status, err error) bool {
		defer noteRooms.Put(room)
		theirs, call, _ := decodeNote[collectiveHead](room[:s.Size])
		return err == nil && a.compare(ours, theirs, call)
	}
	if a.blocking {
		a.awaited = append(a.awaited, func() error {
			s, err := e.Wait(context.Background(), r)
			if hopeless(s, err) {
				e.Abort(1)
			}
			return err
		})
		return
	}
	_ = cmp.Or(e.OnComplete(r, func(s comm.Status, err error) {
		if hopeless(s, err) {
			go e.Abort(1)
		}
	}), e.Free(r)) // nobody else has the request
}

// compare reports how two ranks' calls differ, and returns whether the collective cannot be carried out.
func (a *agreement) compare(ours, theirs collectiveHead, theirCall func() *Call) (hopeless bool) {
	blame := func(m Mistake, does func(collectiveHead, *Call) string) bool {
		other := theirCall()
		a.k.report(finding.Finding{Warning: m.Warning, Problem: m.Problem, Fix: m.Fix, Causes: failureAfter(m), Sides: []finding.Side{
			a.k.Side(a.call, "%s", does(ours, a.call)), sideOn(int(theirs.rank), other, "%s", does(theirs, other)),
		}})
		return true
	}
	data := func(h collectiveHead, c *Call) string {
		if h.takes {
			return "takes " + items(h.data, c.Takes)
		}
		return "gives " + items(h.data, c.Gives)
	}
	switch likeness := ours.data.Compare(theirs.data); {
	case ours.kind != theirs.kind || ours.form != theirs.form || a.otherVariant(ours.kind, theirCall):
		return blame(collectivesDiffer, func(h collectiveHead, _ *Call) string {
			if h.rank == ours.rank {
				return "is this rank's next collective on " + a.name()
			}
			return "is that rank's"
		})
	case ours.root != theirs.root:
		return blame(rootsDiffer, func(h collectiveHead, _ *Call) string { return fmt.Sprint("has root ", h.root) })
	case ours.op != theirs.op && min(ours.op, theirs.op) != 0:
		return blame(opsDiffer, func(h collectiveHead, c *Call) string { return "reduces with " + c.opName(h.op) })
	case likeness == datatype.OtherSize:
		return blame(countsDiffer, data)
	case likeness == datatype.AsBytes:
		blame(bytesAndTypes, data)
	case likeness != datatype.Alike:
		return blame(typesDiffer, data) && likeness >= datatype.Refused
	case ours.arguments != theirs.arguments:
		return blame(collectivesDiffer, func(h collectiveHead, _ *Call) string {
			if h.rank == ours.rank {
				return "has one list of counts, dimensions or edges"
			}
			return "has another"
		})
	case ours.assertions != theirs.assertions:
		blame(falseAssertion, func(h collectiveHead, _ *Call) string { return fmt.Sprint("asserts ", h.assertions) })
	}
	return false
}

// failureAfter returns the Problem with which a collective that does not block may fail, before a mistake has ended the job.
func failureAfter(m Mistake) string {
	switch m {
	case collectivesDiffer, rootsDiffer, opsDiffer, countsDiffer:
		return collectivesDiffer.Problem
	case typesDiffer:
		return invalidType.Problem
	}
	return ""
}

var standardOpNames = map[datatype.Op]string{
	datatype.Sum: "MPI_SUM", datatype.Prod: "MPI_PROD", datatype.Min: "MPI_MIN", datatype.Max: "MPI_MAX",
	datatype.BitAnd: "MPI_BAND", datatype.BitOr: "MPI_BOR", datatype.BitXor: "MPI_BXOR",
	datatype.LogicalAnd: "MPI_LAND", datatype.LogicalOr: "MPI_LOR", datatype.LogicalXor: "MPI_LXOR",
	datatype.MinLoc: "MPI_MINLOC", datatype.MaxLoc: "MPI_MAXLOC",
}

// opName names an op as the language of the call does.
func (c *Call) opName(op datatype.Op) string {
	if name, ok := standardOpNames[op]; ok && strings.HasPrefix(c.Name, "MPI_") {
		return name
	}
	return op.String()
}

// otherVariant reports whether two of C's functions differ, which the core takes for one kind.
func (a *agreement) otherVariant(kind comm.Collective, theirCall func() *Call) bool {
	if a.inter || !slices.Contains([]comm.Collective{comm.Split, comm.NewWin}, kind) {
		return false
	}
	ours, theirs := strings.TrimSuffix(a.call.Name, "_c"), strings.TrimSuffix(theirCall().Name, "_c")
	return ours != theirs && strings.HasPrefix(ours, "MPI_") && strings.HasPrefix(theirs, "MPI_")
}

// SetLabel says what a finding calls the communicator. c may be nil.
func (c *Comm) SetLabel(label string) {
	if c != nil {
		c.label.Store(&label)
	}
}

func (c *Comm) name() string {
	if label := c.label.Load(); label != nil {
		return *label
	} else if c.messages == c.k.engine.World() {
		return "the world"
	}
	return "the communicator"
}
