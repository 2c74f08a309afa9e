package symbols

import (
	"debug/dwarf"
	"debug/elf"
	encoding "encoding/binary"
	"slices"

	"github.com/muster-mpi/muster/internal/site"
)

// Frame is a function that is running, at one of its calls. A front fills these in.
type Frame struct {
	Return uintptr // to which that call returns
	SP, FP uintptr // the stack pointer and the frame pointer
}

// Variable is one of a C or C++ program's.
type Variable struct {
	Name    string
	Address uintptr
	Type    dwarf.Type
}

// Scope is the variables that a call can name, and that stay in one place.
type Scope struct {
	base    byte // the operation that gives the frame's base
	locals  []Variable
	statics []Variable
}

// DWARF's operations.
const (
	opAddress, opFromFrame, opFrameAddress = 0x03, 0x91, 0x9c
	opRBP, opRSP, opX29, opARMSP           = 0x50 + 6, 0x50 + 7, 0x50 + 29, 0x50 + 31
)

// maxScopeData bounds the debugging data that a rank reads for scopes, since every rank keeps a copy.
const maxScopeData = 16 << 20

// Scope returns that of a site, which is empty if its binary does not tell.
func (r *Resolver) Scope(s site.Site) Scope {
	if f, err := elf.Open(s.Binary); err == nil {
		info := f.Section(".debug_info")
		if f.Close(); info != nil && info.Size <= maxScopeData {
			r.Resolve(s)
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.binaries[site.Site{Binary: s.Binary, Modified: s.Modified}].scope(s.Offset)
		}
	}
	return Scope{}
}

func (b binary) scope(address uint64) (s Scope) {
	if b.dwarf == nil {
		return s
	}
	entries := b.dwarf.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil || !isC(unit) {
		return s
	}
	for {
		e, err := entries.Next()
		if err != nil || e == nil || e.Tag == dwarf.TagCompileUnit {
			return s
		}
		switch e.Tag {
		case dwarf.TagVariable, dwarf.TagFormalParameter:
			b.addVariable(&s, e)
		case dwarf.TagSubprogram, dwarf.TagLexDwarfBlock, dwarf.TagInlinedSubroutine:
			if !b.covers(e, address) {
				entries.SkipChildren()
			} else if base, _ := e.Val(dwarf.AttrFrameBase).([]byte); len(base) == 1 {
				s.base = base[0]
			}
		case dwarf.TagNamespace:
		default:
			entries.SkipChildren()
		}
	}
}

// isC leaves out Fortran, whose common blocks and equivalences let a buffer span variables.
func isC(unit *dwarf.Entry) bool {
	language, _ := unit.Val(dwarf.AttrLanguage).(int64)
	return slices.Contains([]int64{0x01, 0x02, 0x04, 0x0c, 0x19, 0x1a, 0x1d, 0x21, 0x2a, 0x2b, 0x2c}, language)
}

// addVariable passes over one that moves, or has been split up.
func (b binary) addVariable(s *Scope, e *dwarf.Entry) {
	place, _ := e.Val(dwarf.AttrLocation).([]byte)
	var list *[]Variable
	var v Variable
	switch {
	case len(place) == 9 && place[0] == opAddress:
		list, v.Address = &s.statics, uintptr(encoding.LittleEndian.Uint64(place[1:]))
	case len(place) > 1 && place[0] == opFromFrame:
		offset, n := encoding.Uvarint(place[1:])
		if n != len(place)-1 {
			return
		}
		unused := max(0, 64-7*n) // it is signed, in seven bits to a byte
		list, v.Address = &s.locals, uintptr(int64(offset)<<unused>>unused)
	default:
		return
	}
	if origin, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok {
		entries := b.dwarf.Reader()
		entries.Seek(origin)
		if e, _ = entries.Next(); e == nil {
			return
		}
	}
	if at, ok := e.Val(dwarf.AttrType).(dwarf.Offset); ok {
		if v.Type, _ = b.dwarf.Type(at); v.Type != nil {
			v.Name = b.nameOf(e)
			*list = append(*list, v)
		}
	}
}

// Empty reports whether there is nothing to find.
func (s Scope) Empty() bool { return s.locals == nil && s.statics == nil }

// Local returns the variable of a frame that holds an address. top is its caller's stack pointer.
func (s Scope) Local(address uintptr, f Frame, top uintptr) (Variable, bool) {
	if base, ok := s.baseOf(f, top); ok {
		return holder(s.locals, base, address)
	}
	return Variable{}, false
}

func (s Scope) baseOf(f Frame, top uintptr) (uintptr, bool) {
	switch s.base {
	case opFrameAddress:
		return top, true
	case opRBP, opX29:
		return f.FP, true
	case opRSP, opARMSP:
		return f.SP, true
	}
	return 0, false
}

// Static is the same for the static variables, of a binary that the loader has put at a base.
func (s Scope) Static(address, base uintptr) (Variable, bool) {
	return holder(s.statics, base, address)
}

// holder finds none if two share the memory, as an optimizer may have them do.
func holder(all []Variable, base, address uintptr) (found Variable, ok bool) {
	for _, v := range all {
		if v.Address += base; v.Holds(address) {
			if ok {
				return Variable{}, false
			}
			found, ok = v, true
		}
	}
	return found, ok
}

// Pointees returns what those local pointers point to that hold an address, each as a variable of one item. read returns
// a word of the stack.
func (s Scope) Pointees(address uintptr, f Frame, top uintptr, read func(uintptr) uintptr) (found []Variable) {
	base, ok := s.baseOf(f, top)
	for _, v := range s.locals {
		pointer, isPointer := bare(v.Type).(*dwarf.PtrType)
		if at := base + v.Address; ok && isPointer && f.SP <= at && at < top && read(at) == address {
			if pointee := (Variable{"*" + v.Name, address, pointer.Type}); pointee.Holds(address) {
				found = append(found, pointee)
			}
		}
	}
	return found
}

// Holds reports whether an address lies in v.
func (v Variable) Holds(address uintptr) bool {
	return address-v.Address < uintptr(max(0, v.Type.Size()))
}

// bare returns t without its names and qualifiers.
func bare(t dwarf.Type) dwarf.Type {
	switch outer := t.(type) {
	case *dwarf.TypedefType:
		return bare(outer.Type)
	case *dwarf.QualType:
		return bare(outer.Type)
	}
	return t
}

// ScalarAt returns the type of the number or pointer of v that an address lies in, and how far it is from its start.
// The type is nil for padding, and where it cannot be told.
func (v Variable) ScalarAt(address uintptr) (_ dwarf.Type, offset int64) {
	t, offset := v.Type, int64(address-v.Address)
	for v.Holds(address) {
		switch outer := bare(t).(type) {
		case *dwarf.ArrayType:
			t, offset = outer.Type, offset%max(1, outer.Type.Size())
		case *dwarf.StructType:
			i := slices.IndexFunc(outer.Field, func(f *dwarf.StructField) bool {
				return f.BitSize == 0 && f.ByteOffset <= offset && offset < f.ByteOffset+f.Type.Size()
			})
			if i < 0 || outer.Kind == "union" {
				return nil, 0
			}
			t, offset = outer.Field[i].Type, offset-outer.Field[i].ByteOffset
		default:
			return outer, offset
		}
	}
	return nil, 0
}
