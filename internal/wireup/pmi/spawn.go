package pmi

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxSpawnLines bounds one spawn request, which has a line for each argument.
const maxSpawnLines = 1 << 16

// spawnRequest gathers a request, which comes as one block of lines for each program.
type spawnRequest struct {
	programs     []wireup.SpawnProgram
	preput       map[string]string
	lines, bytes int
}

// spawn serves the block after a line mcmd=spawn. Only the last block gets a reply.
func (s *session) spawn() error {
	f, err := s.readBlock()
	if err != nil {
		return err
	}
	s.spawning.programs = append(s.spawning.programs, spawnProgram(f))
	if len(s.spawning.preput) == 0 { // older clients repeat these in each block, newer ones do not
		s.spawning.preput = f.numbered("preput")
	}
	if f["totspawns"] != f["spawnssofar"] {
		return nil
	}
	var preput []wireup.Entry
	for key, value := range s.spawning.preput {
		preput = append(preput, wireup.Entry{Scope: wireup.Shared, Key: []byte(key), Value: []byte(value)})
	}
	programs, reply := s.spawning.programs, s.hold()
	s.spawning = spawnRequest{}
	s.store.Spawn(s.rank, programs, preput, func(_ string, err error) {
		if err != nil {
			reply(formatLine("spawn_result", "rc", "-1")) // the reason might not fit a line
			return
		}
		reply(formatLine("spawn_result", "rc", "0"))
	})
	return nil
}

// readBlock reads lines of key=value up to endcmd. A value may hold spaces.
func (s *session) readBlock() (fields, error) {
	f := fields{}
	for {
		line, err := readLine(s.in)
		if err != nil {
			return nil, err
		}
		s.spawning.lines++
		s.spawning.bytes += len(line)
		if s.spawning.lines > maxSpawnLines || s.spawning.bytes > wireup.MaxSpawnBytes {
			return nil, fmt.Errorf("%w: a spawn request has more than %d lines or %d bytes", errProtocol, maxSpawnLines,
				wireup.MaxSpawnBytes)
		}
		if strings.TrimSpace(line) == "endcmd" {
			return f, nil
		}
		key, value, _ := strings.Cut(line, "=")
		f[strings.TrimSpace(key)] = value
	}
}

func spawnProgram(f fields) wireup.SpawnProgram {
	info := f.numbered("info")
	p := wireup.SpawnProgram{Args: []string{f["execname"]}, Dir: info["wdir"], Path: info["path"], Hosts: info["host"]}
	if p.Hosts == "" {
		p.Hosts = info["hosts"] // Hydra's key for a list
	}
	// Open MPI's keys come from its programs, when they run on muster's library.
	p.MapBy, p.RankBy, p.BindTo = info["map_by"], info["rank_by"], info["bind_to"]
	if pattern := wireup.Pattern(info); pattern != "" {
		p.MapBy = "ppr:" + pattern
	}
	// The key soft only allows fewer ranks, and all are started.
	for _, key := range []string{"add-host", "add-hostfile", "arch", "file", "hostfile"} {
		if _, given := info[key]; given {
			p.Ignored = append(p.Ignored, key)
		}
	}
	for i := 0; info[envKey(i)] != ""; i++ {
		p.Env = append(p.Env, info[envKey(i)])
	}
	p.Ranks, _ = strconv.Atoi(f["nprocs"]) // the store refuses 0
	for {
		arg, ok := f["arg"+strconv.Itoa(len(p.Args))]
		if !ok {
			return p
		}
		p.Args = append(p.Args, arg)
	}
}

// envKey names a line of Open MPI's info key env, since a value cannot hold several.
func envKey(line int) string { return "muster_env_" + strconv.Itoa(line) }

// numbered returns the pairs given as kind_key_0, kind_val_0 and so on.
func (f fields) numbered(kind string) map[string]string {
	pairs := map[string]string{}
	for i := 0; ; i++ {
		key, ok := f[kind+"_key_"+strconv.Itoa(i)]
		if !ok {
			return pairs
		}
		pairs[key] = f[kind+"_val_"+strconv.Itoa(i)]
	}
}
