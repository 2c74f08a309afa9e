package pmi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

var errUnsupported = errors.New("not supported")

// result formats a PMI-1 reply that can fail. The pairs go only with success.
func result(cmd string, err error, pairs ...string) string {
	if err != nil {
		return formatLine(cmd, "rc", "-1", "msg", strings.ReplaceAll(err.Error(), " ", "_"))
	}
	return formatLine(cmd, append([]string{"rc", "0", "msg", "success"}, pairs...)...)
}

// nextLine serves one PMI-1 request.
func (s *session) nextLine() error {
	line, err := readLine(s.in)
	if err != nil {
		return err
	}
	f, job := parseLine(line), s.store.Job()
	if f["mcmd"] == "spawn" {
		return s.spawn()
	}
	switch cmd := f["cmd"]; cmd {
	case "":
		return fmt.Errorf("%w: a line has no command", errProtocol)
	case "init":
		s.ours = f["library"] == wireup.Signature
		return s.init(f["pmi_version"])
	case "get_maxes":
		s.write(formatLine("maxes", "kvsname_max", strconv.Itoa(maxName),
			"keylen_max", strconv.Itoa(maxKey), "vallen_max", strconv.Itoa(maxValue)))
	case "get_appnum":
		s.write(formatLine("appnum", "appnum", strconv.Itoa(job.Program(s.rank))))
	case "get_universe_size":
		s.write(formatLine("universe_size", "size", strconv.Itoa(cmp.Or(job.PMIUniverse, -1))))
	case "get_my_kvsname":
		s.write(formatLine("my_kvsname", "kvsname", job.Name))
	case "put":
		s.write(result("put_result", s.store.Put(s.rank, f["key"], f["value"])))
	case "get":
		if value, ok := s.value(f["key"]); ok && f["kvsname"] == job.Name {
			s.write(result("get_result", nil, "value", value))
		} else {
			s.write(result("get_result", wireup.ErrNotFound))
		}
	case "barrier_in":
		if f["group"] != "" { // of subversion 2, which init does not offer
			s.write(result("barrier_out", errUnsupported))
			break
		}
		reply := s.hold()
		s.barrier(func(error) { reply(formatLine("barrier_out")) })
	case "publish_name":
		reply := s.hold()
		s.publish(f["service"], f["port"], func(err error) { reply(result("publish_result", err)) })
	case "unpublish_name":
		reply := s.hold()
		s.unpublish(f["service"], func(err error) { reply(result("unpublish_result", err)) })
	case "lookup_name":
		reply := s.hold()
		s.lookup(f["service"], func(port string, err error) { reply(result("lookup_result", err, "port", port)) })
	case "abort":
		s.abort(f)
	case "finalize":
		s.store.Events().Finalized(s.rank)
		s.write(formatLine("finalize_ack"))
	default:
		s.write(result(cmd+"_result", errUnsupported))
	}
	return nil
}

func (s *session) init(version string) error {
	switch version {
	case "1":
		s.join()
		s.write(formatLine("response_to_init", "pmi_version", "1", "pmi_subversion", "1", "rc", "0"))
	case "2":
		s.join()
		s.v2 = true
		s.write(formatLine("response_to_init", "pmi_version", "2", "pmi_subversion", "0", "rc", "0"))
	default:
		s.write(formatLine("response_to_init", "pmi_version", "1", "pmi_subversion", "1", "rc", "-1"))
		return fmt.Errorf("%w: version %.20q is neither 1 nor 2", errProtocol, version)
	}
	return nil
}

func (s *session) abort(f fields) {
	code, err := strconv.Atoi(f["exitcode"])
	if err != nil {
		code = 1
	}
	message := f["message"]
	// Our own client escapes its text, which then has no spaces.
	if plain, err := url.QueryUnescape(message); err == nil && !strings.Contains(message, " ") {
		message = plain
	}
	s.store.Abort(s.rank, code, message)
}
