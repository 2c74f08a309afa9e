package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/pulse"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// serveAgent is `muster agent`, which only a launcher calls. With --scratch, the process above cleans up after it.
// Otherwise it needs a guard, or else is the keeper, which starts the agent proper and cleans up after that.
func serveAgent(args []string) error {
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	build := flags.String("build", "", "the launcher's build, which must be ours")
	sent := flags.String("sent", "", "the hash of this binary, which the launcher has just sent")
	call := flags.String("call", "", "call the launcher back under this name, instead of using the standard streams")
	invitation := flags.String("invitation", "", "the file that says how to call back")
	scratch := flags.String("scratch", "", "the name of the temporary directory")
	child := flags.Bool("child", false, "the launcher is the parent, and needs no greeting")
	input := flags.Bool("input", false, "descriptor 3 is the launcher's standard input")
	shell := flags.Bool("shell", false, "the parent is a shell that will be the guard, and descriptor 3 leads to it")
	limits := proc.Limits{}
	flags.Var(limits, "limits", "the caller's resource limits")
	broker := flags.Bool("broker", false, "the parent is a Flux broker, which knows the host's GPUs")
	canary := flags.Bool("canary", false, "be no agent, but report the signals that come")
	sweep := flags.Uint64("sweep", 0, "be no agent, but clean up after the killed launcher that had this mark")
	since := flags.Int64("since", 0, "when that began, in Unix nanoseconds")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case *canary:
		agent.Canary(os.Stdin, os.Stdout)
		return nil
	case *sweep != 0:
		agent.Sweep(proc.Mark(*sweep), time.Unix(0, *since), flags.Args())
		return nil
	}
	home, guard := agent.ScratchNamed(*scratch), (*agent.Guard)(nil)
	if *scratch == "" {
		err := settle(*build, *sent, *broker, limits)
		if err != nil {
			return internal(err)
		}
		// A scheduler must not see its task killed, so there the task is a keeper.
		if home = agent.NewScratch(); *shell {
			parent := os.NewFile(3, "shell")
			err = agent.AppointParent(home, parent)
			parent.Close()
		} else if *call == "" {
			guard, err = agent.StartGuard(home)
		}
		if *call != "" || err != nil {
			return internal(agent.Keep(home, slices.Concat([]string{"agent", "--scratch", home.Name}, args)))
		}
		defer guard.Close()
	}
	conn, err := connect(*call, *invitation, !*child)
	if err != nil {
		return internal(err)
	}
	var stdin *os.File
	if *input {
		stdin = os.NewFile(3, "input")
	}
	pulse.Start()
	if err := agent.Serve(conn, home, stdin, guard); !errors.Is(err, agent.ErrNoLauncher) {
		return internal(err)
	}
	// Either the launcher gave up, and hears nothing more, or the command that stands for ssh is at fault.
	if *call == "" && !*child {
		fmt.Fprintln(os.Stderr, starter.NoInput)
	}
	return nil
}

// settle checks that this is the launcher's binary, and takes on what the ranks are to inherit.
func settle(build, sent string, broker bool, limits proc.Limits) error {
	if broker {
		if err := starter.InheritBrokersGPUs(); err != nil {
			return err
		}
	}
	check, want := starter.CheckBuild, build
	if sent != "" {
		check, want = starter.AcceptSent, sent
	}
	if err := check(want); err != nil {
		return err
	}
	return limits.Apply()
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
