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
	compiler []string
}

func ours(binary string) contender {
	return contender{name: "muster", family: muster, launcher: []string{binary, "run"}}
}

// installedPeers finds Debian's MPIs, and conda-forge's in the folder that .ci/install fills.
func installedPeers() []contender {
	conda := func(name, folder string, f family) contender {
		prefix := filepath.Join(os.Getenv("MUSTER_PEERS"), folder)
		return contender{name, f, []string{prefix + "/bin/mpiexec"}, []string{prefix + "/bin/mpicc", "-Wl,-rpath," + prefix + "/lib"}}
	}
	return slices.DeleteFunc([]contender{
		{"Open MPI 4.1", openMPI, []string{"mpirun.openmpi"}, []string{"mpicc.openmpi"}},
		conda("Open MPI 5.0", "openmpi5", openMPI),
		{"MPICH 4", hydra, []string{"mpiexec.hydra"}, []string{"mpicc.mpich"}},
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
