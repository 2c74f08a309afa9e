package stacks

import (
	"bufio"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// The kinds of notes that debug/elf lacks.
const (
	noteAuxv  elf.NType = 6
	noteFiles elf.NType = 0x46494c45
)

// page is the core's own page size. eu-stack misreads segments that are not aligned to it.
const page = 4096

func wholePages(bytes uint64) uint64 { return (bytes + page - 1) &^ (page - 1) }

// writeCore returns a core file, which has no name and so cannot be left behind. It numbers the threads from 1.
func (c *capture) writeCore() (*os.File, error) {
	fd, err := unix.MemfdCreate("core", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(fd), "core")
	notes, segments := c.notes(), disjoint(c.segments)
	header := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(c.machine), Version: uint32(elf.EV_CURRENT),
		Phentsize: uint16(binary.Size(elf.Prog64{})), Phnum: uint16(1 + len(segments)),
	}
	copy(header.Ident[:], elf.ELFMAG+string([]byte{byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)}))
	header.Ehsize = uint16(binary.Size(header))
	header.Phoff = uint64(header.Ehsize)
	at := header.Phoff + uint64(header.Phnum)*uint64(header.Phentsize)
	programs := []elf.Prog64{{Type: uint32(elf.PT_NOTE), Off: at, Filesz: uint64(len(notes)), Align: 4}}
	notes = append(notes, make([]byte, wholePages(at+uint64(len(notes)))-at-uint64(len(notes)))...)
	at += uint64(len(notes))
	for _, s := range segments {
		size := uint64(len(s.bytes))
		programs = append(programs, elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R), Off: at, Vaddr: s.address, Filesz: size, Memsz: size, Align: page,
		})
		at += size
	}
	// The writer keeps its first error for Flush.
	w := bufio.NewWriter(file)
	_ = binary.Write(w, binary.LittleEndian, header)
	_ = binary.Write(w, binary.LittleEndian, programs)
	_, _ = w.Write(notes)
	for _, s := range segments {
		_, _ = w.Write(s.bytes)
	}
	if err := w.Flush(); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// disjoint sorts segments, and cuts off what each shares with earlier ones, as goroutines' stacks do.
func disjoint(segments []segment) []segment {
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.address, b.address) })
	var end uint64
	for i, s := range segments {
		shared := min(max(end, s.address)-s.address, uint64(len(s.bytes)))
		segments[i], end = segment{s.address + shared, s.bytes[shared:]}, max(end, s.address+uint64(len(s.bytes)))
	}
	return slices.DeleteFunc(segments, func(s segment) bool { return len(s.bytes) == 0 })
}

func appendWords(b []byte, words ...uint64) []byte {
	for _, w := range words {
		b = binary.LittleEndian.AppendUint64(b, w)
	}
	return b
}

// notes returns those of core(5). The sizes and offsets are those of the kernel's elf_prpsinfo and elf_prstatus.
func (c *capture) notes() (notes []byte) {
	add := func(kind elf.NType, body []byte) {
		for _, n := range []int{len("CORE") + 1, len(body), int(kind)} {
			notes = binary.LittleEndian.AppendUint32(notes, uint32(n))
		}
		notes = append(append(append(notes, "CORE\x00\x00\x00\x00"...), body...), make([]byte, -len(body)&3)...)
	}
	const infoSize, infoPID, statusRegisters, statusPID = 136, 24, 112, 32
	info := make([]byte, infoSize)
	info[infoPID] = 1
	add(elf.NT_PRPSINFO, info)
	for i, t := range c.threads {
		status := make([]byte, statusRegisters)
		binary.LittleEndian.PutUint32(status[statusPID:], uint32(i+1))
		add(elf.NT_PRSTATUS, appendWords(appendWords(status, t.registers...), 0))
	}
	add(noteAuxv, c.auxv)

	var ranges, names []byte
	count := uint64(0)
	for _, m := range c.process.maps {
		if slices.Contains(c.modules, m.module) && m.module.path != "" {
			count, ranges = count+1, appendWords(ranges, m.start, m.end, m.offset/page)
			names = append(append(names, m.module.path...), 0)
		}
	}
	add(noteFiles, slices.Concat(appendWords(nil, count, page), ranges, names))
	return notes
}
