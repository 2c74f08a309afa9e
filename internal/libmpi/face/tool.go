package face

import (
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/core"
)

// tools is the state of the tool interface, which works before MPI_Init and after MPI_Finalize too.
type tools struct {
	mu       sync.Mutex
	users    int
	handles  Address // the latest. None is used twice, so a stale one is always found out.
	settings map[Address]settingHandle
	sessions map[Address]map[Address]*core.Meter
	scopes   map[int]string // what each setting's has been said to be
}

// toolError returns an error of the tool interface, whose name lacks MPI_T_ERR_.
func (l *Library) toolError(name string) error {
	return codeError{l.constant("T_ERR_" + name), "MPI_T_ERR_" + name}
}

// tool runs a call of the interface, if that is initialized and none of some pointers is null.
func (l *Library) tool(call func(t *tools) error, needed ...Address) error {
	t := &l.tools
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users == 0 {
		return l.toolError("NOT_INITIALIZED")
	} else if slices.ContainsFunc(needed, func(a Address) bool { return !a.real() }) {
		return l.toolError("INVALID")
	}
	return call(t)
}

// firstToolHandle leaves room below it for the constants, and for the enumerations.
const firstToolHandle = 4096

func (t *tools) newHandle() Address {
	t.handles = max(t.handles+1, firstToolHandle)
	return t.handles
}

// offer stores a result, unless the tool has passed no place for it.
func offer[T any](at Address, v T) {
	if at.real() {
		store(at, v)
	}
}

func offerInt(at Address, v int) { offer(at, int32(v)) }

// offerText stores as much of s as there is room for, and the length with the NUL: of that, or else of the whole.
func offerText(at, length Address, s string) {
	if !length.real() {
		return
	}
	n := len(s)
	if room := int(load[int32](length)); room > 0 && at.real() {
		n = at.storeText(s, room)
	}
	offerInt(length, n+1)
}

func (l *Library) offerType(at Address, name string) {
	if at.real() {
		l.Types.store(at, l.Types.handleOf(name))
	}
}

// withItem is Library.tool for a call about one of a list.
func withItem[T any](l *Library, list []T, index int, call func(*tools, T) error, needed ...Address) error {
	return l.tool(func(t *tools) error {
		if index < 0 || index >= len(list) {
			return l.toolError("INVALID_INDEX")
		}
		return call(t, list[index])
	}, needed...)
}

// findItem stores the index of the one of a list that has a name.
func findItem[T any](l *Library, list []T, name, index Address, has func(item T, name string) bool) error {
	return l.tool(func(*tools) error {
		i := slices.IndexFunc(list, func(item T) bool { return has(item, name.text()) })
		if i < 0 {
			return l.toolError("INVALID_NAME")
		}
		offerInt(index, i)
		return nil
	}, name, index)
}

func (l *Library) toolNumber(at Address, n int) error {
	return l.tool(func(*tools) error {
		offerInt(at, n)
		return nil
	}, at)
}

// TInitThread is MPI_T_init_thread.
func (l *Library) TInitThread(required int, provided Address) error {
	if !provided.real() || l.levelOf(required) < 0 {
		return l.toolError("INVALID")
	}
	t := &l.tools
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users++; t.users == 1 {
		t.settings, t.sessions = map[Address]settingHandle{}, map[Address]map[Address]*core.Meter{}
		t.scopes = map[int]string{}
	}
	offerInt(provided, required)
	return nil
}

// TFinalize is MPI_T_finalize.
func (l *Library) TFinalize() error {
	return l.tool(func(t *tools) error {
		t.users--
		return nil
	})
}

// TZero counts the events, their sources, and the changes to the categories.
func (l *Library) TZero(n Address) error { return l.toolNumber(n, 0) }

// TCategoryGetNum is MPI_T_category_get_num.
func (l *Library) TCategoryGetNum(n Address) error { return l.toolNumber(n, len(core.Categories())) }

// TCategoryGetIndex is MPI_T_category_get_index.
func (l *Library) TCategoryGetIndex(name, index Address) error {
	return findItem(l, core.Categories(), name, index, func(c core.Category, name string) bool { return c.Name == name })
}

// TCategoryGetInfo is MPI_T_category_get_info.
func (l *Library) TCategoryGetInfo(index int, name, nameLen, desc, descLen, cvars, pvars, categories Address) error {
	return withItem(l, core.Categories(), index, func(_ *tools, c core.Category) error {
		offerText(name, nameLen, c.Name)
		offerText(desc, descLen, c.Description)
		offerInt(cvars, len(c.Settings()))
		offerInt(pvars, len(c.Gauges()))
		offerInt(categories, 0)
		return nil
	})
}

// listCategory stores as many of a category's members as there is room for.
func (l *Library) listCategory(index, room int, at Address, members func(core.Category) []int) error {
	return withItem(l, core.Categories(), index, func(_ *tools, c core.Category) error {
		list := members(c)
		if room < 0 || (Ints{at, 4}).write(list[:min(room, len(list))]) != nil {
			return l.toolError("INVALID")
		}
		return nil
	})
}

// TCategoryGetCvars is MPI_T_category_get_cvars.
func (l *Library) TCategoryGetCvars(index, room int, at Address) error {
	return l.listCategory(index, room, at, core.Category.Settings)
}

// TCategoryGetPvars is MPI_T_category_get_pvars.
func (l *Library) TCategoryGetPvars(index, room int, at Address) error {
	return l.listCategory(index, room, at, core.Category.Gauges)
}

// TCategoryGetNone lists a category's events, or the categories in it.
func (l *Library) TCategoryGetNone(index, room int, at Address) error {
	return l.listCategory(index, room, at, func(core.Category) []int { return nil })
}

// TCategoryGetNumEvents is MPI_T_category_get_num_events.
func (l *Library) TCategoryGetNumEvents(index int, n Address) error {
	return withItem(l, core.Categories(), index, func(*tools, core.Category) error {
		offerInt(n, 0)
		return nil
	}, n)
}
