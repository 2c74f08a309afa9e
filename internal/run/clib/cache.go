package clib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/link"
)

const (
	cacheVariable = "MUSTER_CACHE"
	otherCache    = "set " + cacheVariable + " to a folder that you can write to and run programs from"
	lockPoll      = 100 * time.Millisecond
)

// inCache returns the library's place in the user's cache. Machines of two kinds may share that.
func inCache() (Tree, error) {
	dir := os.Getenv(cacheVariable)
	if dir == "" {
		caches, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("the C library is not installed, and has no cache to be built in: %w; %s",
				err, otherCache)
		}
		dir = filepath.Join(caches, "muster")
	}
	dir, err := filepath.Abs(dir)
	return Tree(filepath.Join(dir, runtime.GOARCH+"-"+Sum())), err
}

// Ensure is Find, but builds a library that is missing, and says so. Any number of processes may call it at once.
func Ensure(ctx context.Context, progress io.Writer) (Tree, error) {
	tree, err := Find()
	if err == nil || errors.Is(err, errNotBuilt) {
		// Neither a run path nor LD_AUDIT can quote a colon, nor -Wl a comma.
		if strings.ContainsAny(string(tree), ":,") {
			err = fmt.Errorf("the C library cannot be used in %s, whose name has a colon or a comma; "+
				"install muster elsewhere, or set %s", tree, cacheVariable)
		} else if err != nil {
			err = buildOnce(ctx, tree, progress)
		}
	}
	if err != nil {
		return "", cmp.Or[error](context.Cause(ctx), link.AsFailure(err, link.StatusInternal))
	}
	return tree, nil
}

func buildOnce(ctx context.Context, tree Tree, progress io.Writer) error {
	cc, err := findTools()
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, tree, progress)
	if err != nil {
		return err
	}
	defer unlock()
	if tree.isCurrent() {
		return nil
	}
	fmt.Fprintf(progress, "muster: building the C library, once, in %s\n", tree)
	work, err := newWorkDir(tree)
	if err != nil {
		return fmt.Errorf("cannot build the C library: %w; %s", err, otherCache)
	}
	defer func() { _ = os.RemoveAll(work) }() // the next build tries again
	built := Tree(filepath.Join(work, "tree"))
	if err := build(ctx, work, built, cc); err != nil {
		return fmt.Errorf("cannot build the C library: %w", err)
	}
	// Where locks do not reach other hosts, one of those may have been quicker, and its tree be in use.
	if !tree.isCurrent() {
		_ = os.Rename(string(tree), filepath.Join(work, "damaged")) // mostly there is none
		if err := os.Rename(string(built), string(tree)); err != nil && !tree.isCurrent() {
			return fmt.Errorf("cannot store the C library: %w; %s", err, otherCache)
		}
	}
	return nil
}

// findTools returns the C compiler. That is the system's, since flags in MUSTER_CC are meant for one program, and CC
// may well be mpicc.
func findTools() (cc string, err error) {
	var missing []string
	if _, err := exec.LookPath("go"); err != nil {
		missing = append(missing, "Go (there is no `go` on PATH)")
	}
	chosen, _, _ := strings.Cut(C.chosen(), " ")
	if cc = firstOnPath(append(C.compilers, chosen)); cc == "" {
		missing = append(missing, "a C compiler (there is no `cc`, `gcc` or `clang` on PATH)")
	}
	if missing != nil {
		return "", fmt.Errorf("the C library is not installed, and building it needs %s; install that, "+
			"or a muster that comes with the library", strings.Join(missing, " and "))
	}
	return cc, nil
}

// lock waits until no other process is building a tree. A file system without locks costs only double work.
func lock(ctx context.Context, tree Tree, progress io.Writer) (unlock func(), err error) {
	var f *os.File
	if err = os.MkdirAll(filepath.Dir(string(tree)), 0o777); err == nil {
		f, err = os.OpenFile(string(tree)+".lock", os.O_RDWR|os.O_CREATE, 0o666)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot build the C library: %w; %s", err, otherCache)
	}
	for told := false; errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); told = true {
		if !told {
			fmt.Fprintf(progress, "muster: waiting for another process to build the C library in %s\n", tree)
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			f.Close()
			return nil, context.Cause(ctx)
		}
	}
	return func() { f.Close() }, nil
}

// newWorkDir makes a folder beside a tree, and removes what killed builds on this host have left.
func newWorkDir(tree Tree) (string, error) {
	host, _ := os.Hostname() // without one, all hosts are taken for the same
	dir, prefix := filepath.Split(string(tree) + ".on." + host + "~")
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), prefix) {
			_ = os.RemoveAll(filepath.Join(dir, e.Name())) // it only takes up room
		}
	}
	return os.MkdirTemp(dir, prefix)
}

// build compiles the builder from the embedded sources too, so that no launch pays for having it linked in.
func build(ctx context.Context, work string, to Tree, cc string) error {
	source, builder := filepath.Join(work, "source"), filepath.Join(work, "builder")
	if err := writeSources(source); err != nil {
		return fmt.Errorf("%w; %s", err, otherCache)
	}
	for _, args := range [][]string{
		{"go", "build", "-trimpath", "-o", builder, "./internal/libmpi/build/builder"},
		{builder, string(to), cc},
	} {
		cmd := interruptible(ctx, args...)
		// What the user has set for their own Go programs does not hold for ours.
		cmd.Dir, cmd.Env = source, append(os.Environ(), "PWD="+source, "TMPDIR="+work, "GOFLAGS=-buildvcs=false",
			"GOWORK=off", "GO111MODULE=on", "GOOS=linux", "GOARCH="+runtime.GOARCH, "CGO_ENABLED=0", "CC="+cc)
		if out, err := cmd.CombinedOutput(); errors.Is(err, os.ErrPermission) {
			return fmt.Errorf("%w; %s", err, otherCache)
		} else if err != nil {
			return fmt.Errorf("%s: %w\n%s", filepath.Base(args[0]), err, strings.TrimSpace(string(out)))
		}
	}
	return to.Stamp()
}

// interruptible returns a command that is interrupted, and so can clean up, when the context or this process ends.
func interruptible(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}, 2*time.Second
	// The whole group, since a compiler passes no signal on to its parts.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	return cmd
}
