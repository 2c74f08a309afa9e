package symbols

import (
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/site"
)

// Exports is the symbols that a library offers, which are quick to read, and name its functions as its manual does.
type Exports struct{ binary }

// ReadExports returns none for a file that cannot be read.
func ReadExports(path string) (e Exports) {
	if f, err := elf.Open(path); err == nil {
		defer f.Close()
		e.symbols, _ = f.DynamicSymbols()
	}
	return e
}

// Function names the function at an address, or returns "".
func (e Exports) Function(address uint64) string { return e.function(address) }

// Address returns that of a symbol which the library defines, or 0.
func (e Exports) Address(name string) uint64 {
	for _, s := range e.symbols {
		if s.Name == name && s.Section != elf.SHN_UNDEF {
			return s.Value
		}
	}
	return 0
}

// Inlined is Resolve for a stack. It returns a site for each function that the compiler has inlined at the address,
// the innermost first, and last one for the function that has them.
func (r *Resolver) Inlined(s site.Site) []site.Site {
	at := r.Resolve(s)
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.inlined[s]; ok {
		return known
	} else if r.inlined == nil {
		r.inlined = map[site.Site][]site.Site{}
	}
	chain := []site.Site{at}
	for _, call := range r.binaries[site.Site{Binary: s.Binary, Modified: s.Modified}].inlinedCalls(s.Offset) {
		caller := &chain[len(chain)-1]
		caller.File, caller.Line, at.Function = call.File, call.Line, call.Function
		chain = append(chain, at)
	}
	for i := range chain {
		chain[i].Function = plain(chain[i].Function)
	}
	slices.Reverse(chain)
	r.inlined[s] = chain
	return chain
}

// inlinedCalls returns those that lead to an address, the outermost first: the function that each calls, and its line.
func (b binary) inlinedCalls(address uint64) (calls []site.Site) {
	if b.dwarf == nil {
		return nil
	}
	entries := b.dwarf.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return nil
	}
	var files []*dwarf.LineFile
	if rows, _ := b.dwarf.LineReader(unit); rows != nil {
		files = rows.Files()
	}
	for {
		e, err := entries.Next()
		if err != nil || e == nil || e.Tag == dwarf.TagCompileUnit {
			return calls
		}
		if e.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		if !b.covers(e, address) {
			entries.SkipChildren()
			continue
		}
		file, _ := e.Val(dwarf.AttrCallFile).(int64)
		line, _ := e.Val(dwarf.AttrCallLine).(int64)
		call := site.Site{Function: b.nameOf(e)}
		if file >= 0 && file < int64(len(files)) && files[file] != nil {
			call.File, call.Line = files[file].Name, int(line)
		}
		calls = append(calls, call)
	}
}

// covers reports whether an address is in the code of an entry.
func (b binary) covers(e *dwarf.Entry, address uint64) bool {
	ranges, _ := b.dwarf.Ranges(e)
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

// nameOf follows an entry to the declaration that has its name.
func (b binary) nameOf(e *dwarf.Entry) string {
	const maxSteps = 4
	for entries, step := b.dwarf.Reader(), 0; e != nil && step < maxSteps; step++ {
		if name, ok := e.Val(dwarf.AttrLinkageName).(string); ok {
			return plainName(name)
		} else if name, ok := e.Val(dwarf.AttrName).(string); ok {
			return name
		}
		next, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			if next, ok = e.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
		entries.Seek(next)
		e, _ = entries.Next()
	}
	return ""
}

// plain takes from a function's name what a compiler has added: Go's type arguments, gfortran's mangling, and the
// suffixes of GCC's copies.
func plain(name string) string {
	if first, last := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); first > 0 && last > first+1 {
		name = name[:first] + name[last+1:]
	}
	for _, suffix := range []string{".constprop.", ".isra.", ".part.", ".lto_priv."} {
		name, _, _ = strings.Cut(name, suffix)
	}
	if module, procedure, ok := strings.Cut(name, "_MOD_"); ok && strings.HasPrefix(module, "__") {
		return module[2:] + "::" + procedure
	}
	return name
}
