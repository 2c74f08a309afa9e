// Package symbols finds the line or the function of a compiled program's call.
package symbols

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/muster-mpi/muster/internal/site"
)

// Resolver keeps the debugging data of each binary that it has read, which can be large. Its zero value is ready, and
// any goroutine may use it.
type Resolver struct {
	mu       sync.Mutex
	binaries map[site.Site]binary // by Binary and Modified
	resolved map[site.Site]site.Site
	inlined  map[site.Site][]site.Site
}

// Resolve adds to a site what its binary tells. One that cannot be read, or is no longer the one that ran, tells nothing.
func (r *Resolver) Resolve(s site.Site) site.Site {
	if !s.Unresolved() {
		return s
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.resolved[s]; ok {
		return known
	} else if r.resolved == nil {
		r.binaries, r.resolved = map[site.Site]binary{}, map[site.Site]site.Site{}
	}
	name := site.Site{Binary: s.Binary, Modified: s.Modified}
	b, ok := r.binaries[name]
	if !ok {
		if info, err := os.Stat(s.Binary); err == nil && info.ModTime().UnixNano() == s.Modified {
			b.read(s.Binary)
		}
		r.binaries[name] = b
	}
	found := s
	found.Function = b.function(s.Offset)
	found.File, found.Line = b.line(s.Offset)
	r.resolved[s] = found
	return found
}

// binary is what an ELF file says of its code.
type binary struct {
	symbols []elf.Symbol
	dwarf   *dwarf.Data
}

// read takes whichever tables a file has. Each that it lacks gives an error, and nil.
func (b *binary) read(path string) {
	f, err := elf.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	all, _ := f.Symbols()
	exported, _ := f.DynamicSymbols()
	b.symbols = append(append(b.symbols, all...), exported...)
	if b.dwarf, _ = f.DWARF(); b.dwarf == nil {
		if apart := debugFile(f); apart != path {
			b.read(apart)
		}
	}
}

// debugFile returns where a distribution installs the data that it has stripped from a binary.
func debugFile(f *elf.File) string {
	const header = 16 // of the note, with its name
	if section := f.Section(".note.gnu.build-id"); section != nil {
		if note, err := section.Data(); err == nil && len(note) > header+1 {
			return fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", note[header:header+1], note[header+1:])
		}
	}
	return ""
}

// plainName is a symbol's name as the source has it, without parameters.
func plainName(symbol string) string {
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones)
}

func (b binary) function(address uint64) string {
	for _, s := range b.symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && address-s.Value < s.Size {
			return plainName(s.Name)
		}
	}
	return ""
}

func (b binary) line(address uint64) (file string, line int) {
	if b.dwarf == nil {
		return "", 0
	}
	unit, err := b.dwarf.Reader().SeekPC(address)
	if err != nil {
		return "", 0
	}
	rows, err := b.dwarf.LineReader(unit)
	if err != nil || rows == nil {
		return "", 0
	}
	// LineReader.SeekPC gives up unless a unit's sequences rise, and with optimization main comes last but lies first.
	before := dwarf.LineEntry{EndSequence: true}
	for row := before; rows.Next(&row) == nil; before = row {
		if !before.EndSequence && before.Address <= address && address < row.Address && before.File != nil && before.Line > 0 {
			return before.File.Name, before.Line
		}
	}
	return "", 0
}
