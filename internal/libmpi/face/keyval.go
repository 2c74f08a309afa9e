package face

import (
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
)

// keyval is the key of some attributes.
type keyval struct {
	number                  int
	serves                  *handles // the kind of object
	onCopy, onDelete, state Address
	freed                   bool
	uses                    int // by the program until it frees the key, and by each attribute
}

// keyvals holds the keys that are in use.
type keyvals struct {
	mu   sync.Mutex
	keys map[int]*keyval
	made int
}

// firstKeyval is above all that the standard's interface and Open MPI's predefine, and far below MPICH's.
const firstKeyval = 4096

func (l *Library) createKeyval(serves *handles, onCopy, onDelete, state Address) (int, error) {
	k := &l.keyvals
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keys == nil {
		k.keys = map[int]*keyval{}
	}
	number := firstKeyval + k.made
	k.keys[number], k.made = &keyval{number, serves, onCopy, onDelete, state, false, 1}, k.made+1
	return number, nil
}

// keyval returns a key that the program has made for a kind of object.
func (l *Library) keyval(serves *handles, number int) (*keyval, error) {
	l.keyvals.mu.Lock()
	defer l.keyvals.mu.Unlock()
	if k := l.keyvals.keys[number]; k != nil && k.serves == serves {
		return k, nil
	}
	return nil, errclass.Keyval.Errorf("the key is predefined, has been freed, or is not for a %s", serves.known[0].Type)
}

// use adds to a key's uses, and forgets it once it has none.
func (l *Library) use(k *keyval, change int) {
	l.keyvals.mu.Lock()
	defer l.keyvals.mu.Unlock()
	if k.uses += change; k.uses <= 0 {
		delete(l.keyvals.keys, k.number)
	} else {
		l.keyvals.keys[k.number] = k
	}
}

// freeKeyval lets a key be freed twice, as libraries do whose callbacks free it.
func (l *Library) freeKeyval(serves *handles, number int) (int, error) {
	k, err := l.keyval(serves, number)
	l.keyvals.mu.Lock()
	gone := number >= firstKeyval && number < firstKeyval+l.keyvals.made && l.keyvals.keys[number] == nil
	first := k != nil && !k.freed
	if first {
		k.freed = true
	}
	l.keyvals.mu.Unlock()
	if first {
		l.use(k, -1)
	} else if err != nil && !gone {
		return number, err
	}
	return l.constant("KEYVAL_INVALID"), nil
}

// CommCreateKeyval is MPI_Comm_create_keyval.
func (l *Library) CommCreateKeyval(onCopy, onDelete, state Address) (int, error) {
	return l.createKeyval(&l.Comms.handles, onCopy, onDelete, state)
}

// CommFreeKeyval is MPI_Comm_free_keyval.
func (l *Library) CommFreeKeyval(key int) (int, error) { return l.freeKeyval(&l.Comms.handles, key) }

// TypeCreateKeyval is MPI_Type_create_keyval.
func (l *Library) TypeCreateKeyval(onCopy, onDelete, state Address) (int, error) {
	return l.createKeyval(&l.Types.handles, onCopy, onDelete, state)
}

// TypeFreeKeyval is MPI_Type_free_keyval.
func (l *Library) TypeFreeKeyval(key int) (int, error) { return l.freeKeyval(&l.Types.handles, key) }
