package pmix

import "strings"

// maxTopic bounds the name by which duplicate messages are known.
const maxTopic = 1 << 10

// abort serves [status] [string] list(proc). It ends the whole job, whoever is listed.
func (c *session) abort(r *request) error {
	code, message := int32(r.field().u32()), r.field().string()
	if r.err != nil {
		return r.err
	}
	c.store.Abort(c.rank, int(code), message)
	r.done(nil)
	return nil
}

// notify serves [status] [range] list(info). Events are not relayed, so only
// one that stays inside its sender succeeds.
func (c *session) notify(r *request) error {
	const rangeProcess = 7
	r.field().u32()
	reach := r.field().u8()
	if r.err != nil {
		return r.err
	}
	if reach != rangeProcess {
		return errUnsupported
	}
	r.done(nil)
	return nil
}

// log serves [time] list(info) list(info). Open MPI 5 prints its errors this way.
func (c *session) log(r *request) error {
	r.field().take(8)
	messages, directives := r.infos(), r.infos()
	if r.err != nil {
		return r.err
	}
	var topic string
	if key := directives.get("pmix.log.key").text; key != "" && directives.flag("pmix.log.agg") {
		topic = key + "\x00" + directives.get("pmix.log.val").text
	}
	if len(topic) > maxTopic {
		topic = ""
	}
	var text strings.Builder
	for _, m := range messages {
		if m.key == "pmix.log.stderr" || m.key == "pmix.log.stdout" {
			text.WriteString(m.text)
		}
	}
	if text.Len() == 0 {
		return errUnsupported
	}
	c.store.Log(c.rank, topic, text.String())
	r.done(nil)
	return nil
}

// jobControl serves list(proc) list(info), but only to register files for
// removal. Open MPI 5 leaves its shared memory to that even after a clean exit.
func (c *session) jobControl(r *request) error {
	r.procs()
	directives := r.infos()
	if r.err != nil {
		return r.err
	}
	served := false
	for _, i := range directives {
		if isDir := i.key == "pmix.reg.cleanupdir"; isDir || i.key == "pmix.reg.cleanup" {
			served = true
			for path := range strings.SplitSeq(i.text, ",") {
				c.store.Cleanup(path, isDir && directives.flag("pmix.clnup.recurse"))
			}
		}
	}
	if !served {
		return errUnsupported
	}
	r.reply(success().list(0).b)
	return nil
}
