package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
)

const elfMagic = "\x7fELF"

// program is a link.Program, found on this host.
type program struct {
	args     []string
	path     string
	dir      string
	env      []string // what all its ranks start from
	override []string
	files    []int // the caller's descriptors that it gets
	terminal bool  // its standard output should be one
}

func (j *job) resolve(index int, base []string) (*program, error) {
	spec := j.Programs[index]
	p := &program{args: spec.Args, dir: spec.Dir, override: spec.Env}
	if err := checkDir(p.dir); err != nil && spec.DirIsCaller {
		p.dir = cmp.Or(os.Getenv("HOME"), "/")
		j.report(link.Report{Warning: fmt.Sprintf("some hosts lack %s, so their ranks start in the home directory",
			spec.Dir)})
	} else if err != nil {
		return nil, &link.Failure{Status: link.StatusUsage, Message: fmt.Sprintf("--wdir %s: %v", spec.Dir, err)}
	}
	p.env = overlay(base, []string{"PWD=" + p.dir, "OMPI_MCA_initial_wdir=" + p.dir})
	var err error
	path := p.getenv("PATH")
	if spec.Image != nil {
		p.path, err = j.run.agent.awaitImage(*spec.Image)
	} else if p.path, err = Find(spec, p.dir, path); err != nil && j.Remote {
		if failure := link.AsFailure(err, 0); failure.Status == link.StatusNotFound {
			err = fmt.Errorf("%w; --preload-binary sends it from here", err)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := j.useLibrary(p); err != nil {
		return nil, err
	}
	p.files = namedFiles(j.run.agent.inherited, p)
	p.terminal = j.Terminal || linksOpenMPI(p.path)
	if len(j.Wrapper) > 0 {
		p.args = slices.Concat(j.Wrapper, []string{p.path}, p.args[1:])
		spec.Args = p.args
		p.path, err = Find(spec, p.dir, path)
	}
	return p, err
}

func checkDir(dir string) error {
	return unix.Access(dir+"/.", unix.X_OK)
}

// Find looks for a program as a shell does, and then, as mpirun does, in the working directory.
func Find(spec link.Program, dir, path string) (string, error) {
	name := spec.Args[0]
	places := []string{dir, spec.CallerDir}
	if !strings.Contains(name, "/") {
		places = slices.Concat(filepath.SplitList(spec.Path),
			filepath.SplitList(cmp.Or(path, "/usr/local/bin:/usr/bin:/bin")), places)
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
		case unix.Access(candidate, unix.X_OK) == nil:
			return candidate, nil
		case info.Mode().IsRegular() && needsInterpreter(candidate):
			denied = cmp.Or(denied, errors.New("it is not executable, and has no #! line; "+interpreterAdvice(name)))
		default:
			denied = cmp.Or(denied, errors.New("it is not executable; try chmod +x"))
		}
	}
	switch {
	case name == "muster": // for `muster bench`, where muster is not installed
		return "/proc/" + strconv.Itoa(os.Getpid()) + "/exe", nil
	case denied != nil:
		return "", &link.Failure{Status: link.StatusCannotExecute,
			Message: fmt.Sprintf("cannot run %s: %v", name, denied)}
	case strings.Contains(name, "/"):
		return "", &link.Failure{Status: link.StatusNotFound,
			Message: fmt.Sprintf("cannot find the program %s from %s", name, dir)}
	}
	return "", &link.Failure{Status: link.StatusNotFound,
		Message: fmt.Sprintf("cannot find the program %s on PATH or in %s", name, dir)}
}

// needsInterpreter reports whether the kernel would refuse a file whatever its mode.
func needsInterpreter(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, len(elfMagic))
	_, _ = f.Read(head) // what a short file lacks matches neither
	return string(head) != elfMagic && !bytes.HasPrefix(head, []byte("#!"))
}

func interpreterAdvice(name string) string {
	advice := "if it is a script, name its interpreter"
	if interpreter, ok := map[string]string{".py": "python3", ".sh": "sh"}[filepath.Ext(name)]; ok {
		return fmt.Sprintf("%s, as in `%s`", advice, words.Shell(interpreter, name))
	}
	return advice + " before it"
}

// namedFiles returns those of the caller's descriptors that a program's arguments or variables
// name, as a shell's process substitution does. Ranks get no others.
func namedFiles(inherited []int, p *program) (named []int) {
	if len(inherited) == 0 {
		return nil
	}
	text := strings.Join(slices.Concat(p.args, p.env, p.override), " ")
	for _, fd := range inherited {
		ending := "/fd/" + strconv.Itoa(fd)
		mayBe := fd > pmiFD && strings.Contains(text, ending) // this spares most launches the compiling
		if mayBe && regexp.MustCompile(`/(dev|proc/self)`+ending+`\b`).MatchString(text) {
			named = append(named, fd)
		}
	}
	return named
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
	return bytes.HasPrefix(head, []byte(elfMagic)) &&
		(bytes.Contains(head[:n], []byte("\x00libmpi.so.4")) || bytes.Contains(head[:n], []byte("\x00libmpi_mpifh.so")))
}
