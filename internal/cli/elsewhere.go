package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/ps"
)

// probeErrand runs the C library's probe, and no command of muster's.
const probeErrand = "probe"

// errandCommand is a launch of muster's own, for ps and info. The user's settings say only how it reaches the hosts.
func errandCommand() *cobra.Command {
	return &cobra.Command{
		Use: "errand HOSTS COMMAND...", Short: "Run a command of muster once on each host", Hidden: true,
		Args: cobra.MinimumNArgs(2), DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			flags := []string{"-q", "--host=" + args[0], "--map-by", "ppr:1:node", "--bind-to", "none", "--busy", "ignore", "--stdin", "none", "--timeout", "60"}
			// The agent is the ranks' parent, and is this very build wherever it runs.
			rank := []string{"sh", "-c", asBystander(`/proc/$PPID/exe "$@"`), "muster"}
			if args[1] == probeErrand {
				flags, rank = append(flags, "--libmpi", "muster"), []string{"sh", "-c", asBystander(clib.RedirectedProbe + " transfer")}
			}
			ctx := callerContext()
			ctx.OnlyReach = true
			return launch([]string{"muster", "run"}, slices.Concat(flags, rank, args[1:]), ctx)
		},
	}
}

// onEachHost returns a command that runs muster once on each host of a list.
func onEachHost(hosts string, args ...string) *exec.Cmd {
	return exec.Command("/proc/self/exe", slices.Concat([]string{"errand", hosts}, args)...)
}

// asBystander starts a shell command that `muster ps` does not take for a rank.
func asBystander(command string) string {
	return "unset " + strings.Join(ps.RankMarkers(), " ") + "; exec " + command
}

// outputOf runs a command, and makes what it says of a failure the error. A wrong call stays one.
func outputOf(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || len(exit.Stderr) == 0 {
		return out, err
	}
	failure := &link.Failure{Status: link.StatusInternal, Message: strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "muster: ")}
	if exit.ExitCode() == link.StatusUsage {
		failure.Status = link.StatusUsage
	}
	return out, failure
}

// reportsOf runs a command that prints one JSON value after another, and at least one.
func reportsOf[T any](cmd *exec.Cmd) (reports []T, err error) {
	out, err := outputOf(cmd)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && (reports == nil || decoder.More()); {
		var report T
		err = decoder.Decode(&report)
		reports = append(reports, report)
	}
	if err != nil {
		return nil, internal(err)
	}
	return reports, nil
}
