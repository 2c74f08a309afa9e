package face

import (
	"slices"
	"sync"
	"unsafe"
)

// attributes are an object's, in the order in which they were set. The functions that may run
// the program's callbacks return an upcall, so they take what is to follow as a function.
type attributes struct {
	attributesMu sync.Mutex
	list         []attribute
}

type attribute struct {
	key   *keyval
	value Address
}

func (a *attributes) snapshot() []attribute {
	a.attributesMu.Lock()
	defer a.attributesMu.Unlock()
	return slices.Clone(a.list)
}

func (a *attributes) find(k *keyval) (attribute, bool) {
	a.attributesMu.Lock()
	defer a.attributesMu.Unlock()
	for _, found := range a.list {
		if found.key == k {
			return found, true
		}
	}
	return attribute{}, false
}

func (l *Library) addAttribute(a *attributes, added attribute) {
	l.use(added.key, 1)
	l.boxes.use(added.value, 1)
	a.attributesMu.Lock()
	defer a.attributesMu.Unlock()
	a.list = append(a.list, added)
}

// removeAttribute deletes the attribute with a key, if there is one and its callback agrees.
func (l *Library) removeAttribute(a *attributes, owner Handle, k *keyval, then func() error) error {
	old, found := a.find(k)
	remove := func(code int, _ [2]uintptr) error {
		if code != 0 {
			return l.errorOf(code)
		}
		a.attributesMu.Lock()
		before := len(a.list)
		a.list = slices.DeleteFunc(a.list, func(b attribute) bool { return b.key == k })
		change := len(a.list) - before
		a.attributesMu.Unlock()
		l.use(k, change)
		l.boxes.use(old.value, change)
		return then()
	}
	if !found || k.onDelete == 0 {
		return remove(0, [2]uintptr{})
	}
	return &upcall{k.onDelete, func(Address) [6]uintptr {
		return [6]uintptr{uintptr(owner), uintptr(k.number), uintptr(old.value), uintptr(k.state)}
	}, remove}
}

// deleteAttributes deletes all, the latest first.
func (l *Library) deleteAttributes(a *attributes, owner Handle, then func() error) error {
	list := a.snapshot()
	if len(list) == 0 {
		return then()
	}
	return l.removeAttribute(a, owner, list[len(list)-1].key, func() error { return l.deleteAttributes(a, owner, then) })
}

// copyAttributes gives a duplicate what the callbacks make of an object's attributes. If one fails, it frees the
// duplicate.
func (l *Library) copyAttributes(to, from *attributes, owner Handle, free func() error) error {
	return l.copyEach(to, from.snapshot(), owner, free)
}

func (l *Library) copyEach(to *attributes, list []attribute, owner Handle, free func() error) error {
	for i, old := range list {
		k := old.key
		if dup, numbered := l.constants["DUP_FN"]; numbered && k.onCopy == Address(dup) {
			l.addAttribute(to, old)
		} else if k.onCopy != 0 {
			return &upcall{k.onCopy, func(results Address) [6]uintptr {
				return [6]uintptr{
					uintptr(owner), uintptr(k.number), uintptr(k.state), uintptr(old.value), uintptr(results), uintptr(results) + 8,
				}
			}, func(code int, results [2]uintptr) error {
				if code != 0 {
					return after(free(), l.errorOf(code))
				} else if results[1] != 0 {
					l.addAttribute(to, attribute{k, Address(results[0])})
				}
				return l.copyEach(to, list[i+1:], owner, free)
			}}
		}
	}
	return nil
}

// after returns err, once any upcalls that something else has asked for are done.
func after(first, err error) error {
	up, ok := first.(*upcall) //nolint:errorlint // it is never wrapped
	if !ok {
		return err
	}
	return &upcall{up.function, up.args, func(code int, results [2]uintptr) error { return after(up.then(code, results), err) }}
}

func (l *Library) setAttribute(serves *handles, a *attributes, owner Handle, key int, value Address) error {
	k, err := l.keyval(serves, key)
	if err != nil {
		return err
	}
	return l.removeAttribute(a, owner, k, func() error {
		l.addAttribute(a, attribute{k, value})
		return nil
	})
}

// tell stores an attribute's value for the program.
func tell(out, value Address) (bool, error) {
	if !out.real() {
		return false, errNull("the place for the value")
	}
	store(out, value)
	return true, nil
}

func (l *Library) getAttribute(serves *handles, a *attributes, key int, out Address) (bool, error) {
	k, err := l.keyval(serves, key)
	if found, ok := a.find(k); ok {
		return tell(out, found.value)
	}
	return false, err
}

func (l *Library) deleteAttribute(serves *handles, a *attributes, owner Handle, key int) error {
	k, err := l.keyval(serves, key)
	if err != nil {
		return err
	}
	return l.removeAttribute(a, owner, k, func() error { return nil })
}

// CommSetAttr is MPI_Comm_set_attr.
func (l *Library) CommSetAttr(c *Comm, key int, value Address) error {
	return l.setAttribute(&l.Comms.handles, &c.attributes, c.handle, key, value)
}

// CommGetAttr is MPI_Comm_get_attr. Every communicator has the predefined attributes, as in the peers.
func (l *Library) CommGetAttr(c *Comm, key int, out Address) (bool, error) {
	if value, predefined := l.jobAttributes[key]; !predefined {
		return l.getAttribute(&l.Comms.handles, &c.attributes, key, out)
	} else if value != nil {
		return tell(out, Address(unsafe.Pointer(value)))
	}
	return false, nil
}

// CommDeleteAttr is MPI_Comm_delete_attr.
func (l *Library) CommDeleteAttr(c *Comm, key int) error {
	return l.deleteAttribute(&l.Comms.handles, &c.attributes, c.handle, key)
}

// TypeSetAttr is MPI_Type_set_attr.
func (l *Library) TypeSetAttr(t *Type, key int, value Address) error {
	return l.setAttribute(&l.Types.handles, &t.attributes, t.handle, key, value)
}

// TypeGetAttr is MPI_Type_get_attr.
func (l *Library) TypeGetAttr(t *Type, key int, out Address) (bool, error) {
	return l.getAttribute(&l.Types.handles, &t.attributes, key, out)
}

// TypeDeleteAttr is MPI_Type_delete_attr.
func (l *Library) TypeDeleteAttr(t *Type, key int) error {
	return l.deleteAttribute(&l.Types.handles, &t.attributes, t.handle, key)
}
