package face

import (
	"debug/dwarf"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/site/symbols"
)

// This file holds a buffer against the local or static variable that it lies in, or else the pointer that leads to it, if
// the program has debugging data.

const (
	maxFrames  = 32
	maxScalars = 64       // of a buffer, that are compared
	maxStack   = 64 << 20 // how far below a call the variables of earlier ones are looked for
	// Walking the stack is slow. So a call's first buffers are inspected, and later only one longer than all before.
	alwaysInspected = 8
)

// declarations is what is known of the program's variables.
type declarations struct {
	resolver symbols.Resolver

	mu        sync.Mutex
	scopes    map[CallSite]symbols.Scope
	inspected map[*check.Call]inspections
}

type inspections struct{ count, longest int }

func (d *declarations) isDue(call *check.Call, size int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inspected == nil {
		d.inspected, d.scopes = map[*check.Call]inspections{}, map[CallSite]symbols.Scope{}
	}
	past := d.inspected[call]
	if past.count >= alwaysInspected && size <= past.longest {
		return false
	}
	d.inspected[call] = inspections{past.count + 1, max(past.longest, size)}
	return true
}

func (l *Library) scopeAt(at CallSite) symbols.Scope {
	d := &l.declared
	d.mu.Lock()
	defer d.mu.Unlock()
	scope, ok := d.scopes[at]
	if !ok {
		scope = d.resolver.Scope(l.Site(at))
		d.scopes[at] = scope
	}
	return scope
}

// frames must run on the thread of a call, and so must the methods that follow.
func (l *Library) frames() []symbols.Frame {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	frames := new([maxFrames]symbols.Frame)
	pinned.Pin(frames)
	return frames[:l.callC(Address(l.setup.Frames), [6]uintptr{uintptr(unsafe.Pointer(frames)), maxFrames})]
}

// frameOf returns the index of the frame that has made a call, or -1.
func frameOf(frames []symbols.Frame, at CallSite) int {
	return slices.IndexFunc(frames, func(f symbols.Frame) bool { return CallSite(f.Return) == at })
}

// isDead reports whether an address lies below all of the program's frames. Only the main thread's stack can be told
// from the heap.
func (l *Library) isDead(address uintptr, frames []symbols.Frame) bool {
	i := frameOf(frames, CallSite(l.currentCall().Caller))
	return i >= 0 && address < frames[i].SP && frames[i].SP-address < maxStack &&
		mappingAt(address).isStack && mappingAt(frames[i].SP).isStack
}

func (l *Library) variableAt(address uintptr, at CallSite, frames []symbols.Frame) (symbols.Variable, bool) {
	if v, ok := l.scopeAt(at).Static(address, uintptr(at)-1-uintptr(l.Site(at).Offset)); ok {
		return v, true
	}
	for i := 0; i+1 < len(frames); i++ {
		if f, top := frames[i], frames[i+1].SP; f.SP <= address && address < top {
			return l.scopeAt(CallSite(f.Return)).Local(address, f, top)
		}
	}
	return symbols.Variable{}, false
}

// inspect is check.Face's Inspect.
func (l *Library) inspect(b datatype.Buffer) {
	call, address := l.locate(), uintptr(b.Base)
	if !l.declared.isDue(call, b.Size) || l.currentCall() == nil {
		return
	}
	b.Pieces(0, 1, func(displacement, _ int) { address += uintptr(displacement) })
	at, frames := l.callerOf(l.currentCall()), l.frames()
	if l.isDead(address, frames) {
		l.blame(check.DeadVariable, fmt.Sprintf("uses %d bytes in a part of the stack that has been given up", b.Size))
		return
	} else if at&api.ScriptMark != 0 || l.scopeAt(at).Empty() {
		return
	}
	v, ok := l.variableAt(address, at, frames)
	if !ok {
		l.inspectPointers(b, at, frames)
		return
	}
	if m, how := compareScalars(b, v); how != "" {
		if l.blame(m, how); !m.Warning {
			return
		}
	}
	// A derived datatype may rightly gather several variables.
	alone := b.Layout == nil && (call.Gives != "" && call.Takes != "" || strings.HasPrefix(call.Name, "MPI_Win_create"))
	if room := int(v.Address + uintptr(v.Type.Size()) - address); alone && b.Size > room {
		l.blame(check.BeyondVariable, fmt.Sprintf("has a buffer of %d bytes, and %s has room for %d", b.Size, v.Name, room))
	}
}

// inspectPointers only warns, since a pointer may be left over from memory that was there before.
func (l *Library) inspectPointers(b datatype.Buffer, at CallSite, frames []symbols.Frame) {
	i := frameOf(frames, at)
	if i < 0 || i+1 == len(frames) {
		return
	}
	var how string
	read := func(a uintptr) uintptr { return load[uintptr](Address(a)) }
	for _, v := range l.scopeAt(at).Pointees(uintptr(b.Base), frames[i], frames[i+1].SP, read) {
		if _, how = compareScalars(b, v); how == "" {
			return
		}
	}
	if how != "" {
		l.blame(check.OtherPointee, how)
	}
}

// compareScalars returns the worst difference between a buffer's first scalars and a variable, or no words.
func compareScalars(b datatype.Buffer, v symbols.Variable) (worst check.Mistake, how string) {
	n := 0
	for s := range b.Scalars() {
		address := uintptr(b.Base) + uintptr(s.Displacement)
		if n++; n > maxScalars {
			break
		} else if !v.Holds(address) {
			continue
		}
		t, offset := v.ScalarAt(address)
		if t == nil { // padding, from which s may reach into the next member
			t, _ = v.ScalarAt(address + uintptr(s.Size-1))
			offset = -1
		}
		m, differs := compareScalar(t, s, offset == 0)
		if !differs || m.Warning && how != "" {
			continue
		}
		worst, how = m, fmt.Sprintf("has a datatype of %v, and %s holds %v", s.Basic, v.Name, t)
		if offset != 0 {
			how = fmt.Sprintf("has a datatype with %v at byte %d of %s, where no %v begins", s.Basic, address-v.Address, v.Name, t)
		} else if address != v.Address {
			how += fmt.Sprint(" at byte ", address-v.Address)
		}
		if !m.Warning {
			break
		}
	}
	return worst, how
}

// compareScalar lets characters and bytes stand for anything, and complex numbers for their parts.
func compareScalar(t dwarf.Type, s datatype.PlacedScalar, beginAlike bool) (m check.Mistake, differs bool) {
	basic := s.Basic
	signed, unsigned := datatype.Int16 <= basic && basic <= datatype.Int64, datatype.Uint16 <= basic && basic <= datatype.Uint64
	float := basic == datatype.Float32 || basic == datatype.Float64
	if !signed && !unsigned && !float {
		return m, false
	}
	var otherKind, otherSign bool
	switch t.(type) {
	case *dwarf.IntType:
		otherKind, otherSign = float, unsigned
	case *dwarf.UintType:
		otherKind, otherSign = float, signed
	case *dwarf.PtrType:
		otherKind = float
	case *dwarf.FloatType:
		otherKind = !float
	default:
		return m, false
	}
	if otherKind || !beginAlike || t.Size() != int64(s.Size) {
		return check.OtherVariable, true
	}
	return check.OtherSign, otherSign
}
