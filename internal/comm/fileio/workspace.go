package fileio

import (
	"sync"
	"weak"
)

// workspace is the memory that one access needs besides the program's buffer.
type workspace struct {
	bytes []byte
	cover cover
}

// spares are shared by all files, so that memory grows with the accesses in progress, and not with the files that are
// or have been open. A sync.Pool would keep one for each CPU.
var spares struct {
	sync.Mutex
	all []weak.Pointer[workspace]
}

// borrow returns a workspace of n bytes, whatever they hold.
func borrow(n int) (w *workspace) {
	spares.Lock()
	for last := len(spares.all) - 1; w == nil && last >= 0; last-- {
		w, spares.all = spares.all[last].Value(), spares.all[:last]
	}
	if spares.Unlock(); w == nil {
		w = new(workspace)
	}
	w.bytes = resize(w.bytes, n)
	return w
}

// giveBack needs every request on the bytes to have ended.
func (w *workspace) giveBack() {
	spares.Lock()
	defer spares.Unlock()
	spares.all = append(spares.all, weak.Make(w))
}

// resize returns n bytes, whatever they hold.
func resize(b []byte, n int) []byte {
	if n > cap(b) {
		return make([]byte, n)
	}
	return b[:n]
}
