package launcher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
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
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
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

type imageSource struct {
	path   string
	fabric bool
}

func sendsImages(job *plan.Job) bool {
	return job.Launch.PreloadBinary || slices.ContainsFunc(job.Programs, func(p cmdline.Program) bool {
		return len(p.Args) > 0 && (isGoSource(p.Args[0]) || clib.OfSource(p.Args[0]) != nil)
	})
}

// load builds a job's programs that are source, and reads those that are to be preloaded. The others are nil.
// hasAdapter says whether some of the job's hosts have one for RDMA.
func (all *images) load(ctx context.Context, job *plan.Job, hasAdapter func() bool) ([]*image, error) {
	list := make([]*image, len(job.Programs))
	if job.Show.DryRun || !sendsImages(job) {
		return list, nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	_, providerNamed := job.Settings.Lookup(fabrics.IncludeSettings()...)
	for i, p := range job.Programs {
		name := p.Args[0]
		isGo, language := isGoSource(name), clib.OfSource(name)
		choice, _ := job.ExportedTo(&p, cmdline.FabricVariable, job.Context)
		need := fabrics.NeedOf(choice, providerNamed)
		source := imageSource{name, isGo && need.Holds(len(job.Allocation.Hosts) > 1, hasAdapter)}
		if !isGo && language == nil {
			if !job.Launch.PreloadBinary {
				continue
			}
			source.path = findProgram(job, &p)
		}
		if list[i] = all.loaded[source]; list[i] != nil {
			continue
		}
		var bytes []byte
		var err error
		if source.fabric {
			bytes, err = all.buildForFabric(ctx, name, need)
		} else if isGo {
			bytes, err = buildGo(ctx, name, all.stderr)
		} else if language != nil {
			bytes, err = language.Build(ctx, name, all.stderr)
			name = strings.TrimSuffix(name, filepath.Ext(name))
		} else {
			bytes, err = readProgram(source.path)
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

// buildForFabric adds a tag to those of GOFLAGS. Without a C compiler that needs one more module, which the program's
// may lack. If the job can do without, its ranks then say what they miss.
func (all *images) buildForFabric(ctx context.Context, source string, need fabrics.Need) ([]byte, error) {
	own, _ := exec.CommandContext(ctx, "go", "list", "-f", `{{join context.BuildTags ","}}`, "unsafe").Output() // or else the build fails too
	tags := "-tags=fabric," + strings.TrimSpace(string(own))
	if need == fabrics.Required {
		return buildGo(ctx, source, all.stderr, tags)
	} else if bytes, err := buildGo(ctx, source, io.Discard, tags); err == nil {
		return bytes, nil
	}
	return buildGo(ctx, source, all.stderr)
}

// buildGo compiles into memory, so that no file can be left behind.
func buildGo(ctx context.Context, source string, stderr io.Writer, flags ...string) ([]byte, error) {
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
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", target}, flags, []string{what})...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT}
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

// findProgram returns the file that an agent on this host would run. If there is none, it returns the program's name:
// a file that is sent need not be executable here.
func findProgram(job *plan.Job, p *cmdline.Program) string {
	path := job.Context.Getenv("PATH")
	if exported, ok := job.ExportedTo(p, "PATH", job.Context); ok {
		path = exported + ":" + path // it may be meant for the other hosts
	} else if job.Launch.Prefix != "" {
		path = filepath.Join(job.Launch.Prefix, "bin") + ":" + path
	}
	dir, _ := filepath.Abs(p.Dir) // a run reports a current directory that cannot be told
	caller, _ := os.Getwd()
	file, _ := agent.Find(link.Program{Args: p.Args, Path: p.Path, CallerDir: caller}, dir, path)
	return cmp.Or(file, p.Args[0])
}

func readProgram(name string) ([]byte, error) {
	bytes, err := os.ReadFile(name)
	if err != nil {
		return nil, &link.Failure{Status: link.StatusNotFound, Message: fmt.Sprintf("--preload-binary: %v", err)}
	}
	return bytes, nil
}
