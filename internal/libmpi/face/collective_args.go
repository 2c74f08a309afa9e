package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// collectiveCall turns C's arguments into the core's. It keeps the first fault, after which what it builds is rubbish.
type collectiveCall struct {
	core.Call
	held userOp
	err  error

	// For a script.
	unique bool // the same arguments may mean something else next time, or the front cannot do the op
	number api.Number
	arrays [6]array // that have been read
	known  int
}

type array struct {
	at   Address
	size int
}

func (k *collectiveCall) check(err error) {
	if k.err == nil {
		k.err = err
	}
}

func (k *collectiveCall) items(at Address, count int, t *Type) datatype.Buffer {
	b, err := t.items(at, count)
	k.check(err)
	k.unique = k.unique || t != nil && !t.permanent
	return b
}

func (k *collectiveCall) dependsOn(at Address, size int) {
	k.arrays[k.known] = array{at, size}
	k.known++
}

func (k *collectiveCall) read(a Ints, n int) []int {
	values, err := a.read(n)
	if k.check(err); err != nil {
		return make([]int, n)
	}
	k.dependsOn(a.at, n*a.width)
	return values
}

func (k *collectiveCall) scriptable() bool {
	return !k.unique && k.Src.Layout == nil && k.Dst.Layout == nil
}

// parts is a buffer with a part for each of some peers, as the program describes it: by one count,
// by counts and displacements in items, or by those with displacements in bytes and a type each.
type parts struct {
	at                    Address
	count                 int
	t                     *Type
	counts, displacements Ints
	types                 Handles[*Type]
}

func equal(at Address, count int, t *Type) parts { return parts{at: at, count: count, t: t} }

func varied(at Address, counts, displacements Ints, t *Type) parts {
	return parts{at: at, t: t, counts: counts, displacements: displacements}
}

func typed(at Address, counts, displacements Ints, types Handles[*Type]) parts {
	return parts{at: at, counts: counts, displacements: displacements, types: types}
}

// whole returns the buffer of n parts, and unless they are equal their counts in its elements.
func (k *collectiveCall) whole(p *parts, n int) (b datatype.Buffer, counts []int) {
	if p.counts.width == 0 {
		return k.items(p.at, p.count*n, p.t), nil
	}
	counts, displacements := k.read(p.counts, n), k.read(p.displacements, n)
	if p.types.table != nil {
		return k.wholeTyped(p, counts, displacements), counts
	}
	first, total, sideBySide := 0, 0, true
	for i, count := range counts {
		if count < 0 {
			k.check(errclass.Count.Errorf("the count for rank %d is %d", i, count))
		} else if total == 0 {
			first = displacements[i]
		}
		total, sideBySide = total+count, sideBySide && (count == 0 || displacements[i] == first+total)
	}
	if b = k.items(p.at, total, p.t); k.err != nil || total == 0 {
		return b, counts
	}
	if sideBySide && p.at != 0 {
		b = k.items(p.at+Address(first*p.t.extent()), total, p.t)
	} else {
		layout, err := datatype.Indexed(counts, displacements, p.t.Type)
		b = k.layout(p.at, layout, err)
	}
	inElements(counts, b.Element, p.t)
	return b, counts
}

// inElements turns counts of items into counts of elements.
func inElements(counts []int, e datatype.Element, t *Type) {
	for i := range counts {
		counts[i] *= e.Count(t.Size())
	}
}

func (k *collectiveCall) layout(at Address, t *datatype.Type, err error) (b datatype.Buffer) {
	if err == nil {
		b, err = itemsOf(t, at, 1)
	}
	k.unique = k.unique || at == 0
	k.check(err)
	return b
}

// wholeTyped is whole for parts with a type each. It turns the counts into bytes.
func (k *collectiveCall) wholeTyped(p *parts, counts, displacements []int) datatype.Buffer {
	if len(counts) > 0 && !p.types.at.real() {
		k.check(errNull("the array of datatypes"))
		return datatype.Buffer{}
	}
	k.dependsOn(p.types.at, len(counts)*p.types.table.width)
	if b, ok := k.wholeDense(p, counts, displacements); ok {
		return b
	}
	types := make([]*datatype.Type, len(counts))
	for i, count := range counts {
		types[i] = datatype.Scalar(datatype.Byte) // for a part that is empty
		if t := p.types.get(i); count > 0 && t == nil {
			k.check(errNoType)
		} else if count > 0 && !t.committed.Load() {
			k.check(errUncommitted)
		} else if count > 0 {
			types[i], k.unique = t.Type, k.unique || !t.permanent
		}
	}
	layout, err := datatype.Struct(counts, displacements, types)
	if err == nil && p.types.table.l.check != nil {
		layout = layout.Itemized() // since the element says nothing of the types
	}
	b := k.layout(p.at, layout, err)
	b.Element = datatype.Raw(nil).Element
	for i, t := range types {
		counts[i] *= t.Size()
	}
	return b
}

// wholeDense is wholeTyped for parts without gaps in or between them, which are not worth making a type for.
func (k *collectiveCall) wholeDense(p *parts, counts, displacements []int) (whole datatype.Buffer, ok bool) {
	if !p.at.real() || p.types.table.l.check != nil {
		return whole, false
	}
	whole = datatype.Raw(nil)
	for i, count := range counts {
		if count == 0 {
			continue
		}
		b, err := p.types.get(i).items(p.at+Address(displacements[i]), count)
		if whole.Size == 0 {
			whole.Base = b.Base
		}
		if err != nil || b.Layout != nil || uintptr(b.Base) != uintptr(whole.Base)+uintptr(whole.Size) {
			return whole, false
		}
		whole.Size += b.Size
	}
	for i, count := range counts {
		if t := p.types.get(i); count > 0 {
			counts[i], k.unique = count*t.Size(), k.unique || !t.permanent
		}
	}
	return whole, true
}

// own returns a rank's part of a buffer that whole has accepted.
func (k *collectiveCall) own(p *parts, rank int) datatype.Buffer {
	count, displacement := p.count, rank*p.count
	if k.err == nil && p.counts.width != 0 {
		count, displacement = p.counts.nth(rank), p.displacements.nth(rank)
	}
	if k.err != nil || p.t == nil {
		return datatype.Raw(nil)
	}
	if p.at == 0 { // MPI_BOTTOM, from which only a type can lead anywhere
		layout, err := datatype.Indexed([]int{count}, []int{displacement}, p.t.Type)
		return k.layout(0, layout, err)
	}
	return k.items(p.at+Address(displacement*p.t.extent()), count, p.t)
}

var errAliased = errclass.Buffer.Errorf("the two buffers overlap; to work in place, pass MPI_IN_PLACE")

// apart deals with buffers that overlap although the program has not asked to work in place. Open MPI
// lets that pass, so programs that were built with it do it, and they get the result that they mean.
func (l *Library) apart(k *collectiveCall, how Occasion) {
	if k.err != nil || !k.Dst.Overlaps(k.Src) && !k.Dst.BeginsWith(k.Src) {
		return
	}
	if how.Form == Persistent || l.setup.ABI != api.OpenMPI {
		k.check(errAliased)
	} else if k.check(l.accessible(k.Src, false, nil)); k.err == nil {
		if l.check != nil {
			l.check.Aliased()
		}
		k.Src, k.unique = k.Src.Clone(), true
	}
}

// inPlaceOn reports whether the program asks to work in place, which it cannot on an intercommunicator.
func (l *Library) inPlaceOn(c *Comm, at Address) bool { return at == l.inPlace && !c.IsInter() }

// run carries out a collective in one of its forms.
func (l *Library) run(how Occasion, c *Comm, kind comm.Collective, k *collectiveCall, root int) (r *Request, err error) {
	if k.Kind = kind; k.err != nil {
		return nil, k.err
	} else if how.Note > 0 {
		return l.goOn(how, c)
	} else if l.lend(c); how.Note < 0 {
		l.teach(how, c, k, root)
	}
	switch how.Form {
	case Blocking:
		return nil, l.lendAfter(c.Collective(&k.Call, root), c, kind, root)
	case Persistent:
		p, failure := c.CollectiveInit(&k.Call, root)
		if r, err = l.persistent(c, collective, 0, p, failure); err == nil && k.scriptable() {
			p.Recording.Number, r.mayStand = uint8(k.number), c
		}
	default:
		pending, err := c.TryStart(&k.Call, root)
		if err != nil {
			return nil, err
		}
		r = l.started(c, collective, 0, pending)
	}
	if r != nil {
		r.held = k.held.hold()
	}
	return r, err
}

// roles reports whether this rank is a call's root, and whether it is one of the many at the other end.
func roles(c *Comm, root int) (isRoot, oneOfMany bool) {
	if c.IsInter() {
		return root == core.Root, root != core.Root && root != core.ProcNull
	}
	return root == c.Rank(), true
}
