package agent

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
)

// program is a link.Program, found on this host.
type program struct {
	args     []string
	path     string
	dir      string
	env      []string // what all its ranks start from
	override []string
	terminal bool // its standard output should be one
}

func (j *job) resolve(index int, base []string) (*program, error) {
	spec := j.Programs[index]
	p := &program{args: spec.Args, dir: spec.Dir, override: spec.Env}
	if err := checkDir(p.dir); err != nil && spec.DirIsCaller {
		p.dir = cmp.Or(os.Getenv("HOME"), "/")
		j.link.Send(link.Report{Warning: fmt.Sprintf("some hosts lack %s, so their ranks start in the home directory", spec.Dir)})
	} else if err != nil {
		return nil, &link.Failure{Status: link.StatusUsage, Message: fmt.Sprintf("--wdir %s: %v", spec.Dir, err)}
	}
	p.env = overlay(base, []string{"PWD=" + p.dir, "OMPI_MCA_initial_wdir=" + p.dir})
	var err error
	path := lookup(overlay(p.env, p.override), "PATH")
	if spec.Size > 0 {
		p.path, err = j.receive(index)
	} else {
		p.path, err = find(spec, p.dir, path)
	}
	if err != nil {
		return nil, err
	}
	p.terminal = j.Terminal || linksOpenMPI(p.path)
	if len(j.Wrapper) > 0 {
		p.args = slices.Concat(j.Wrapper, []string{p.path}, p.args[1:])
		spec.Args = p.args
		p.path, err = find(spec, p.dir, path)
	}
	return p, err
}

func checkDir(dir string) error {
	return unix.Access(dir+"/.", unix.X_OK)
}

// find looks for a program as a shell does, and then, as mpirun does, in the working directory.
func find(spec link.Program, dir, path string) (string, error) {
	name := spec.Args[0]
	places := []string{dir, spec.CallerDir}
	if !strings.Contains(name, "/") {
		places = slices.Concat(filepath.SplitList(spec.Path), filepath.SplitList(cmp.Or(path, "/usr/local/bin:/usr/bin:/bin")), places)
	}
	var denied error
	for _, place := range places {
		candidate := name
		if !filepath.IsAbs(place) {
			place = dir + "/" + place
		}
		if !filepath.IsAbs(name) {
			candidate = place + "/" + name
		}
		info, err := os.Stat(candidate)
		switch {
		case err != nil:
		case info.IsDir():
			denied = cmp.Or(denied, errors.New("it is a directory"))
		case unix.Access(candidate, unix.X_OK) != nil:
			denied = cmp.Or(denied, errors.New("it is not executable; try chmod +x"))
		default:
			return candidate, nil
		}
	}
	switch {
	case name == "muster": // for `muster bench`, where muster is not installed
		return "/proc/" + strconv.Itoa(os.Getpid()) + "/exe", nil
	case denied != nil:
		return "", &link.Failure{Status: link.StatusCannotExecute, Message: fmt.Sprintf("cannot run %s: %v", name, denied)}
	case strings.Contains(name, "/"):
		return "", &link.Failure{Status: link.StatusNotFound, Message: fmt.Sprintf("cannot find the program %s from %s", name, dir)}
	}
	return "", &link.Failure{Status: link.StatusNotFound, Message: fmt.Sprintf("cannot find the program %s on PATH or in %s", name, dir)}
}

// receive stores an executable that the launcher sends.
func (j *job) receive(index int) (string, error) {
	spec := j.Programs[index]
	stream, ok := <-j.streams[link.File]
	if !ok {
		return "", io.ErrUnexpectedEOF
	}
	defer stream.Close()
	path := filepath.Join(j.dir, "program"+strconv.Itoa(index), filepath.Base(spec.Args[0]))
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.CopyN(io.MultiWriter(f, sum), stream, spec.Size)
	if err = errors.Join(err, f.Close()); err == nil && [32]byte(sum.Sum(nil)) != spec.Sum {
		err = errors.New("it arrived damaged")
	}
	if err != nil {
		return "", fmt.Errorf("cannot store a copy of %s: %w", spec.Args[0], err)
	}
	return path, nil
}

// linksOpenMPI reports whether an executable names Open MPI's library. Such a
// program gets a terminal, as from its own launcher, since promptOutput takes effect only in MPI_Init.
func linksOpenMPI(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	// The names of libraries follow the dynamic symbols, near the start of the file.
	head := make([]byte, 256<<10)
	n, _ := f.Read(head)
	return bytes.HasPrefix(head, []byte("\x7fELF")) && (bytes.Contains(head[:n], []byte("\x00libmpi.so.4")) || bytes.Contains(head[:n], []byte("\x00libmpi_mpifh.so")))
}
