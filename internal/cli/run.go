package cli

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/link"
)

func runCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "run [OPTIONS] PROGRAM [ARGS] [: ...]",
		Short:              "Launch a job, with mpirun's arguments",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeMpirun,
		RunE:               func(_ *cobra.Command, args []string) error { return run([]string{"muster", "run"}, args) },
	}
}

func run(name, args []string) error {
	job, err := readJob(name, args, false)
	if job == nil {
		return err
	}
	if status := launcher.Run(job, streams()); status != 0 {
		return &link.Failure{Status: status}
	}
	return nil
}

// readJob reads mpirun's arguments. It returns no job if there is nothing more to do.
func readJob(name, args []string, planning bool) (*plan.Job, error) {
	job, err := plan.Read(name, args, callerContext(planning), system())
	switch {
	case err != nil:
		return nil, err
	case job.Show.Version:
		_, err = fmt.Println(versionLine(name[0]))
		return nil, internal(err)
	case job.Show.Help:
		return nil, internal(cmdline.WriteHelp(os.Stdout, strings.Join(name, " "), streams().Terminal.Width))
	}
	return job, nil
}

func callerContext(planning bool) cmdline.Context {
	return cmdline.Context{Environ: os.Environ(), ParameterFiles: cmdline.ParameterFiles(os.Getenv), Planning: planning}
}

func system() alloc.System {
	hostname, err := os.Hostname()
	if err != nil {
		hostname = "localhost"
	}
	return alloc.System{Getenv: os.Getenv, Hostname: hostname, IsLocal: isLocalAddress, Flux: flux}
}

func isLocalAddress(text string) bool {
	ip := net.ParseIP(text)
	if ip.IsLoopback() {
		return true
	}
	addresses, _ := net.InterfaceAddrs() // without them, ssh still gets there
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

func flux(args ...string) ([]byte, error) { return outputOf(exec.Command("flux", args...)) }
