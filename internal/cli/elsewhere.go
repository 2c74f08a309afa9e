package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/run/look"
)

// asBystander starts a shell command that `muster ps` does not take for a rank.
func asBystander(command string) string {
	return "unset " + strings.Join(look.RankMarkers(), " ") + "; exec " + command
}

// onEachHost returns a command that runs muster once on each host of a list.
func onEachHost(hosts string, args ...string) *exec.Cmd {
	flags := []string{"run", "-q", "-H", hosts, "--map-by", "ppr:1:node", "--bind-to", "none", "--busy", "ignore", "--stdin", "none", "--timeout", "60"}
	// The agent is the ranks' parent, and is this very build wherever it runs.
	rank := []string{"sh", "-c", asBystander(`/proc/$PPID/exe "$@"`), "muster"}
	return exec.Command("/proc/self/exe", slices.Concat(flags, rank, args)...)
}

// outputOf runs a command, and makes what it says of a failure the error.
func outputOf(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "muster: "))
	}
	return out, err
}

// reportsOf runs a command that prints one JSON value after another.
func reportsOf[T any](cmd *exec.Cmd) (reports []T, err error) {
	out, err := outputOf(cmd)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var report T
		err = decoder.Decode(&report)
		reports = append(reports, report)
	}
	if err != nil {
		return nil, internal(err)
	}
	return reports, nil
}
