package pmi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// parentKey is MPICH's. With it, a parent and a child of different libraries fail at once, and do not wait.
const parentKey = "PARENT_ROOT_PORT_NAME"

// number asks for one, and returns -1 if the launcher has none.
func (c *client) number(cmd, key string) int {
	reply, _ := c.call(cmd, "get_"+cmd)
	n, err := strconv.ParseInt(reply[key], 10, 32)
	if err != nil {
		return -1
	}
	return max(int(n), -1)
}

func (c *client) Program() int { return c.number("appnum", "appnum") }

func (c *client) Universe() int {
	n := c.number("universe_size", "size")
	// Like Hydra, muster tells PMI of no universe unless it is asked to. A program for Open MPI expects one.
	if n <= 0 && c.getenv("OMPI_COMM_WORLD_RANK") == strconv.Itoa(c.rank) {
		n, _ = strconv.Atoi(c.getenv("OMPI_UNIVERSE_SIZE"))
	}
	return max(n, 0)
}

func (c *client) ParentPort() (string, error) {
	if spawned := c.getenv("PMI_SPAWNED"); spawned == "" || spawned == "0" {
		return "", nil
	}
	reply, err := c.call("get_result", "get", "kvsname", c.job, "key", parentKey)
	if port := cmp.Or(reply["value"], c.getenv(wireup.ParentVariable)); port != "" { // the parent may speak PMIx
		return port, nil
	}
	return "", cmp.Or(err, errors.New("pmi: the job was spawned, but has no parent's port"))
}

func (c *client) Spawn(commands []wireup.Command, port string) error {
	var request strings.Builder
	for i, command := range commands {
		if c.getenv("MUSTER_RANK") == "" {
			if err := checkForHydra(command); err != nil {
				return err
			}
		}
		for _, line := range spawnBlock(command, i, len(commands), port) {
			if strings.Contains(line, "\n") {
				return fmt.Errorf("PMI cannot pass on a line end, as in %.100q", line)
			} else if len(line) >= maxMessage {
				return fmt.Errorf("PMI cannot pass on the %d bytes that start with %.40q", len(line), line)
			}
			request.WriteString(line + "\n")
		}
	}
	if request.Len() > wireup.MaxSpawnBytes {
		return wireup.ErrLimit
	}
	_, err := c.exchange("spawn_result", "spawn", request.String())
	return err
}

// checkForHydra refuses what would make that launcher hang, or end the job without saying why.
func checkForHydra(command wireup.Command) error {
	for _, arg := range command.Args {
		if arg == "" || len(arg) > maxLine-len("execname=\n") {
			return fmt.Errorf("this launcher takes no argument of %d bytes; use `muster run`", len(arg))
		}
	}
	if name := command.Args[0]; filepath.IsAbs(name) && command.Info["host"] == "" && command.Info["hosts"] == "" {
		_, err := os.Stat(name)
		return err
	}
	return nil
}

// spawnBlock returns the lines for command number i of n.
func spawnBlock(command wireup.Command, i, n int, port string) []string {
	lines := []string{"mcmd=spawn"}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	add("nprocs=%d", command.Ranks)
	add("execname=%s", command.Args[0])
	add("totspawns=%d", n)
	add("spawnssofar=%d", i+1)
	add("argcnt=%d", len(command.Args)-1)
	for k, arg := range command.Args[1:] {
		add("arg%d=%s", k+1, arg)
	}
	add("preput_num=1")
	add("preput_key_0=%s", parentKey)
	add("preput_val_0=%s", port)
	info := map[string]string{}
	maps.Copy(info, command.Info)
	delete(info, "env")
	for k, entry := range wireup.Variables(command.Info) {
		info[envKey(k)] = entry
	}
	add("info_num=%d", len(info))
	for k, key := range slices.Sorted(maps.Keys(info)) {
		add("info_key_%d=%s", k, key)
		add("info_val_%d=%s", k, info[key])
	}
	return append(lines, "endcmd")
}

// callNames is call for a request about a service. Its words are escaped, since a line is split at spaces.
func (c *client) callNames(verb string, pairs ...string) (fields, error) {
	for i := 1; i < len(pairs); i += 2 {
		pairs[i] = url.QueryEscape(pairs[i])
	}
	request := formatLine(verb+"_name", pairs...)
	if len(request) >= maxLine {
		return nil, fmt.Errorf("pmi: %s: the names do not fit a line of %d bytes", verb, maxLine)
	}
	return c.exchange(verb+"_result", verb, request)
}

func (c *client) Publish(service, port string) error {
	_, err := c.callNames("publish", "service", service, "port", port)
	return err
}

func (c *client) Unpublish(service string) error {
	_, err := c.callNames("unpublish", "service", service)
	return err
}

func (c *client) Lookup(service string) (string, error) {
	reply, err := c.callNames("lookup", "service", service)
	if errors.Is(err, wireup.ErrRefused) || err == nil && reply["port"] == "" {
		return "", wireup.ErrNotFound
	} else if err != nil {
		return "", err
	}
	return url.QueryUnescape(reply["port"])
}
