package pmix

import (
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/wireup"
)

const (
	maxNames         = 1024 // in one request
	persistFirstRead = 1
)

// publish serves [uid] list(info), in which reserved keys are directives.
func (c *session) publish(r *request) error {
	r.field().u32()
	list := r.infos()
	if r.err != nil {
		return r.err
	}
	if len(list) > maxNames {
		return wireup.ErrLimit
	}
	var scope wireup.Scope
	if list.get("pmix.persist").number == persistFirstRead {
		scope = wireup.FirstRead
	}
	var entries []wireup.Entry
	for _, i := range list {
		if !strings.HasPrefix(i.key, "pmix.") {
			entries = append(entries, wireup.Entry{Scope: scope, Key: []byte(i.key), Value: i.raw})
		}
	}
	c.store.Publish(c.rank, entries, r.done)
	return nil
}

// names reads [uid] [size n], n times [key], list(info).
func (r *request) names() (keys []string, directives infos, err error) {
	r.field().u32()
	n := r.field().count()
	if n > maxNames {
		return nil, nil, wireup.ErrLimit
	}
	for range n {
		keys = append(keys, r.field().string())
	}
	directives = r.infos()
	return keys, directives, r.err
}

func (c *session) lookup(r *request) error {
	keys, directives, err := r.names()
	if err != nil {
		return err
	}
	wait, given := directives.find("pmix.wait") // a flag, or a count in which 0 means all
	cancel := c.store.Lookup(keys, given && (wait.typ != typeBool || wait.number != 0), func(found []wireup.Entry, err error) {
		defer c.lookups.remove(r)
		if err != nil {
			r.done(err)
			return
		}
		e := success().list(len(found))
		for _, entry := range found {
			e.proc(proc{entry.Job, uint32(entry.Rank)}).string(string(entry.Key)).raw(entry.Value)
		}
		r.reply(e.b)
	})
	c.lookups.add(r, cancel)
	r.expire(directives, cancel)
	return nil
}

// lookups are those of a session that have no answer yet. They must end with it, since one that is left
// would take a name that is published for its first reader.
type lookups struct {
	mu      sync.Mutex
	cancels map[*request]func()
}

func (l *lookups) add(r *request, cancel func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancels == nil {
		l.cancels = map[*request]func(){}
	}
	if !r.answered.Load() { // or remove may have come first
		l.cancels[r] = cancel
	}
}

func (l *lookups) remove(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.cancels, r)
}

func (l *lookups) cancel() {
	l.mu.Lock()
	cancels := l.cancels
	l.cancels = nil
	l.mu.Unlock() // an answer may come within the call
	for _, cancel := range cancels {
		cancel()
	}
}

func (c *session) unpublish(r *request) error {
	keys, _, err := r.names()
	if err != nil {
		return err
	}
	c.store.Unpublish(c.rank, keys, r.done)
	return nil
}
