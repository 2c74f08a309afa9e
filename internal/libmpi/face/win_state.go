package face

import "unsafe"

// This file has what a window carries: its group, name, hints, error handler and attributes.

// WinGetGroup is MPI_Win_get_group.
func (l *Library) WinGetGroup(w *Win) (*Group, error) { return l.CommGroup(w.from) }

// WinGetName is MPI_Win_get_name. It also names the null handle.
func (l *Library) WinGetName(w *Win) (string, error) {
	if w == nil {
		return "MPI_WIN_NULL", nil
	}
	return w.getName(), nil
}

// WinSetName is MPI_Win_set_name.
func (l *Library) WinSetName(w *Win, name string) error {
	w.setName(name)
	w.SetName(name)
	return nil
}

// winHints are those that the standard defines for a window, with their defaults. They are
// kept, and only alloc_shared_noncontig changes anything, when a shared window is made.
func winHints() []entry {
	return []entry{
		{"no_locks", "false"}, {"accumulate_ordering", "rar,raw,war,waw"}, {"accumulate_ops", "same_op_no_op"},
		{"mpi_accumulate_granularity", "0"}, {"same_size", "false"}, {"same_disp_unit", "false"},
		{"alloc_shared_noncontig", "false"},
	}
}

// WinGetInfo is MPI_Win_get_info.
func (l *Library) WinGetInfo(w *Win) (*Info, error) {
	return w.hints.used(append(winHints(), entry{memoryKindsKey, memoryKinds})), nil
}

// WinSetInfo is MPI_Win_set_info.
func (l *Library) WinSetInfo(w *Win, info *Info) error {
	w.hints.take(info, winHints())
	return nil
}

// WinCreateErrhandler is MPI_Win_create_errhandler.
func (l *Library) WinCreateErrhandler(function Address) (*Errhandler, error) {
	return l.createErrhandler(&l.Wins.handles, function)
}

// WinGetErrhandler is MPI_Win_get_errhandler.
func (l *Library) WinGetErrhandler(w *Win) (*Errhandler, error) {
	return w.errhandler.Load().hold(), nil
}

// WinSetErrhandler is MPI_Win_set_errhandler.
func (l *Library) WinSetErrhandler(w *Win, h *Errhandler) error {
	return l.setErrhandler(&l.Wins.handles, &w.object, h)
}

// WinCallErrhandler is MPI_Win_call_errhandler.
func (l *Library) WinCallErrhandler(_ *Win, code int) error { return raised{l.errorOf(code)} }

// WinCreateKeyval is MPI_Win_create_keyval.
func (l *Library) WinCreateKeyval(onCopy, onDelete, state Address) (int, error) {
	return l.createKeyval(&l.Wins.handles, onCopy, onDelete, state)
}

// WinFreeKeyval is MPI_Win_free_keyval.
func (l *Library) WinFreeKeyval(key int) (int, error) { return l.freeKeyval(&l.Wins.handles, key) }

// WinSetAttr is MPI_Win_set_attr.
func (l *Library) WinSetAttr(w *Win, key int, value Address) error {
	return l.setAttribute(&l.Wins.handles, &w.attributes, w.handle, key, value)
}

// WinGetAttr is MPI_Win_get_attr.
func (l *Library) WinGetAttr(w *Win, key int, out Address) (bool, error) {
	switch key {
	case l.constant("WIN_BASE"):
		return tell(out, w.address)
	case l.constant("WIN_SIZE"):
		return tell(out, Address(unsafe.Pointer(&w.size)))
	case l.constant("WIN_DISP_UNIT"):
		return tell(out, Address(unsafe.Pointer(&w.unit)))
	case l.constant("WIN_CREATE_FLAVOR"):
		return tell(out, Address(unsafe.Pointer(&w.flavor)))
	case l.constant("WIN_MODEL"):
		return tell(out, Address(unsafe.Pointer(&w.model)))
	}
	return l.getAttribute(&l.Wins.handles, &w.attributes, key, out)
}

// WinDeleteAttr is MPI_Win_delete_attr.
func (l *Library) WinDeleteAttr(w *Win, key int) error {
	return l.deleteAttribute(&l.Wins.handles, &w.attributes, w.handle, key)
}
