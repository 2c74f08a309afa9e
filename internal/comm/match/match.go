// Package match pairs messages with receives in the order that MPI demands: a
// message takes the earliest receive that fits it, and a receive the earliest
// message.
//
// A queue is a list in order of arrival, and a search tries its first few entries
// directly, which nearly always settles it. Only a search that gets past them
// builds a hash index, which is kept up until the queue is next empty.
package match

// Any is the wildcard for a Source or a Tag.
const Any = -1

// scanLimit is how many entries a search tries before it turns to an index.
const scanLimit = 8

// Key is a message's envelope or, with wildcards, a receive's pattern.
type Key struct {
	Context     uint32
	Source, Tag int32
}

// Accepts reports whether a pattern fits a message.
func (k Key) Accepts(m Key) bool {
	return k.Context == m.Context && (k.Source == m.Source || k.Source == Any) && (k.Tag == m.Tag || k.Tag == Any)
}

// shape says which fields of a pattern are wild.
type shape int

const (
	exact     shape = 0
	anySource shape = 1
	anyTag    shape = 2
	numShapes shape = 4
)

func (k Key) shape() shape {
	s := exact
	if k.Source == Any {
		s |= anySource
	}
	if k.Tag == Any {
		s |= anyTag
	}
	return s
}

func (k Key) widen(s shape) Key {
	if s&anySource != 0 {
		k.Source = Any
	}
	if s&anyTag != 0 {
		k.Tag = Any
	}
	return k
}

// Entry is a place in one queue. Its owner provides it, so that queueing does not allocate.
type Entry[T any] struct {
	Key      Key
	Value    T
	order    uint64
	links[T]            // among all entries
	filed    *filing[T] // in the indexes; nil until it has been in one
}

type links[T any] struct{ prev, next *Entry[T] }

// filing is an entry's links in the indexes. A receive is only ever in one.
type filing[T any] struct {
	exact links[T]
	wild  *[numShapes - 1]links[T]
}

func (f *filing[T]) at(s shape) *links[T] {
	if s == exact {
		return &f.exact
	} else if f.wild == nil {
		f.wild = new([numShapes - 1]links[T])
	}
	return &f.wild[s-1]
}

// Next returns the entry that came after e, or nil.
func (e *Entry[T]) Next() *Entry[T] { return e.next }

type list[T any] struct{ first, last *Entry[T] }

func (l *list[T]) push(e *Entry[T], s shape) {
	*e.filed.at(s) = links[T]{prev: l.last}
	if l.last == nil {
		l.first = e
	} else {
		l.last.filed.at(s).next = e
	}
	l.last = e
}

func (l *list[T]) remove(e *Entry[T], s shape) {
	prev, next := e.filed.at(s).prev, e.filed.at(s).next
	if prev == nil {
		l.first = next
	} else {
		prev.filed.at(s).next = next
	}
	if next == nil {
		l.last = prev
	} else {
		next.filed.at(s).prev = prev
	}
	*e.filed.at(s) = links[T]{}
}

type queue[T any] struct {
	all     list[T]
	pushed  uint64
	indexed [numShapes]bool
	index   [numShapes]map[Key]list[T] // by key, widened to the shape
}

// First returns the earliest entry, or nil.
func (q *queue[T]) First() *Entry[T] { return q.all.first }

// Push adds e at the end.
func (q *queue[T]) Push(e *Entry[T]) {
	q.pushed++
	e.order = q.pushed
	if e.prev = q.all.last; e.prev == nil {
		q.all.first = e
	} else {
		e.prev.next = e
	}
	q.all.last = e
	if q.indexed == [numShapes]bool{} {
		return
	}
	for s := range numShapes {
		if q.indexed[s] {
			q.file(e, s)
		}
	}
}

// Remove takes out e, which must be in the queue.
func (q *queue[T]) Remove(e *Entry[T]) {
	if e.prev == nil {
		q.all.first = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		q.all.last = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.links = links[T]{}
	if q.indexed == [numShapes]bool{} {
		return
	}
	for s := range numShapes {
		if q.indexed[s] {
			q.unfile(e, s)
		}
	}
	if q.all.first == nil {
		q.indexed = [numShapes]bool{}
	}
}

func (q *queue[T]) file(e *Entry[T], s shape) {
	k := e.Key.widen(s)
	l := q.index[s][k]
	if e.filed == nil {
		e.filed = new(filing[T])
	}
	l.push(e, s)
	q.index[s][k] = l
}

func (q *queue[T]) unfile(e *Entry[T], s shape) {
	k := e.Key.widen(s)
	l := q.index[s][k]
	l.remove(e, s)
	if l.first == nil {
		delete(q.index[s], k)
	} else {
		q.index[s][k] = l
	}
}

// lookup returns the earliest entry whose key, widened to s, is k.
func (q *queue[T]) lookup(k Key, s shape) *Entry[T] {
	if !q.indexed[s] {
		q.indexed[s] = true
		if q.index[s] == nil {
			q.index[s] = map[Key]list[T]{}
		}
		for e := q.all.first; e != nil; e = e.next {
			q.file(e, s)
		}
	}
	return q.index[s][k].first
}

// Receives holds receives that wait for a message. The zero value is empty.
type Receives[T any] struct{ queue[T] }

// Find returns the earliest receive that accepts a message, or nil.
func (q *Receives[T]) Find(message Key) *Entry[T] {
	e := q.all.first
	for range scanLimit {
		if e == nil || e.Key.Accepts(message) {
			return e
		}
		e = e.next
	}
	var best *Entry[T]
	for s := range numShapes {
		if e := q.lookup(message.widen(s), exact); e != nil && (best == nil || e.order < best.order) {
			best = e
		}
	}
	return best
}

// Messages holds messages that wait for a receive. The zero value is empty.
type Messages[T any] struct{ queue[T] }

// Find returns the earliest message that a pattern accepts, or nil.
func (q *Messages[T]) Find(pattern Key) *Entry[T] {
	e := q.all.first
	for range scanLimit {
		if e == nil || pattern.Accepts(e.Key) {
			return e
		}
		e = e.next
	}
	return q.lookup(pattern, pattern.shape())
}
