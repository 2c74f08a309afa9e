package face

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// command reads one program to spawn.
func command(name, argv Address, ranks int, info *Info) (core.Command, error) {
	if !name.real() {
		return core.Command{}, errNull("the command")
	}
	c := core.Command{Args: []string{name.text()}, Ranks: ranks, Info: map[string]string{}}
	for ; argv != 0 && load[Address](argv) != 0; argv += 8 {
		c.Args = append(c.Args, load[Address](argv).text())
	}
	for _, e := range info.all() {
		if e.value != "" { // an empty one asks for nothing, and would end Hydra
			c.Info[e.key] = e.value
		}
	}
	if handler := c.Info[initialHandler]; handler != "" {
		c.Info["env"] = strings.TrimPrefix(c.Info["env"]+"\n"+comm.Variable(initialHandler)+"="+handler, "\n")
	}
	return c, nil
}

// CommSpawn is MPI_Comm_spawn.
func (l *Library) CommSpawn(name, argv Address, ranks int, info *Info, root int, c *Comm,
	codes Address) (*Comm, error) {
	return l.spawn(c, root, codes, func() ([]core.Command, error) {
		one, err := command(name, argv, ranks, info)
		return []core.Command{one}, err
	})
}

// CommSpawnMultiple is MPI_Comm_spawn_multiple.
func (l *Library) CommSpawnMultiple(n int, names, argvs Address, ranks Ints, infos Handles[*Info], root int, c *Comm,
	codes Address) (*Comm, error) {
	return l.spawn(c, root, codes, func() ([]core.Command, error) {
		if n < 1 {
			return nil, errclass.Arg.Errorf("there must be at least one command, not %d", n)
		} else if !names.real() || !infos.at.real() {
			return nil, errNull("the array of commands or of infos")
		}
		counts, err := ranks.read(n)
		commands := make([]core.Command, n)
		for i := 0; i < n && err == nil; i++ {
			var argv Address
			if argvs != 0 {
				argv = slice[Address](argvs, n)[i]
			}
			commands[i], err = command(slice[Address](names, n)[i], argv, counts[i], infos.get(i))
		}
		return commands, err
	})
}

// spawn starts what read returns at root, and stores a code for each rank that was asked for.
func (l *Library) spawn(c *Comm, root int, codes Address, read func() ([]core.Command, error)) (*Comm, error) {
	if err := c.checkRoot(root); err != nil {
		return nil, err
	}
	var commands []core.Command
	var failure error
	if c.Rank() == root {
		commands, failure = read()
	}
	children, err := l.child(c)(c.Spawn(commands, failure, root))
	var asked int
	if err == nil {
		asked = children.Peers().Size()
	} else if errclass.Of(err) == errclass.Spawn { // all ranks have failed so, and only root knows the number
		for _, one := range commands {
			asked += one.Ranks
		}
		b, lost := c.BcastBlob(core.Blob{Bytes: binary.LittleEndian.AppendUint64(nil, uint64(asked))}, root)
		if lost == nil {
			asked = int(binary.LittleEndian.Uint64(b))
		}
	}
	if codes.real() {
		copy(slice[int32](codes, asked), slices.Repeat([]int32{int32(l.code(err))}, asked))
	}
	return children, err
}

// checkRoot is for the calls that meet another group.
func (c *Comm) checkRoot(root int) error {
	if err := c.Group().CheckRank(root); err != nil {
		return errclass.Root.Errorf("%w", err)
	}
	return nil
}

// CommGetParent is MPI_Comm_get_parent.
func (l *Library) CommGetParent() (*Comm, error) {
	if _, err := l.joined(); err != nil {
		return nil, err
	}
	if p := l.parent; p != nil && l.Comms.get(p.handle) == p { // it may have been freed
		return p, nil
	}
	return nil, nil
}
