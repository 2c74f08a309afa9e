package cli

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// callerContext is the environment and the parameter files that muster was called with.
func callerContext() cmdline.Context {
	return cmdline.Context{
		Environ: os.Environ(), ParameterFiles: cmdline.ParameterFiles(os.Getenv), FabricSettings: fabrics.Settings(),
	}
}

// planningContext is callerContext for a command that starts no rank.
func planningContext() cmdline.Context {
	ctx := callerContext()
	ctx.Planning = true
	return ctx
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

func streams() launcher.Streams {
	t := render.Terminal{Width: 100}
	if width, _, err := term.GetSize(1); err == nil {
		t = render.Terminal{Width: cmp.Or(width, 100), Interactive: true, Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	}
	return launcher.Streams{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Terminal: t}
}
