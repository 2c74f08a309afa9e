package launcher

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

// image is an executable that the launcher sends to the agents.
type image struct {
	bytes []byte
	sum   [32]byte
	name  string
}

// loadImages builds the programs that are Go source, and reads those that are to be preloaded.
func (l *launch) loadImages() ([]*image, error) {
	images := make([]*image, len(l.Programs))
	loaded := map[string]*image{}
	for i, p := range l.Programs {
		name := p.Args[0]
		if images[i] = loaded[name]; images[i] != nil || l.Show.DryRun {
			continue
		}
		var bytes []byte
		var err error
		if isGoSource(name) {
			bytes, err = l.build(name)
		} else if l.Launch.PreloadBinary {
			bytes, err = readProgram(p)
		}
		if err != nil {
			return nil, err
		} else if len(bytes) > 0 {
			absolute, _ := filepath.Abs(name) // only for the name of "."
			images[i] = &image{bytes, sha256.Sum256(bytes), strings.TrimSuffix(filepath.Base(absolute), ".go")}
			loaded[name] = images[i]
		}
	}
	return images, nil
}

func isGoSource(name string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.IsDir() {
		return err == nil && strings.HasSuffix(name, ".go")
	}
	if _, err := exec.LookPath(name); err == nil {
		return false // a command on PATH that a folder here happens to be named after
	}
	entries, _ := os.ReadDir(name)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".go") })
}

// build compiles into memory, so that no file can be left behind.
func (l *launch) build(source string) ([]byte, error) {
	fd, err := unix.MemfdCreate("program", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	target := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
	dir, what := source, "."
	if strings.HasSuffix(source, ".go") {
		dir, what = filepath.Dir(source), "./"+filepath.Base(source)
	}
	cmd := exec.Command("go", "build", "-o", target, what)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, l.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT}
	if err := cmd.Run(); err != nil {
		return nil, &link.Failure{Status: link.StatusCannotExecute, Message: fmt.Sprintf("cannot build %s: go build: %v", source, err)}
	}
	bytes, err := os.ReadFile(target)
	if err == nil && !strings.HasPrefix(string(bytes[:min(4, len(bytes))]), "\x7fELF") {
		err = &link.Failure{Status: link.StatusCannotExecute, Message: source + " is a library; name a package called main"}
	}
	return bytes, err
}

func readProgram(p cmdline.Program) ([]byte, error) {
	name := p.Args[0]
	for _, dir := range slices.Concat(filepath.SplitList(p.Path), filepath.SplitList(os.Getenv("PATH"))) {
		if candidate := filepath.Join(dir, name); !strings.Contains(name, "/") && unix.Access(candidate, unix.X_OK) == nil {
			name = candidate
			break
		}
	}
	bytes, err := os.ReadFile(name)
	if err != nil {
		return nil, &link.Failure{Status: link.StatusNotFound, Message: fmt.Sprintf("--preload-binary: %v", err)}
	}
	return bytes, nil
}
