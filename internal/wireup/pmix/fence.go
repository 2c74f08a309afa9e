package pmix

import (
	"github.com/muster-mpi/muster/internal/wireup"
)

// maxGroups bounds the groups that one rank is in.
const maxGroups = 1 << 16

// meeting returns a fence of the ranks that procs name.
func (c *session) meeting(name string, procs []proc) wireup.Fence {
	own := c.store.Job().Name
	ranks, whole := map[string][]int{}, map[string]bool{}
	local := false
	for _, p := range procs {
		if p.namespace == own && (p.rank == rankLocalNode || p.rank == rankLocalPeers) {
			local = true
			continue
		}
		ranks[p.namespace] = append(ranks[p.namespace], int(p.rank))
		if p.rank == rankWildcard {
			whole[p.namespace] = true
		}
	}
	if local {
		ranks[own] = append(ranks[own], c.store.Ranks()...)
	}
	f := wireup.Fence{Name: []byte(name)}
	for job, members := range ranks {
		if whole[job] {
			members = nil
		}
		if job == own && len(ranks) == 1 {
			f.Members = members
		} else {
			f.Parties = append(f.Parties, wireup.Party{Job: job, Members: members})
		}
	}
	return f
}

// readFence reads list(proc) list(info).
func (c *session) readFence(r *request, name string) (wireup.Fence, infos, error) {
	f, directives := c.meeting(name, r.procs()), r.infos()
	f.Collect = directives.flag("pmix.collect")
	return f, directives, r.err
}

// fence serves a fence or a disconnect. The reply has no data: the client then gets what it needs.
func (c *session) fence(r *request, name string) error {
	f, directives, err := c.readFence(r, name)
	if err != nil {
		return err
	}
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
	if len(c.groups) == maxGroups {
		return wireup.ErrLimit
	}
	if c.groups == nil {
		c.groups = map[string]wireup.Fence{}
	}
	c.groups[id] = c.meeting("destruct "+id, procs)
	f := c.meeting("construct "+id, procs)
	f.Context = directives.flag("pmix.grp.actxid")
	// Open MPI 6 tells the other members its own number for the communicator this way.
	const groupInfo = "pmix.grp.info"
	c.store.Gather(c.rank, f, directives.get(groupInfo).raw, func(g wireup.Gathered, err error) {
		switch context := g.Context; {
		case err != nil:
			r.done(err)
		case c.version.atLeast(version{6}):
			e := success().procs(procs).field()
			if f.Context {
				e.u8(1).field().size(context)
			} else {
				e.u8(0)
			}
			e.field().size(uint64(len(g.Offers)))
			for _, offer := range g.Offers {
				e.field().string(groupInfo).u32(0).raw(offer.Value) // an info: its key, flags and value
			}
			r.reply(e.b)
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
	f, ok := c.groups[id]
	if !ok {
		return wireup.ErrNotFound
	}
	delete(c.groups, id)
	c.store.Fence(c.rank, f, func(_ uint64, err error) { r.done(err) })
	return nil
}
