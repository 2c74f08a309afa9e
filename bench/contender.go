package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// runLimit ends a run that hangs, as Open MPI 4.1's mpirun sometimes does with many ranks.
const runLimit = 60 * time.Second

type family int

const (
	muster family = iota
	openMPI
	hydra
)

// contender is muster or a peer.
type contender struct {
	name     string
	family   family
	launcher []string
	compiler []string // none for the Go library
	own      bool     // it is compared with the best of those that are not
	floor    bool     // it is no MPI, but what one stands on; ours have a ratio of their own to it
}

func ours(binary string) contender {
	return contender{name: "muster", family: muster, launcher: []string{binary, "run"}, own: true}
}

// withOurC adds muster's C library after the Go one, unless muster is being compared with itself.
func withOurC(contenders []contender) []contender {
	if last := contenders[len(contenders)-1]; last.family == muster && !last.own {
		return contenders
	}
	goLibrary, c := contenders[0], contenders[0]
	goLibrary.name, c.name, c.compiler = "muster, Go", "muster, C", []string{c.launcher[0], "cc"}
	return append([]contender{goLibrary, c}, contenders[1:]...)
}

// installedPeers finds Debian's MPIs, and conda-forge's in the folder that .ci/install fills.
func installedPeers() []contender {
	peer := func(name string, f family, launcher string, compiler ...string) contender {
		return contender{name: name, family: f, launcher: []string{launcher}, compiler: compiler}
	}
	conda := func(name, folder string, f family) contender {
		prefix := filepath.Join(os.Getenv("MUSTER_PEERS"), folder)
		return peer(name, f, prefix+"/bin/mpiexec", prefix+"/bin/mpicc", "-Wl,-rpath,"+prefix+"/lib")
	}
	return slices.DeleteFunc([]contender{
		peer("Open MPI 4.1", openMPI, "mpirun.openmpi", "mpicc.openmpi"),
		conda("Open MPI 5.0", "openmpi5", openMPI),
		peer("MPICH 4", hydra, "mpiexec.hydra", "mpicc.mpich"),
		conda("MPICH 5", "mpich5", hydra),
	}, func(c contender) bool {
		_, err := exec.LookPath(c.compiler[0])
		return err != nil
	})
}

// launch returns the command that starts some ranks: each on a core of its own if bound, else anywhere.
func (c contender) launch(ranks int, bound bool, program ...string) []string {
	flag, level := "--bind-to", "none"
	if c.family == hydra {
		flag = "-bind-to"
	}
	if bound {
		level = "core"
	}
	flags := []string{"-n", strconv.Itoa(ranks), flag, level}
	if !bound && c.family != hydra {
		flags = append(flags, "--oversubscribe")
	}
	return slices.Concat(c.launcher, flags, program)
}

// launchOn returns the command that starts a rank on each host.
func (c contender) launchOn(hosts []string, program ...string) []string {
	flag := "-H"
	if c.family == hydra {
		flag = "-hosts"
	}
	return slices.Concat(c.launcher, []string{flag, strings.Join(hosts, ",")}, program)
}

// execute runs a command, and returns how long it took.
func execute(args, env []string, stdout io.Writer) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Env = slices.Concat(os.Environ(), []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_CC=gcc", "MPICH_CC=gcc"}, env)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, &stderr, 5*time.Second
	// A launcher that fails may signal its whole process group. Outside ours it misses Ctrl-C, and so it ends with us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%q: %w\n%.500s", args, err, stderr.String())
	}
	return time.Since(start), nil
}
