package pmix

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

func (c *connection) Universe() int { return c.universe }
func (c *connection) Program() int  { return c.program }

func (c *connection) ParentPort() (string, error) { return c.parentPort, nil }

// callInTurn is call for those that do not hold the lock.
func (c *connection) callInTurn(name string, request *encoder) (*decoder, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.call(name, request)
}

// directives translates MPI's info keys, and returns keys and values in turn. Open MPI's launchers
// take some only for the whole job, and those are the first command's.
func directives(info map[string]string, job bool) (pairs []string) {
	all := [][2]string{
		{"pmix.host", cmp.Or(info["host"], info["hosts"])}, {"pmix.hostfile", info["hostfile"]},
		{"pmix.addhost", info["add-host"]}, {"pmix.addhostfile", info["add-hostfile"]},
	}
	if job {
		all = [][2]string{
			{"pmix.mapby", info["map_by"]}, {"pmix.rankby", info["rank_by"]}, {"pmix.bindto", info["bind_to"]},
			{"pmix.ppr", wireup.Pattern(info)},
		}
	}
	for _, pair := range all {
		if pair[1] != "" {
			pairs = append(pairs, pair[:]...)
		}
	}
	return pairs
}

// texts adds infos whose values are strings, given keys and values in turn.
func (e *encoder) texts(pairs []string) *encoder {
	for i := 0; i < len(pairs); i += 2 {
		e.info(pairs[i], typeString).string(pairs[i+1])
	}
	return e
}

func (e *encoder) strings(list []string) *encoder {
	for _, s := range list {
		e.string(s)
	}
	return e
}

// app adds what decoder.app reads.
func (e *encoder) app(command wireup.Command, port, cwd string) {
	env, own := append(wireup.Variables(command.Info), wireup.ParentVariable+"="+port), directives(command.Info, false)
	e.string(located(command)).typ(typeInt32).u32(uint32(len(command.Args))).strings(command.Args)
	e.u32(uint32(len(env))).strings(env).string(cmp.Or(command.Info["wdir"], cwd))
	e.typ(typeInt32).u32(uint32(command.Ranks)).size(uint64(len(own) / 2)).texts(own)
}

// located applies the info key path on this host, since PMIx has nothing like it.
func located(command wireup.Command) string {
	name := command.Args[0]
	for dir := range strings.SplitSeq(command.Info["path"], ":") {
		if dir == "" || strings.Contains(name, "/") {
			continue
		}
		if info, err := os.Stat(dir + "/" + name); err == nil && !info.IsDir() {
			return dir + "/" + name
		}
	}
	return name
}

func (c *connection) Spawn(commands []wireup.Command, port string) error {
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	common := directives(commands[0].Info, true)
	request := ask(cmdSpawn).list(len(common) / 2).texts(common).list(len(commands))
	for _, command := range commands {
		request.app(command, port, cwd)
	}
	_, err = c.callInTurn("spawn", request)
	return err
}

// askNames starts a request about a service.
func askNames(cmd command) *encoder { return ask(cmd).field().u32(uint32(os.Geteuid())) }

func (c *connection) Publish(service, port string) error {
	_, err := c.callInTurn("publish", askNames(cmdPublish).list(1).texts([]string{wireKey(service), port}))
	return err
}

func (c *connection) Unpublish(service string) error {
	_, err := c.callInTurn("unpublish", askNames(cmdUnpublish).field().size(1).field().string(wireKey(service)).list(0))
	return err
}

func (c *connection) Lookup(service string) (string, error) {
	d, err := c.callInTurn("lookup", askNames(cmdLookup).field().size(1).field().string(wireKey(service)).list(0))
	if err != nil {
		return "", err
	}
	found := readList(d, func() value {
		d.proc()
		d.string()
		return d.value()
	})
	if d.err != nil {
		return "", fmt.Errorf("pmix: lookup: %w", d.err)
	} else if len(found) == 0 || found[0].typ != typeString {
		return "", wireup.ErrNotFound
	}
	return found[0].text, nil
}
