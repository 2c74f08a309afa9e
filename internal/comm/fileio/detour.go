package fileio

import (
	"bytes"
	"io"
	"os"
	"sync"
	"unsafe"
)

// On AMD's Zen 3 and 4 the kernel's copy takes three times as long if its destination lies 1 to 31 bytes further into
// a page than its source. That is so when a file is read into a large block from malloc, which begins 16 bytes into
// one. Two copies by way of a buffer that stays in the cache are quicker.

const (
	page       = 4096
	detourSize = 256 << 10
)

var slowWhenJustAhead = sync.OnceValue(func() bool {
	f, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 100))
	return bytes.Contains(head, []byte("AuthenticAMD\ncpu family\t: 25\n"))
})

// ahead returns how much further into a page some memory begins than an offset does.
func ahead(b []byte, offset int) int {
	return (int(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) - offset) & (page - 1)
}

func (d *disk) needsDetour(write bool, b []byte, offset int) bool {
	lead := ahead(b, offset)
	if write {
		lead = page - lead
	}
	return lead > 0 && lead < 32 && d.system == local && slowWhenJustAhead()
}

// detour is move by way of a buffer that needs none.
func (d *disk) detour(write bool, b []byte, offset int) (done int, err error) {
	w := borrow(detourSize + page)
	defer w.giveBack()
	between := w.bytes[(page/2-ahead(w.bytes, offset))&(page-1):] // half a page from both
	for done < len(b) {
		part := between[:min(detourSize, len(b)-done)]
		if write {
			copy(part, b[done:])
		}
		n, err := d.move(write, part, offset+done)
		if !write {
			copy(b[done:], part[:n])
		}
		if done += n; err != nil || n < len(part) {
			return done, err
		}
	}
	return done, nil
}
