package core

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/fileio"
)

// File is an open file, with the two communicators that it has to itself: one for the program's calls, and one
// for those that go on in the background.
type File struct {
	*fileio.File
	front, back *Comm
}

// OpenFile opens a file on all ranks. If it fails for one rank it fails for all.
func (c *Comm) OpenFile(o fileio.Opening) (*File, error) {
	if c.inter != nil {
		return nil, errInter
	}
	front, err := c.split(comm.OpenFile, 0, 0, 0)
	if err != nil {
		return nil, err
	}
	back, err := c.split(comm.OpenFile, 0, 0, 0)
	if err != nil {
		return nil, cmp.Or(err, front.Close())
	}
	back.context = back.context.ForService()
	back.runner = coll.NewRunner(back.context, &back.group.hierarchy, &c.Instance.areas)
	front.setLabel("the file " + o.Name)
	back.setLabel("the file " + o.Name)
	f, err := fileio.Open(front.team(), back.team(), o)
	if err != nil {
		return nil, cmp.Or(err, front.Close(), back.Close())
	}
	return &File{f, front, back}, nil
}

func (c *Comm) team() fileio.Team {
	c.context.MakePrivate()
	return fileio.Team{Context: c.context, Runner: c.runner}
}

// Group returns the ranks that have opened the file.
func (f *File) Group() *Group { return f.front.group }

// Close waits for all ranks, and frees the file even if it fails.
func (f *File) Close() error { return cmp.Or(f.File.Close(), f.front.Close(), f.back.Close()) }
