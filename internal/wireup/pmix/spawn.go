package pmix

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// spawn serves list(info) list(app). The reply names the new job, which the
// client learns about when it connects to it.
func (c *session) spawn(r *request) error {
	if len(r.b) > wireup.MaxSpawnBytes {
		return wireup.ErrLimit
	}
	common := r.infos()
	programs := readList(&r.decoder, func() wireup.SpawnProgram { return r.app(common) })
	if r.err != nil {
		return r.err
	}
	c.store.Spawn(c.rank, programs, nil, func(job string, err error) {
		if err == nil {
			r.reply(success().field().string(job).b)
			return
		}
		why := statusFailed
		if errors.Is(err, wireup.ErrLimit) {
			why = statusNoResource
		}
		// Clients read a name even so, and complain unless there is a null one.
		r.reply(new(encoder).field().status(why).field().u32(0).b)
	})
	return nil
}

// app reads one program: its command, arguments, variables, directory, number
// of ranks and infos. Its own infos go before those common to all programs.
func (d *decoder) app(common infos) wireup.SpawnProgram {
	command := d.string()
	args := d.strings(d.size())
	env := d.strings(uint64(d.u32()))
	dir, ranks := d.string(), int32(d.size())
	var own infos
	for n := d.count(); n > 0 && d.err == nil; n-- {
		own = append(own, d.info())
	}
	text := func(key string) string { return cmp.Or(own.get(key).text, common.get(key).text) }
	p := wireup.SpawnProgram{
		Args: append([]string{command}, args[min(1, len(args)):]...), // the first repeats the command
		Env:  env, Ranks: int(ranks), Dir: cmp.Or(text("pmix.wdir"), dir), Hosts: text("pmix.host"),
		MapBy: text("pmix.mapby"), RankBy: text("pmix.rankby"), BindTo: text("pmix.bindto"),
	}
	// Open MPI tells its children where it waits for them.
	awaited := slices.ContainsFunc(env, func(entry string) bool {
		return strings.HasPrefix(entry, wireup.ParentVariable+"=")
	})
	p.NotMPI = !awaited || own.flag("pmix.nonpmi") || common.flag("pmix.nonpmi")
	if pattern := text("pmix.ppr"); pattern != "" { // from npernode too
		p.MapBy = "ppr:" + pattern
	}
	for key, name := range ignoredKeys() {
		_, inOwn := own.find(key)
		if _, inCommon := common.find(key); inOwn || inCommon {
			p.Ignored = append(p.Ignored, name)
		}
	}
	slices.Sort(p.Ignored)
	return p
}

// ignoredKeys gives the MPI info key behind each of PMIx's that muster does not act on.
func ignoredKeys() map[string]string {
	return map[string]string{
		"pmix.hostfile": "hostfile", "pmix.addhost": "add-host", "pmix.addhostfile": "add-hostfile",
		"pmix.mapper": "mapper", "pmix.prefix": "ompi_prefix", "pmix.preloadbin": "ompi_preload_binary",
		"pmix.preloadfiles": "ompi_preload_files", "pmix.stdin": "ompi_stdin_target", "pmix.dispmap": "display_map",
	}
}

func (d *decoder) strings(n uint64) []string {
	if n > maxList {
		d.fail(errMalformed, "a list claims %d elements", n)
	}
	var list []string
	for ; n > 0 && d.err == nil; n-- {
		list = append(list, d.string())
	}
	return list
}

// connect serves list(proc) list(info). It is a fence whose reply describes the
// other jobs, each in a [bytes], so that the client knows who shares its host.
func (c *session) connect(r *request) error {
	f, directives, err := c.readFence(r, "connect")
	if err != nil {
		return err
	}
	c.store.Fence(c.rank, f, func(_ uint64, err error) {
		if err != nil {
			r.done(err)
			return
		}
		c.introduce(r, success(), f.Parties)
	})
	r.expire(directives, nil)
	return nil
}

// introduce adds the parties' jobs to a reply, one after the other, and sends it.
func (c *session) introduce(r *request, reply *encoder, parties []wireup.Party) {
	if len(parties) == 0 {
		r.reply(reply.b)
		return
	}
	c.server.view(parties[0].Job, func(v view, err error) {
		if err != nil {
			r.done(err)
			return
		}
		if v.foreign() {
			reply.field().bytes(v.jobData())
		}
		c.introduce(r, reply, parties[1:])
	})
}
