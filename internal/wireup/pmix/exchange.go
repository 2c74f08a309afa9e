package pmix

import (
	"errors"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// PMIx's scopes.
const (
	scopeLocal  = 1
	scopeRemote = 2
	scopeGlobal = 3
)

// commit serves [scope] [buffer of [kval]...], to the end.
func (c *session) commit(r *request) error {
	var entries []wireup.Entry
	for r.more() {
		scope := r.field().u8()
		r.field().u8() // the kind of buffer
		kvals, err := splitKvals(r.bytes())
		if err != nil {
			return err
		}
		for _, e := range kvals {
			if scope == scopeLocal || scope == scopeGlobal {
				e.Scope = wireup.SameHost
				entries = append(entries, e)
			}
			if scope == scopeRemote || scope == scopeGlobal {
				e.Scope = wireup.OtherHosts
				entries = append(entries, e)
			}
		}
		if len(entries) > maxList {
			return wireup.ErrLimit
		}
	}
	if r.err != nil {
		return r.err
	}
	if err := c.store.Commit(c.rank, entries); err != nil {
		return err
	}
	r.done(nil)
	return nil
}

// splitKvals makes an entry of each [kval], whose value is the whole field. A
// value of an unknown type has no known end, so it takes the rest with it.
func splitKvals(b []byte) ([]wireup.Entry, error) {
	var entries []wireup.Entry
	d := decoder{b: b}
	for d.more() {
		if len(entries) == maxList {
			return nil, wireup.ErrLimit
		}
		start := d.b
		key := d.field().string()
		d.value()
		entries = append(entries, wireup.Entry{Key: []byte(key), Value: d.since(start)})
	}
	if errors.Is(d.err, errMalformed) {
		return nil, d.err
	}
	return entries, nil
}

// get serves [namespace] [rank] list(info), and from newer clients [key]. The
// reply holds all of the rank's keys, and the client finds the one it wants.
func (c *session) get(r *request) error {
	target, directives := proc{r.field().string(), r.field().u32()}, r.infos()
	var key string
	if r.more() {
		key = r.field().string()
	}
	if r.err != nil {
		return r.err
	}
	c.server.view(target.namespace, func(v view, err error) {
		if err != nil || uint64(target.rank) >= uint64(v.Job.Size()) {
			r.done(wireup.ErrNotFound)
			return
		}
		c.getRank(r, v, target, key, directives)
	})
	r.expire(directives, nil)
	return nil
}

func (c *session) getRank(r *request, v view, target proc, key string, directives infos) {
	blob := new(encoder).field().proc(target)
	known := len(blob.b)
	v.describeRank(blob, int(target.rank))
	reserved := strings.HasPrefix(key, "pmix.")
	answer := func(entries []wireup.Entry, err error) {
		if err != nil {
			r.done(err)
			return
		}
		reply := success().field().bytes(addEntries(blob, entries).b)
		if v.foreign() && !c.version.atLeast(version{5}) {
			// These clients take this server for one from before 3.2, and so look for another job's key
			// under the wildcard rank. Later gets do not look there. Up to 3.1 they do not say which key.
			wanted := slices.DeleteFunc(slices.Clone(entries),
				func(e wireup.Entry) bool { return key != "" && string(e.Key) != key })
			if len(wanted) > 0 {
				wildcard := new(encoder).field().proc(proc{target.namespace, rankWildcard})
				reply.field().bytes(addEntries(wildcard, wanted).b)
			} else if key != "" && !reserved {
				r.done(wireup.ErrNotFound) // or it would find the last rank's
				return
			}
		}
		r.reply(reply.b)
	}
	// Reserved keys are the launcher's to give, so no commit is worth waiting for.
	if reserved {
		kvals, _ := splitKvals(blob.b[known:])
		for _, e := range kvals {
			if string(e.Key) == key {
				answer(nil, nil)
				return
			}
		}
		r.done(wireup.ErrNotFound)
		return
	}
	c.store.Get(wireup.Query{
		Job:   target.namespace,
		Rank:  int(target.rank),
		Key:   key,
		Fresh: directives.flag("pmix.get.refresh"),
		Wait:  !directives.flag("pmix.immediate") && (v.foreign() || int(target.rank) != c.rank),
	}, answer)
}

// refresh serves [namespace] [rank].
func (c *session) refresh(r *request) error {
	target := proc{r.field().string(), r.field().u32()}
	if r.err != nil {
		return r.err
	}
	c.store.Get(wireup.Query{Job: target.namespace, Rank: int(target.rank), Fresh: true},
		func(entries []wireup.Entry, err error) {
			r.reply(addEntries(new(encoder).field().status(statusOf(err)), entries).b)
		})
	return nil
}

func addEntries(e *encoder, entries []wireup.Entry) *encoder {
	for _, entry := range entries {
		e.raw(entry.Value)
	}
	return e
}
