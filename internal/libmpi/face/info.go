package face

import (
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Info is an info object. Nil, which is MPI_INFO_NULL, reads as an empty one.
type Info struct {
	object
	mu      sync.Mutex
	entries []entry // in the order in which their keys were first set
}

type entry struct{ key, value string }

func (i *Info) all() []entry {
	if i == nil {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.entries)
}

func (i *Info) get(key string) (value string, found bool) {
	for _, e := range i.all() {
		if e.key == key {
			return e.value, true
		}
	}
	return "", false
}

func (i *Info) set(key, value string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if at := slices.IndexFunc(i.entries, func(e entry) bool { return e.key == key }); at >= 0 {
		i.entries[at].value = value
	} else {
		i.entries = append(i.entries, entry{key, value})
	}
}

// hints are those that an object has been given, of the ones that it knows.
type hints struct{ given Info }

// take keeps an info's values for some known keys.
func (h *hints) take(info *Info, known []entry) {
	for _, e := range known {
		if value, found := info.get(e.key); found {
			h.given.set(e.key, value)
		}
	}
}

// used returns a new info with some defaults, and what has been given in their place.
func (h *hints) used(defaults []entry) *Info {
	info := &Info{entries: slices.Clone(defaults)}
	for _, e := range h.given.all() {
		info.set(e.key, e.value)
	}
	return info
}

// InfoCreate is MPI_Info_create.
func (l *Library) InfoCreate() (*Info, error) { return new(Info), nil }

// InfoDup is MPI_Info_dup.
func (l *Library) InfoDup(i *Info) (*Info, error) { return &Info{entries: i.all()}, nil }

// InfoFree is MPI_Info_free.
func (l *Library) InfoFree(i *Info) error {
	err := l.Infos.refusePredefined(&i.object)
	if err == nil {
		l.Infos.remove(&i.object)
	}
	return err
}

func (l *Library) checkKey(key string) error {
	if limit := l.constant("MAX_INFO_KEY"); key == "" || len(key) > limit {
		return errclass.InfoKey.Errorf("a key has from 1 to %d characters", limit)
	}
	return nil
}

// InfoSet is MPI_Info_set.
func (l *Library) InfoSet(i *Info, key, value string) error {
	if err := l.checkKey(key); err != nil {
		return err
	} else if limit := l.constant("MAX_INFO_VAL"); len(value) > limit {
		return errclass.InfoValue.Errorf("a value has at most %d characters", limit)
	}
	i.set(key, value)
	return nil
}

// InfoDelete is MPI_Info_delete.
func (l *Library) InfoDelete(i *Info, key string) error {
	if err := l.checkKey(key); err != nil {
		return err
	} else if _, found := i.get(key); !found {
		return errclass.InfoNoKey.Errorf("there is no key %q", key)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.entries = slices.DeleteFunc(i.entries, func(e entry) bool { return e.key == key })
	return nil
}

// InfoGetString is MPI_Info_get_string.
func (l *Library) InfoGetString(i *Info, key string, room int, out Address) (needed int, found bool, err error) {
	value, found := i.get(key)
	switch {
	case room < 0:
		return room, false, errclass.Arg.Errorf("the length %d is negative", room)
	case room > 0 && !out.real():
		return room, false, errNull("the place for the value")
	case !found:
		return room, false, l.checkKey(key)
	case room > 0:
		out.storeText(value, room)
	}
	return len(value) + 1, true, nil
}

// InfoGet is MPI_Info_get.
func (l *Library) InfoGet(i *Info, key string, length int, out Address) (bool, error) {
	_, found, err := l.InfoGetString(i, key, length+1, out)
	return found, err
}

// InfoGetValuelen is MPI_Info_get_valuelen.
func (l *Library) InfoGetValuelen(i *Info, key string, out Address) (bool, error) {
	value, found := i.get(key)
	if !found {
		return false, l.checkKey(key)
	}
	return true, Ints{out, 4}.write([]int{len(value)})
}

// InfoGetNkeys is MPI_Info_get_nkeys.
func (l *Library) InfoGetNkeys(i *Info) (int, error) { return len(i.all()), nil }

// InfoGetNthkey is MPI_Info_get_nthkey.
func (l *Library) InfoGetNthkey(i *Info, n int) (string, error) {
	entries := i.all()
	if n >= len(entries) {
		return "", errclass.Arg.Errorf("there are only %d keys", len(entries))
	}
	return entries[n].key, nil
}
