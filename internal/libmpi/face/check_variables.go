package face

import (
	"debug/dwarf"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/site/symbols"
)

// This file holds a buffer against the local or static variable that it lies in, if the program has debugging data.

const (
	maxFrames = 32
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

// variableAt must run on the thread of a call.
func (l *Library) variableAt(address uintptr) (symbols.Variable, bool) {
	at := l.callerOf(l.currentCall())
	if at&api.ScriptMark != 0 || l.scopeAt(at).Empty() {
		return symbols.Variable{}, false
	} else if v, ok := l.scopeAt(at).Static(address, uintptr(at)-1-uintptr(l.Site(at).Offset)); ok {
		return v, true
	}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	frames := new([maxFrames]symbols.Frame)
	pinned.Pin(frames)
	n := int(l.callC(Address(l.setup.Frames), [6]uintptr{uintptr(unsafe.Pointer(frames)), maxFrames}))
	for i := 0; i+1 < n; i++ {
		if f, top := frames[i], frames[i+1].SP; f.SP <= address && address < top {
			return l.scopeAt(CallSite(f.Return)).Local(address, f, top)
		}
	}
	return symbols.Variable{}, false
}

// inspect is check.Face's Inspect. A derived datatype may rightly gather several variables, so it is left alone.
func (l *Library) inspect(b datatype.Buffer) {
	call, address := l.locate(), uintptr(b.Base)
	predefined := call.Gives != "" && call.Takes != ""
	if b.Layout != nil || !predefined && !strings.HasPrefix(call.Name, "MPI_Win_create") || !l.declared.isDue(call, b.Size) {
		return
	}
	v, ok := l.variableAt(address)
	if !ok {
		return
	}
	scalar := v.ScalarAt(address)
	if m, differs := compareScalar(scalar, b.Element); differs {
		l.blame(m, fmt.Sprintf("has a datatype of %v, and %s holds %v", b.Element.Basic(), v.Name, scalar))
		if !m.Warning {
			return
		}
	}
	if room := int(v.Address + uintptr(v.Type.Size()) - address); b.Size > room {
		l.blame(check.BeyondVariable, fmt.Sprintf("has a buffer of %d bytes, and %s has room for %d", b.Size, v.Name, room))
	}
}

// compareScalar lets characters and bytes stand for anything, and complex numbers for their parts.
func compareScalar(t dwarf.Type, e datatype.Element) (m check.Mistake, differs bool) {
	basic := e.Basic()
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
	if otherKind || t.Size() != int64(e.Size) {
		return check.OtherVariable, true
	}
	return check.OtherSign, otherSign
}
