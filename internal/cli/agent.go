package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// serveAgent is `muster agent`, which only a launcher calls. Without --scratch
// it is the keeper, which starts the agent proper and cleans up after it.
func serveAgent(args []string) error {
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	build := flags.String("build", "", "the launcher's build, which must be ours")
	sent := flags.String("sent", "", "the hash of this binary, which the launcher has just sent")
	call := flags.String("call", "", "call the launcher back under this name, instead of using the standard streams")
	invitation := flags.String("invitation", "", "the file that says how to call back")
	scratch := flags.String("scratch", "", "the name of the temporary directory")
	child := flags.Bool("child", false, "the launcher is the parent, and needs no greeting")
	input := flags.Bool("input", false, "descriptor 3 is the launcher's standard input")
	limits := proc.Limits{}
	flags.Var(limits, "limits", "the caller's resource limits")
	broker := flags.Bool("broker", false, "the parent is a Flux broker, which knows the host's GPUs")
	canary := flags.Bool("canary", false, "be no agent, but report the signals that come")
	shield := flags.Bool("shield", false, "be no agent, but become a command that signals do not end")
	sweep := flags.Uint64("sweep", 0, "be no agent, but clean up after the killed launcher that had this mark")
	since := flags.Int64("since", 0, "when that began, in Unix nanoseconds")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case *canary:
		agent.Canary(os.Stdin, os.Stdout)
		return nil
	case *shield:
		return internal(starter.Shield(flags.Args()))
	case *sweep != 0:
		agent.Sweep(proc.Mark(*sweep), time.Unix(0, *since), flags.Args())
		return nil
	case *scratch == "":
		if *broker {
			if err := starter.InheritBrokersGPUs(); err != nil {
				return internal(err)
			}
		}
		return internal(keep(args, *build, *sent, limits))
	}
	conn, err := connect(*call, *invitation, !*child)
	if err != nil {
		return internal(err)
	}
	var stdin *os.File
	if *input {
		stdin = os.NewFile(3, "input")
	}
	if err := agent.Serve(conn, agent.ScratchNamed(*scratch), stdin); !errors.Is(err, agent.ErrNoLauncher) {
		return internal(err)
	}
	// Either the launcher gave up, and hears nothing more, or the command that stands for ssh is at fault.
	if *call == "" && !*child {
		fmt.Fprintln(os.Stderr, starter.NoInput)
	}
	return nil
}

func keep(args []string, build, sent string, limits proc.Limits) error {
	check, want := starter.CheckBuild, build
	if sent != "" {
		check, want = starter.AcceptSent, sent
	}
	if err := check(want); err != nil {
		return err
	}
	if err := limits.Apply(); err != nil {
		return err
	}
	scratch := agent.NewScratch()
	return agent.Keep(scratch, slices.Concat([]string{"agent", "--scratch", scratch.Name}, args))
}

func connect(call, invitation string, greet bool) (*starter.Conn, error) {
	if call == starter.SlurmName {
		call = os.Getenv("SLURMD_NODENAME")
	}
	if call != "" {
		return starter.Call(call, invitation)
	}
	if greet {
		if _, err := os.Stdout.WriteString(starter.Greeting); err != nil {
			return nil, &link.Failure{Status: link.StatusInternal}
		}
	}
	return starter.Stdio()
}
