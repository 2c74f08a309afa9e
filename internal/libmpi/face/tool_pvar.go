package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// A performance variable is a core.Gauge, and its handle a core.Meter. A level is continuous and read-only.

func (l *Library) gaugeClass(g core.Gauge) int {
	if g.IsCounter {
		return l.constant("T_PVAR_CLASS_COUNTER")
	}
	return l.constant("T_PVAR_CLASS_LEVEL")
}

// TPvarGetNum is MPI_T_pvar_get_num.
func (l *Library) TPvarGetNum(n Address) error { return l.toolNumber(n, len(core.Gauges())) }

// TPvarGetIndex is MPI_T_pvar_get_index.
func (l *Library) TPvarGetIndex(name Address, class int, index Address) error {
	return findItem(l, core.Gauges(), name, index, func(g core.Gauge, name string) bool {
		return g.Name == name && l.gaugeClass(g) == class
	})
}

// TPvarGetInfo is MPI_T_pvar_get_info.
func (l *Library) TPvarGetInfo(index int, name, nameLen, verbosity, class, datatype, enum, desc, descLen, bind,
	readOnly, continuous, atomic Address) error {
	return withItem(l, core.Gauges(), index, func(_ *tools, g core.Gauge) error {
		offerText(name, nameLen, g.Name)
		offerText(desc, descLen, g.Description)
		offerInt(verbosity, l.constant("T_VERBOSITY_USER_BASIC"))
		offerInt(class, l.gaugeClass(g))
		l.offerType(datatype, "UNSIGNED_LONG_LONG")
		offer[Address](enum, 0)
		offerInt(bind, l.constant("T_BIND_NO_OBJECT"))
		offerInt(readOnly, truth(!g.IsCounter))
		offerInt(continuous, truth(!g.IsCounter))
		offerInt(atomic, truth(g.IsCounter))
		return nil
	})
}

// TPvarSessionCreate is MPI_T_pvar_session_create.
func (l *Library) TPvarSessionCreate(session Address) error {
	return l.tool(func(t *tools) error {
		h := t.newHandle()
		t.sessions[h] = map[Address]*core.Meter{}
		store(session, h)
		return nil
	}, session)
}

// TPvarSessionFree is MPI_T_pvar_session_free.
func (l *Library) TPvarSessionFree(session Address) error {
	return l.tool(func(t *tools) error {
		if t.sessions[load[Address](session)] == nil {
			return l.toolError("INVALID_SESSION")
		}
		delete(t.sessions, load[Address](session))
		store[Address](session, 0)
		return nil
	}, session)
}

// TPvarHandleAlloc is MPI_T_pvar_handle_alloc.
func (l *Library) TPvarHandleAlloc(session Address, index int, _, handle, count Address) error {
	return withItem(l, core.Gauges(), index, func(t *tools, g core.Gauge) error {
		if t.sessions[session] == nil {
			return l.toolError("INVALID_SESSION")
		}
		h := t.newHandle()
		t.sessions[session][h] = &core.Meter{Gauge: g}
		store(handle, h)
		offerInt(count, 1)
		return nil
	}, handle, count)
}

func (l *Library) meter(t *tools, session, handle Address) (*core.Meter, error) {
	if t.sessions[session] == nil {
		return nil, l.toolError("INVALID_SESSION")
	} else if m := t.sessions[session][handle]; m != nil {
		return m, nil
	}
	return nil, l.toolError("INVALID_HANDLE")
}

// TPvarHandleFree is MPI_T_pvar_handle_free.
func (l *Library) TPvarHandleFree(session, handle Address) error {
	return l.tool(func(t *tools) error {
		_, err := l.meter(t, session, load[Address](handle))
		if err == nil {
			delete(t.sessions[session], load[Address](handle))
			store[Address](handle, 0)
		}
		return err
	}, handle)
}

// meterUse is something that is done with a meter, given the present counts.
type meterUse func(*core.Meter, comm.Counts)

// withMeter uses one meter. Unless refusal is empty, it is the error for a level.
func (l *Library) withMeter(session, handle Address, refusal string, use meterUse, needed ...Address) error {
	return l.tool(func(t *tools) error {
		m, err := l.meter(t, session, handle)
		if err != nil {
			return err
		} else if refusal != "" && !m.IsCounter {
			return l.toolError(refusal)
		}
		use(m, l.keeper.Counts())
		return nil
	}, needed...)
}

// withCounters is withMeter for a call that takes MPI_T_PVAR_ALL_HANDLES, which passes over the levels.
func (l *Library) withCounters(session, handle Address, refusal string, use meterUse) error {
	if handle != Address(l.constant("T_PVAR_ALL_HANDLES")) {
		return l.withMeter(session, handle, refusal, use)
	}
	return l.tool(func(t *tools) error {
		if t.sessions[session] == nil {
			return l.toolError("INVALID_SESSION")
		}
		now := l.keeper.Counts()
		for _, m := range t.sessions[session] {
			if m.IsCounter {
				use(m, now)
			}
		}
		return nil
	})
}

// TPvarStart is MPI_T_pvar_start.
func (l *Library) TPvarStart(session, handle Address) error {
	return l.withCounters(session, handle, "PVAR_NO_STARTSTOP", func(m *core.Meter, now comm.Counts) {
		m.Run(now, true)
	})
}

// TPvarStop is MPI_T_pvar_stop.
func (l *Library) TPvarStop(session, handle Address) error {
	return l.withCounters(session, handle, "PVAR_NO_STARTSTOP", func(m *core.Meter, now comm.Counts) {
		m.Run(now, false)
	})
}

// TPvarReset is MPI_T_pvar_reset.
func (l *Library) TPvarReset(session, handle Address) error {
	return l.withCounters(session, handle, "PVAR_NO_WRITE", func(m *core.Meter, now comm.Counts) { m.Set(now, 0) })
}

// TPvarRead is MPI_T_pvar_read.
func (l *Library) TPvarRead(session, handle, buf Address) error {
	return l.withMeter(session, handle, "", func(m *core.Meter, now comm.Counts) { store(buf, m.Read(now)) }, buf)
}

// TPvarReadreset is MPI_T_pvar_readreset.
func (l *Library) TPvarReadreset(session, handle, buf Address) error {
	return l.withMeter(session, handle, "PVAR_NO_WRITE", func(m *core.Meter, now comm.Counts) {
		store(buf, m.Read(now))
		m.Set(now, 0)
	}, buf)
}

// TPvarWrite is MPI_T_pvar_write.
func (l *Library) TPvarWrite(session, handle, buf Address) error {
	return l.withMeter(session, handle, "PVAR_NO_WRITE", func(m *core.Meter, now comm.Counts) {
		m.Set(now, load[uint64](buf))
	}, buf)
}
