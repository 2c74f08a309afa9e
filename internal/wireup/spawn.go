package wireup

import (
	"slices"
	"strings"
)

// Spawn is a rank's request for a new job in the same launch.
type Spawn struct {
	Parent   Parent
	Programs []SpawnProgram
}

// SpawnProgram is one program of a Spawn.
type SpawnProgram struct {
	Args   []string // with the command first
	Env    []string // NAME=VALUE, to add
	Ranks  int
	NotMPI bool // the parent does not wait for it to call MPI_Init

	// From the info keys wdir, path, host, map_by, rank_by and bind_to; empty if not given.
	Dir, Path, Hosts      string
	MapBy, RankBy, BindTo string
	Ignored               []string // other keys, that would change where or how the ranks run
}

// Pattern returns the ranks for each resource, such as "2:node", that Open MPI's info keys ask for, or "".
func Pattern(info map[string]string) string {
	if n := info["npernode"]; n != "" {
		return n + ":node"
	}
	return info["ppr"]
}

// Variables returns the NAME=VALUE entries in Open MPI's info key env.
func Variables(info map[string]string) []string {
	return strings.FieldsFunc(info["env"], func(r rune) bool { return r == '\n' })
}

// Parent is the rank that asked for a job.
type Parent struct {
	Job    string
	Rank   int
	Preput []Entry `cbor:",omitempty"` // what the new job's table starts with
	// Library is that of the rank, if it waits for the new job to connect.
	Library Library `cbor:",omitempty"`
}

// Spawn asks for a new job on behalf of a local rank, and calls done with its name.
func (s *Store) Spawn(rank int, programs []SpawnProgram, preput []Entry, done func(job string, err error)) {
	if err := checkSpawn(programs, preput); err != nil {
		done("", err)
		return
	}
	parent := Parent{Job: s.job.Name, Rank: rank, Preput: preput}
	if !slices.ContainsFunc(programs, func(p SpawnProgram) bool { return p.NotMPI }) {
		s.lock()
		parent.Library = s.peers[rank].library
		s.unlock()
	}
	s.events.Spawn(Spawn{parent, programs}, done)
}

func checkSpawn(programs []SpawnProgram, preput []Entry) error {
	if len(programs) == 0 {
		return ErrSpawn
	}
	size := 0
	for _, e := range preput {
		size += e.cost()
	}
	for _, p := range programs {
		if len(p.Args) == 0 || p.Args[0] == "" || p.Ranks < 1 {
			return ErrSpawn
		}
		for _, text := range slices.Concat(p.Args, p.Env, p.Ignored,
			[]string{p.Dir, p.Path, p.Hosts, p.MapBy, p.RankBy, p.BindTo}) {
			size += len(text) + wordOverhead
		}
	}
	if size > MaxSpawnBytes {
		return ErrLimit
	}
	return nil
}
