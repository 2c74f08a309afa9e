package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
)

// maxWrapperArgs is how far into its arguments a command such as env or numactl may name the real program.
const maxWrapperArgs = 16

// libraries is where this host has the C libraries that runs have asked for.
type libraries struct {
	mu   sync.Mutex
	dirs map[link.Library]string
	home string // for those that were sent
}

// useLibrary turns a program to muster's C library, if the job asks for that or the program would not find it.
func (j *job) useLibrary(p *program) (err error) {
	var dir string
	var more []string
	if j.Library != nil {
		dir, err = j.run.agent.library(*j.Library)
		more = []string{"MUSTER_LIBMPI=muster"} // for a launch inside a rank
	} else if lacked := j.lackedBy(p, p.getenv("LD_LIBRARY_PATH")); lacked != "" {
		dir, err = j.run.agent.library(link.Library{Dir: lacked})
	}
	p.override = slices.Concat(p.override, more, clib.Redirect(dir, p.getenv))
	return err
}

func (j *job) lackedBy(p *program, libraryPath string) string {
	files := []string{p.path}
	if j.Remote {
		files = append(files, p.args[1:min(len(p.args), maxWrapperArgs)]...)
	}
	for _, file := range files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(p.dir, file)
		}
		if lacked := clib.Lacked(file, libraryPath); lacked != "" {
			return lacked
		}
	}
	return ""
}

// library returns the folder that holds a library here. The launcher sends one that this host lacks.
func (a *agent) library(wanted link.Library) (dir string, err error) {
	all := &a.libraries
	all.mu.Lock()
	defer all.mu.Unlock()
	if dir = all.dirs[wanted]; dir != "" {
		return dir, nil
	}
	if clib.Holds(wanted.Dir, wanted.Sum) {
		return wanted.Dir, nil
	}
	if tree, err := clib.Find(); err == nil && wanted.Sum == clib.Sum() {
		return tree.Lib(), nil
	}
	if dir, err = a.fetchLibrary(wanted); err != nil {
		return "", err
	}
	if all.dirs == nil {
		all.dirs = map[link.Library]string{}
	}
	all.dirs[wanted] = dir
	return dir, nil
}

func (a *agent) fetchLibrary(lacked link.Library) (string, error) {
	a.link.Send(link.Report{Lacks: &lacked})
	stream, err := a.streams.take(link.Header{Kind: link.Libraries}, a.link.Closed())
	if err != nil {
		return "", err
	}
	defer stream.Close()
	bundle, err := link.ReadMessage[link.Bundle](stream)
	if err != nil {
		return "", fmt.Errorf("the C library did not arrive: %w", err)
	} else if bundle.Failure != nil {
		return "", bundle.Failure
	}
	dir, err := a.executableHome()
	if err == nil {
		dir, err = os.MkdirTemp(dir, "library")
	}
	if err == nil {
		err = clib.Unpack(dir, bundle.Files)
	}
	if err != nil {
		return "", fmt.Errorf("cannot store a copy of the C library: %w", err)
	}
	return dir, nil
}

// executableHome is home, unless code may not run from there: the survey cannot know what programs will need.
func (a *agent) executableHome() (dir string, err error) {
	if a.libraries.home != "" {
		return a.libraries.home, nil
	}
	var fs unix.Statfs_t
	if dir, err = a.home(); err == nil && unix.Statfs(dir, &fs) == nil && fs.Flags&unix.ST_NOEXEC != 0 {
		dir, err = a.scratch.create(true)
	}
	a.libraries.home = dir
	return dir, err
}
