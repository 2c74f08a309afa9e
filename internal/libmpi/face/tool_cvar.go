package face

import (
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/core"
)

// A control variable is a core.Setting. The enumeration of one with choices has its index plus 1 as a handle.

// textRoom is the least count of a variable that is a string.
const textRoom = 256

type settingHandle struct {
	core.Setting
	count int
}

func isText(s core.Setting) bool { return !s.IsNumber && s.Choices == nil }

// TCvarGetNum is MPI_T_cvar_get_num.
func (l *Library) TCvarGetNum(n Address) error { return l.toolNumber(n, len(core.AllSettings())) }

// TCvarGetIndex is MPI_T_cvar_get_index.
func (l *Library) TCvarGetIndex(name, index Address) error {
	return findItem(l, core.AllSettings(), name, index, func(s core.Setting, name string) bool { return s.Name == name })
}

// isFixed reports whether it is too late to change a setting.
func (l *Library) isFixed(s core.Setting) bool { return !s.IsLive && l.keeper.HasJoined() }

// scopeOf calls a setting read-only if it is fixed when a tool first asks. The answer may not change later.
func (l *Library) scopeOf(t *tools, index int, s core.Setting) int {
	switch {
	case t.scopes[index] != "":
	case l.isFixed(s):
		t.scopes[index] = "T_SCOPE_READONLY"
	case s.IsCommon:
		t.scopes[index] = "T_SCOPE_ALL_EQ"
	default:
		t.scopes[index] = "T_SCOPE_LOCAL"
	}
	return l.constant(t.scopes[index])
}

// TCvarGetInfo is MPI_T_cvar_get_info.
func (l *Library) TCvarGetInfo(index int, name, nameLen, verbosity, datatype, enum, desc, descLen, bind,
	scope Address) error {
	return withItem(l, core.AllSettings(), index, func(t *tools, s core.Setting) error {
		offerText(name, nameLen, s.Name)
		offerText(desc, descLen, s.Description)
		offerInt(verbosity, l.constant("T_VERBOSITY_USER_BASIC"))
		offerInt(bind, l.constant("T_BIND_NO_OBJECT"))
		offerInt(scope, l.scopeOf(t, index, s))
		offer(enum, Address(truth(s.Choices != nil)*(index+1)))
		if isText(s) {
			l.offerType(datatype, "CHAR")
		} else {
			l.offerType(datatype, "INT")
		}
		return nil
	})
}

// TCvarHandleAlloc is MPI_T_cvar_handle_alloc.
func (l *Library) TCvarHandleAlloc(index int, _, handle, count Address) error {
	return withItem(l, core.AllSettings(), index, func(t *tools, s core.Setting) error {
		h, n := t.newHandle(), 1
		if isText(s) {
			n = max(textRoom, len(s.Value(l.config()))+1)
		}
		t.settings[h] = settingHandle{s, n}
		store(handle, h)
		offerInt(count, n)
		return nil
	}, handle, count)
}

// TCvarHandleFree is MPI_T_cvar_handle_free.
func (l *Library) TCvarHandleFree(handle Address) error {
	return l.tool(func(t *tools) error {
		if _, ok := t.settings[load[Address](handle)]; !ok {
			return l.toolError("INVALID_HANDLE")
		}
		delete(t.settings, load[Address](handle))
		store[Address](handle, 0)
		return nil
	}, handle)
}

func (l *Library) withSetting(handle, buf Address, call func(settingHandle) error) error {
	return l.tool(func(t *tools) error {
		s, ok := t.settings[handle]
		if !ok {
			return l.toolError("INVALID_HANDLE")
		}
		return call(s)
	}, buf)
}

// TCvarRead is MPI_T_cvar_read.
func (l *Library) TCvarRead(handle, buf Address) error {
	return l.withSetting(handle, buf, func(s settingHandle) error {
		switch value := s.Value(l.config()); {
		case s.Choices != nil:
			offerInt(buf, slices.Index(s.Choices, value))
		case s.IsNumber:
			n, _ := strconv.Atoi(value) // Value has checked it
			offerInt(buf, n)
		default:
			buf.storeText(value, s.count)
		}
		return nil
	})
}

// TCvarWrite is MPI_T_cvar_write.
func (l *Library) TCvarWrite(handle, buf Address) error {
	return l.withSetting(handle, buf, func(s settingHandle) error {
		if l.isFixed(s.Setting) {
			return l.toolError("CVAR_SET_NEVER")
		}
		var value string
		if isText(s.Setting) {
			value = buf.text()
		} else if n := int(load[int32](buf)); n < 0 || s.Choices != nil && n >= len(s.Choices) {
			return l.toolError("INVALID")
		} else if value = strconv.Itoa(n); s.Choices != nil {
			value = s.Choices[n]
		}
		l.settings.Set(s.Name, value)
		return nil
	})
}

func (l *Library) withEnum(enum Address, call func(core.Setting) error) error {
	return l.tool(func(*tools) error {
		all := core.AllSettings()
		if enum-1 >= Address(len(all)) || all[enum-1].Choices == nil {
			return l.toolError("INVALID_HANDLE")
		}
		return call(all[enum-1])
	})
}

// TEnumGetInfo is MPI_T_enum_get_info.
func (l *Library) TEnumGetInfo(enum, n, name, nameLen Address) error {
	return l.withEnum(enum, func(s core.Setting) error {
		offerInt(n, len(s.Choices))
		offerText(name, nameLen, s.Name)
		return nil
	})
}

// TEnumGetItem is MPI_T_enum_get_item.
func (l *Library) TEnumGetItem(enum Address, index int, value, name, nameLen Address) error {
	return l.withEnum(enum, func(s core.Setting) error {
		if index < 0 || index >= len(s.Choices) {
			return l.toolError("INVALID_INDEX")
		}
		offerInt(value, index)
		offerText(name, nameLen, s.Choices[index])
		return nil
	})
}
