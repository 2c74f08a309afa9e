package pmix

import (
	"slices"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxGroups bounds the groups that one rank is in.
const maxGroups = 1 << 16

// members returns the ranks that procs name, or none for the whole job.
func (c *session) members(procs []proc) ([]int, error) {
	var ranks []int
	var all, local bool
	for _, p := range procs {
		switch {
		case p.namespace != c.store.Job().Name:
			return nil, errUnsupported
		case p.rank == rankWildcard:
			all = true
		case p.rank == rankLocalNode || p.rank == rankLocalPeers:
			local = true
		default:
			ranks = append(ranks, int(p.rank))
		}
	}
	switch {
	case all:
		return nil, nil
	case local:
		return slices.Concat(ranks, c.store.Ranks()), nil
	}
	return ranks, nil
}

// fence serves list(proc) list(info). Within one job, connect and disconnect are
// no more than that. The reply has no data: the client then gets what it needs.
func (c *session) fence(r *request, name string) error {
	procs, directives := r.procs(), r.infos()
	if r.err != nil {
		return r.err
	}
	members, err := c.members(procs)
	if err != nil {
		return err
	}
	f := wireup.Fence{Name: []byte(name), Members: members, Collect: directives.flag("pmix.collect")}
	c.store.Fence(c.rank, f, func(_ uint64, err error) { r.done(err) })
	r.expire(directives, nil)
	return nil
}

// listsGroups reports whether the client's group messages carry the members, as they do from 4.2.4.
func (v version) listsGroups() bool { return v.atLeast(version{4, 2, 4}) }

// construct serves [id] list(proc) list(info), for MPI_Comm_create_from_group.
func (c *session) construct(r *request) error {
	id, procs, directives := r.field().string(), r.procs(), r.infos()
	if r.err != nil {
		return r.err
	}
	members, err := c.members(procs)
	if err != nil {
		return err
	}
	if len(c.groups) == maxGroups {
		return wireup.ErrLimit
	}
	if c.groups == nil {
		c.groups = map[string][]int{}
	}
	c.groups[id] = members
	f := wireup.Fence{Name: []byte("construct " + id), Members: members, Context: directives.flag("pmix.grp.actxid")}
	c.store.Fence(c.rank, f, func(context uint64, err error) {
		switch {
		case err != nil:
			r.done(err)
		case c.version.atLeast(version{6}):
			e := success().procs(procs).field()
			if f.Context {
				e.u8(1).field().size(context)
			} else {
				e.u8(0)
			}
			r.reply(e.list(0).b)
		case c.version.listsGroups():
			r.reply(success().procs(procs).field().size(context).b)
		default:
			r.reply(success().field().size(context).b)
		}
	})
	r.expire(directives, nil)
	return nil
}

// destruct serves [id], and ignores the rest, since older clients name no members.
func (c *session) destruct(r *request) error {
	id := r.field().string()
	if r.err != nil {
		return r.err
	}
	members, ok := c.groups[id]
	if !ok {
		return wireup.ErrNotFound
	}
	delete(c.groups, id)
	c.store.Fence(c.rank, wireup.Fence{Name: []byte("destruct " + id), Members: members}, func(_ uint64, err error) { r.done(err) })
	return nil
}
