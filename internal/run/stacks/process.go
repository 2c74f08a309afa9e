package stacks

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/site/symbols"
)

const vdso = "[vdso]"

// mapping is a line of /proc/PID/maps.
type mapping struct {
	start, end, offset uint64
	code, deleted      bool
	file               string // its device and inode
	path               string
	module             *module // nil unless it belongs to one
}

func readMaps(pid int) (maps []mapping, err error) {
	text, err := proc.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 6 {
			continue
		}
		hex := func(s string) uint64 {
			n, _ := strconv.ParseUint(s, 16, 64) // the kernel has written it
			return n
		}
		start, end, _ := strings.Cut(fields[0], "-")
		m := mapping{start: hex(start), end: hex(end), offset: hex(fields[2]), code: strings.Contains(fields[1], "x"),
			file: fields[3] + " " + fields[4]}
		m.path, m.deleted = strings.CutSuffix(strings.TrimLeft(fields[5], " "), " (deleted)")
		maps = append(maps, m)
	}
	return maps, err
}

// module is the executable or a library, where one process has it.
type module struct {
	*file
	start, bias uint64 // of its first byte; what the loader has added to its addresses
}

// file is a binary, which the ranks of a host share.
type file struct {
	name     string // as the rank knows it
	path     string // by which this process can open it, or ""
	modified int64
	exports  func() symbols.Exports
	golang   func() *goRuntime
}

// binaries knows files by their device and inode.
type binaries = once[string, *file]

// process is a rank's program, opened for reading.
type process struct {
	pid     int
	memory  *os.File
	maps    []mapping
	modules []*module
	exe     *module // or nil
}

func open(pid int, known *binaries) (p *process, err error) {
	p = &process{pid: pid}
	if p.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", pid)); errors.Is(err, fs.ErrPermission) {
		return nil, denied(pid)
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return nil, errEnded
	} else if err != nil {
		return nil, err
	}
	p.maps, _ = readMaps(pid) // if it has ended, it cannot be stopped either
	exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	exe = strings.TrimSuffix(exe, " (deleted)")
	for i, m := range p.maps {
		if m.module != nil || m.offset != 0 || m.path == "" {
			continue
		}
		own := p.maps[i:]
		if n := slices.IndexFunc(own[1:], func(o mapping) bool { return o.path != m.path && o.path != "" }); n >= 0 {
			own = own[:n+1]
		}
		if !slices.ContainsFunc(own, func(o mapping) bool { return o.code }) {
			continue // unread, since a read of a device's memory could have effects
		}
		header := p.read(m.start, 18)
		if len(header) < 18 || string(header[:4]) != elf.ELFMAG {
			continue
		}
		found := &module{start: m.start, file: known.get(m.file, func() *file { return p.find(m, m.path == exe) })}
		if elf.Type(binary.NativeEndian.Uint16(header[16:])) == elf.ET_DYN {
			found.bias = m.start
		}
		for n := range own {
			if own[n].path != "" {
				own[n].module = found
			}
		}
		if p.modules = append(p.modules, found); m.path == exe {
			p.exe = found
		}
	}
	return p, nil
}

// find returns a mapping's file. The rank may be in a container, and its program may have been rebuilt since it began.
func (p *process) find(m mapping, isExe bool) *file {
	f, inside := &file{name: m.path}, fmt.Sprintf("/proc/%d/root%s", p.pid, m.path)
	if isExe {
		inside = fmt.Sprintf("/proc/%d/exe", p.pid)
	}
	if info, err := os.Stat(inside); err == nil && (isExe || !m.deleted) {
		f.path, f.modified = inside, info.ModTime().UnixNano()
		if outside, err := os.Stat(m.path); err == nil && os.SameFile(info, outside) {
			f.path = m.path
		}
	}
	f.exports = sync.OnceValue(func() symbols.Exports { return symbols.ReadExports(f.path) })
	f.golang = sync.OnceValue(func() *goRuntime { return readGoRuntime(f.path) })
	return f
}

func (p *process) close() { p.memory.Close() }

// read returns as many of some bytes as can be read.
func (p *process) read(address, size uint64) []byte {
	buffer := make([]byte, size)
	n, _ := p.memory.ReadAt(buffer, int64(address))
	return buffer[:n]
}

// number reads an unsigned integer of up to eight bytes. It is 0 if it cannot be read, which ends any list.
func (p *process) number(address, size uint64) uint64 {
	var word [8]byte
	copy(word[:], p.read(address, size))
	return binary.LittleEndian.Uint64(word[:])
}

func (p *process) word(address uint64) uint64 { return p.number(address, 8) }

// at returns the mapping with an address, or the zero mapping.
func (p *process) at(address uint64) mapping {
	i, _ := slices.BinarySearchFunc(p.maps, address, func(m mapping, a uint64) int { return cmp.Compare(m.end-1, a) })
	if i == len(p.maps) || address < p.maps[i].start {
		return mapping{}
	}
	return p.maps[i]
}

// export finds a symbol among the modules whose names pass a test.
func (p *process) export(name string, among func(path string) bool) (*module, uint64) {
	for _, m := range p.modules {
		if !among(m.name) {
			continue
		}
		if address := m.exports().Address(name); address != 0 {
			return m, address + m.bias
		}
	}
	return nil, 0
}

// resolve turns a thread's addresses into frames. Only the program's own get lines, as debugging data is slow to read.
func (p *process) resolve(resolver *symbols.Resolver, addresses []uint64) (frames []frame) {
	for i, address := range addresses {
		if i > 0 {
			address-- // from after the call into it
		}
		at := p.at(address)
		m := at.module
		if m == nil && at.code {
			frames = append(frames, frame{Frame: Frame{Function: "generated code"}})
		}
		if m == nil || !at.code {
			continue
		}
		place, owner := site.Site{Binary: m.path, Offset: address - m.bias, Modified: m.modified}, ownerOfBinary(m.name)
		places := []site.Site{{}}
		if owner == ofProgram {
			places = resolver.Inlined(place)
		} else {
			places[0].Function = m.exports().Function(place.Offset)
		}
		for _, s := range places {
			f := frame{Frame{s.Function, s.File, s.Line, m.name, place.Offset}, owner}
			if m == p.exe && m.golang() != nil {
				f.owner = ownerOfGo(f.Function)
			} else if owner == ofProgram {
				f.owner = ownerOfC(f.Function)
			}
			frames = append(frames, f)
		}
	}
	return frames
}
