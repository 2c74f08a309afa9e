package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
)

// operation is what a request of the program's stands for.
type operation struct {
	call    *Call
	what    func() string // as in "a send to rank 1, tag 7"
	loans   []*loan
	ifFreed *Mistake // nil if the program may free the request
	then    func()   // if not nil, it runs under Checker.mu when the request has been completed
	number  int
	blamed  bool // a finding has told of it; Checker.mu guards this
}

// track returns r.
func (k *Checker) track(r comm.Request, o *operation) comm.Request {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.made++
	o.number, k.operations[r] = k.made, o
	return r
}

func (k *Checker) untrack(r comm.Request) *operation {
	k.mu.Lock()
	defer k.mu.Unlock()
	o := k.operations[r]
	delete(k.operations, r)
	return o
}

// Started notes a request that the current call has made, unless it is known.
func (k *Checker) Started(r comm.Request) {
	k.mu.Lock()
	known := k.operations[r] != nil
	k.mu.Unlock()
	if !known {
		k.track(r, &operation{call: k.Here(), what: func() string { return "an operation" }})
	}
}

// Completed follows a call that has told the program that a request is complete.
func (k *Checker) Completed(r comm.Request) {
	if o := k.untrack(r); o != nil {
		if k.end(k.Here, o.loans...); o.then != nil {
			k.mu.Lock()
			defer k.mu.Unlock()
			o.then()
		}
	}
}

// Collected is Completed for those of some requests that have been collected.
func (k *Checker) Collected(requests ...comm.Request) {
	for _, r := range requests {
		if !k.engine.Pending(r) {
			k.Completed(r)
		}
	}
}

// Freed follows a call that has freed a request which was active.
func (k *Checker) Freed(r comm.Request) {
	o := k.untrack(r)
	if o == nil {
		return
	}
	if k.end(nil, o.loans...); o.ifFreed != nil {
		k.Report(*o.ifFreed, k.Side(k.Here(), "frees the request"), k.Side(o.call, "has started %s", o.what()))
	}
}

// Canceled follows a call that has asked to cancel a request. The program may then free it.
func (k *Checker) Canceled(r comm.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if o := k.operations[r]; o != nil {
		o.ifFreed = nil
	}
}

// Joined says that one request stands for a receive and a send from now on.
func (k *Checker) Joined(both, receive, send comm.Request) {
	var joined *operation
	for _, r := range [...]comm.Request{receive, send} {
		if o := k.untrack(r); joined == nil {
			joined = o
		} else if o != nil {
			joined.loans = append(joined.loans, o.loans...)
		}
	}
	if joined != nil {
		k.track(both, joined)
	}
}

// object is something that the program should free.
type object struct {
	call   *Call
	what   string
	number int
}

// Made notes an object that the current call has made. Its key is a pointer, and what is as in "a datatype".
func (k *Checker) Made(key any, what string) {
	call := k.Here()
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, known := k.objects[key]; !known {
		k.made++
		k.objects[key] = object{call, what, k.made}
	}
}

// Maker returns the call that has made an object, or nil.
func (k *Checker) Maker(key any) *Call {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.objects[key].call
}

// Released undoes Made.
func (k *Checker) Released(key any) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.objects, key)
}

// audit reports what the program leaves behind, as the call end takes the rank out of its job.
func (k *Checker) audit(end *Call) {
	k.mu.Lock()
	operations, objects, windows := slices.Collect(maps.Values(k.operations)), slices.Collect(maps.Values(k.objects)),
		slices.Collect(maps.Keys(k.windows))
	clear(k.operations)
	clear(k.objects)
	clear(k.windows)
	for _, o := range operations {
		o.blamed = true
	}
	k.mu.Unlock()
	slices.SortFunc(operations, func(a, b *operation) int { return cmp.Compare(a.number, b.number) })
	for _, o := range operations {
		k.end(nil, o.loans...)
		k.Report(neverCompleted, k.Side(o.call, "starts %s", o.what()), k.Side(end, "comes while that is pending"))
	}
	for _, w := range windows {
		w.audit(end)
	}
	slices.SortFunc(objects, func(a, b object) int { return cmp.Compare(a.number, b.number) })
	counts := map[*Call]int{}
	for _, o := range objects {
		counts[o.call]++
	}
	for _, o := range objects {
		if n := counts[o.call]; n > 1 {
			k.Report(neverFreed, k.Side(o.call, "makes %s, and %d of those are left at the end", o.what, n))
		} else if n == 1 {
			k.Report(neverFreed, k.Side(o.call, "makes %s, which is left at the end", o.what))
		}
		delete(counts, o.call)
	}
}
