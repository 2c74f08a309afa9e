package pmi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// threadKey names the field by which a client matches a reply to one of its threads.
const threadKey = "thrid" //nolint:misspell // short for thread id

// response formats the reply to a PMI-2 request. The pairs go only with success.
func response(request fields, err error, pairs ...string) string {
	if err != nil {
		pairs = []string{"rc", "-1", "errmsg", err.Error()}
	} else {
		pairs = append(pairs, "rc", "0")
	}
	if thread, ok := request[threadKey]; ok {
		pairs = append([]string{threadKey, thread}, pairs...)
	}
	return formatFrame(request["cmd"]+"-response", pairs...)
}

func found(request fields, value string, ok bool) string {
	if !ok {
		return response(request, nil, "found", "FALSE")
	}
	return response(request, nil, "found", "TRUE", "value", value)
}

// nextFrame serves one PMI-2 request.
func (s *session) nextFrame() error {
	body, err := readFrame(s.in)
	if err != nil {
		return err
	}
	f, job := parseFrame(body), s.store.Job()
	switch f["cmd"] {
	case "":
		return fmt.Errorf("%w: a message has no command", errProtocol)
	case "fullinit":
		s.write(response(f, nil, "pmi-version", "2", "pmi-subversion", "0",
			"rank", strconv.Itoa(s.rank), "size", strconv.Itoa(job.Size()),
			"appnum", strconv.Itoa(job.Program(s.rank)), "debugged", "FALSE", "pmiverbose", "FALSE"))
	case "job-getid":
		s.write(response(f, nil, "jobid", job.Name))
	case "kvs-put":
		s.write(response(f, s.store.Put(s.rank, f["key"], f["value"])))
	case "kvs-fence":
		reply := s.hold()
		s.barrier(func(err error) { reply(response(f, err)) })
	case "kvs-get":
		value, ok := s.value(f["key"])
		s.write(found(f, value, ok && (f["jobid"] == "" || f["jobid"] == job.Name)))
	case "info-getjobattr":
		value, ok := s.jobAttribute(f["key"])
		s.write(found(f, value, ok))
	case "info-putnodeattr":
		s.write(response(f, s.store.PutAttribute(s.rank, f["key"], f["value"])))
	case "info-getnodeattr":
		reply := s.hold()
		s.store.Attribute(f["key"], strings.EqualFold(f["wait"], "TRUE"), func(value string, err error) {
			reply(found(f, value, !errors.Is(err, wireup.ErrNotFound)))
		})
	case "name-publish":
		reply := s.hold()
		s.publish(f["name"], f["port"], func(err error) { reply(response(f, err)) })
	case "name-unpublish":
		reply := s.hold()
		s.unpublish(f["name"], func(err error) { reply(response(f, err)) })
	case "name-lookup":
		reply := s.hold()
		// MPICH reads the port from one field, and Slurm from another.
		s.lookup(f["name"], func(port string, err error) {
			reply(response(f, err, "found", "TRUE", "port", port, "value", port))
		})
	case "abort":
		s.store.Abort(s.rank, 1, f["msg"]) // PMI-2 carries no code
	case "finalize":
		s.v2 = false // the rank's next program starts with a line again
		s.store.Events().Finalized(s.rank)
		s.write(response(f, nil))
	default:
		s.write(response(f, errUnsupported))
	}
	return nil
}

func (s *session) jobAttribute(key string) (string, bool) {
	switch key {
	case "PMI_process_mapping":
		return processMapping(s.store.Job())
	case "universeSize":
		size := s.store.Job().PMIUniverse
		return strconv.Itoa(size), size > 0
	}
	return "", false
}
