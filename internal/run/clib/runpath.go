package clib

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const elfMagic = "\x7fELF"

// Lacked returns the folder where a program that `muster cc` built expects the library, if the loader will find it
// neither there nor on libraryPath. Otherwise, and for any other file, it returns "".
func Lacked(program, libraryPath string) string {
	dirs := filepath.SplitList(runPath(program))
	i := slices.IndexFunc(dirs, func(dir string) bool {
		return filepath.IsAbs(dir) && strings.HasSuffix(filepath.Clean(dir), "/"+libDir)
	})
	if i < 0 {
		return ""
	}
	for _, dir := range slices.Concat(dirs, filepath.SplitList(libraryPath)) {
		if exists(dir, standard) {
			return ""
		}
	}
	return filepath.Clean(dirs[i])
}

// runPath reads that of a 64-bit ELF file. Package debug/elf would add its tables to the start-up of every launch.
func runPath(program string) string {
	if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return "" // opening a pipe would block
	}
	f, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer f.Close()
	const (
		headerSize, segmentSize, entrySize = 64, 56, 16
		loadSegment, dynamicSegment        = 1, 2
		tagStrings, tagRPath, tagRunPath   = 5, 15, 29
	)
	order := binary.LittleEndian
	header := readAt(f, 0, headerSize)
	if len(header) < headerSize || !bytes.HasPrefix(header, []byte(elfMagic+"\x02\x01")) {
		return ""
	}
	type segment struct{ offset, address, size uint64 }
	var loads []segment
	var dynamic []byte
	table := readAt(f, order.Uint64(header[32:]), uint64(order.Uint16(header[56:]))*segmentSize)
	for ; len(table) >= segmentSize; table = table[segmentSize:] {
		s := segment{order.Uint64(table[8:]), order.Uint64(table[16:]), order.Uint64(table[32:])}
		switch order.Uint32(table) {
		case loadSegment:
			loads = append(loads, s)
		case dynamicSegment:
			dynamic = readAt(f, s.offset, s.size)
		}
	}
	var names, path uint64
	for ; len(dynamic) >= entrySize; dynamic = dynamic[entrySize:] {
		switch value := order.Uint64(dynamic[8:]); order.Uint64(dynamic) {
		case tagStrings:
			names = value
		case tagRPath, tagRunPath:
			path = value
		}
	}
	for _, s := range loads {
		if path != 0 && names-s.address < s.size {
			text, _, _ := bytes.Cut(readAt(f, s.offset+names-s.address+path, maxRead), []byte{0})
			return string(text)
		}
	}
	return ""
}

// maxRead bounds what a damaged file can ask for.
const maxRead = 32 << 10

// readAt returns as much as there is.
func readAt(f io.ReaderAt, offset, size uint64) []byte {
	b := make([]byte, min(size, maxRead))
	n, _ := f.ReadAt(b, int64(offset))
	return b[:n]
}
