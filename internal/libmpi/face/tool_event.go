package face

// The library has no events and no sources of them, which the standard allows. So no index, name or handle
// of one is valid.

func (l *Library) noSuch(what string) error {
	return l.tool(func(*tools) error { return l.toolError("INVALID_" + what) })
}

// TSourceGetInfo is MPI_T_source_get_info.
func (l *Library) TSourceGetInfo(_ int, _, _, _, _, _, _, _, _ Address) error {
	return l.noSuch("INDEX")
}

// TSourceGetTimestamp is MPI_T_source_get_timestamp.
func (l *Library) TSourceGetTimestamp(int, Address) error { return l.noSuch("INDEX") }

// TEventGetIndex is MPI_T_event_get_index.
func (l *Library) TEventGetIndex(_, _ Address) error { return l.noSuch("NAME") }

// TEventGetInfo is MPI_T_event_get_info.
func (l *Library) TEventGetInfo(_ int, _, _, _, _, _, _, _, _, _, _, _ Address) error {
	return l.noSuch("INDEX")
}

// TEventHandleAlloc is MPI_T_event_handle_alloc.
func (l *Library) TEventHandleAlloc(int, Address, *Info, Address) error { return l.noSuch("INDEX") }

// TEventUse is each call that takes a registration or an instance, and one pointer.
func (l *Library) TEventUse(_, _ Address) error { return l.noSuch("HANDLE") }

// TEventHandleFree is MPI_T_event_handle_free.
func (l *Library) TEventHandleFree(_, _, _ Address) error { return l.noSuch("HANDLE") }

// TEventHandleSetInfo is MPI_T_event_handle_set_info.
func (l *Library) TEventHandleSetInfo(Address, *Info) error { return l.noSuch("HANDLE") }

// TEventRegisterCallback is MPI_T_event_register_callback.
func (l *Library) TEventRegisterCallback(_, _ Address, _ *Info, _, _ Address) error {
	return l.noSuch("HANDLE")
}

// TEventCallbackGetInfo is MPI_T_event_callback_get_info.
func (l *Library) TEventCallbackGetInfo(_, _, _ Address) error { return l.noSuch("HANDLE") }

// TEventCallbackSetInfo is MPI_T_event_callback_set_info.
func (l *Library) TEventCallbackSetInfo(_, _ Address, _ *Info) error { return l.noSuch("HANDLE") }

// TEventRead is MPI_T_event_read.
func (l *Library) TEventRead(Address, int, Address) error { return l.noSuch("HANDLE") }
