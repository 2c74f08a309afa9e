package launcher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
)

// image is an executable that the launcher sends to the agents.
type image struct {
	link.Image
	bytes []byte
}

// images keeps those that have been loaded, since many jobs may run the same.
type images struct {
	stderr *os.File // for the compiler

	mu     sync.Mutex
	loaded map[imageSource]*image
}

type imageSource struct{ name, path string }

func sendsImages(job *plan.Job) bool {
	return job.Launch.PreloadBinary || slices.ContainsFunc(job.Programs, func(p cmdline.Program) bool {
		return len(p.Args) > 0 && (isGoSource(p.Args[0]) || clib.OfSource(p.Args[0]) != nil)
	})
}

// load builds a job's programs that are source, and reads those that are to be preloaded. The others are nil.
func (all *images) load(ctx context.Context, job *plan.Job) ([]*image, error) {
	list := make([]*image, len(job.Programs))
	if job.Show.DryRun || !sendsImages(job) {
		return list, nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for i, p := range job.Programs {
		name := p.Args[0]
		source, isGo, language := imageSource{name, p.Path}, isGoSource(name), clib.OfSource(name)
		if !isGo && language == nil && !job.Launch.PreloadBinary {
			continue
		} else if list[i] = all.loaded[source]; list[i] != nil {
			continue
		}
		var bytes []byte
		var err error
		if isGo {
			bytes, err = all.build(ctx, name)
		} else if language != nil {
			bytes, err = language.Build(ctx, name, all.stderr)
			name = strings.TrimSuffix(name, filepath.Ext(name))
		} else {
			bytes, err = readProgram(p)
		}
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		} else if len(bytes) > 0 {
			absolute, _ := filepath.Abs(name) // only for the name of "."
			name = strings.TrimSuffix(filepath.Base(absolute), ".go")
			list[i] = &image{link.Image{Name: name, Size: int64(len(bytes)), Sum: sha256.Sum256(bytes)}, bytes}
			all.loaded[source] = list[i]
		}
	}
	return list, nil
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
func (all *images) build(ctx context.Context, source string) ([]byte, error) {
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
	cmd := exec.CommandContext(ctx, "go", "build", "-o", target, what)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, all.stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	if err := cmd.Run(); err != nil {
		return nil, &link.Failure{Status: link.StatusCannotExecute,
			Message: fmt.Sprintf("cannot build %s: go build: %v", source, err)}
	}
	bytes, err := os.ReadFile(target)
	if err == nil && !strings.HasPrefix(string(bytes[:min(4, len(bytes))]), "\x7fELF") {
		err = &link.Failure{Status: link.StatusCannotExecute,
			Message: source + " is a library; name a package called main"}
	}
	return bytes, err
}

func readProgram(p cmdline.Program) ([]byte, error) {
	name := p.Args[0]
	for _, dir := range slices.Concat(filepath.SplitList(p.Path), filepath.SplitList(os.Getenv("PATH"))) {
		if candidate := filepath.Join(dir, name); !strings.Contains(name, "/") &&
			unix.Access(candidate, unix.X_OK) == nil {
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
