package cmdline

import (
	"errors"
	"fmt"
	"strings"
)

// runtimeFlags maps each of --runtime-options to the flag that means the same.
func runtimeFlags() map[string]string {
	flags := map[string]string{"donotlaunch": "do-not-launch", "recoverable": "enable-recovery", "fwd-environment": "genvall"}
	for name := range strings.FieldsSeq(`show-progress continuous max-restarts output-proctable timeout report-state-on-timeout
		get-stack-traces report-child-jobs-separately stop-on-exec stop-in-init stop-in-app exec-agent aggregate-help
		notifyerrors spawn-timeout autorestart default-exec-agent`) {
		flags[name] = name
	}
	return flags
}

func setRuntimeOptions(p *parser, args []string) error {
	flags := runtimeFlags()
	for item := range strings.SplitSeq(args[0], ",") {
		key, value, given := strings.Cut(item, "=")
		key = strings.ToLower(key)
		o := p.byName[flags[key]]
		if !given {
			value = "true"
		}
		var err error
		switch {
		case key == "error-nonzero-status" || key == "abort-nonzero-status":
			err = setAbortOnFailure(p, []string{value})
		case o == nil:
			return fmt.Errorf("%q is unknown; the reference lists each runtime option as a flag", key)
		default:
			err = p.applySetting(o, value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func setAbortOnFailure(p *parser, args []string) error {
	abort, err := truth(args[0])
	p.Launch.KeepGoing = !abort
	return err
}

func taskOptions() []Option {
	return []Option{
		{Spellings: "--staged", Settings: "orte_staged_execution",
			Help: "Run independent tasks, more than there are slots: each starts on the cores that one has just freed.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.Staged })},
		{Spellings: "--max-restarts", Value: "N", Settings: "orte_max_restarts prte_max_restarts", Help: "Start a failed task again, up to N times. A rank of an MPI job is not restarted.",
			set: func(p *parser, args []string) (err error) {
				if p.Launch.MaxRestarts = 0; args[0] != "0" {
					p.Launch.MaxRestarts, err = positive(args[0])
				}
				return err
			}},
		{Value: "FILE", Settings: "rmaps_resilient_fault_grp_file",
			Help: "Hosts that fail together, a group on each line. Ranks are spread over the groups, and a task restarts in another.",
			set:  text(func(p *parser) *string { return &p.Hosts.FaultGroups })},
		{Spellings: "--enable-recovery --continuous", Settings: "orte_enable_recovery",
			Help: "Let the others go on when a task fails. The exit status is still the first failure's.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.KeepGoing })},
		{Value: "0", Settings: "orte_abort_on_non_zero_status", Help: "The same.", set: setAbortOnFailure},
		{Spellings: "--disable-recovery", Help: "End the job at the first failure. This is the default.",
			set: func(p *parser, _ []string) error {
				p.Launch.KeepGoing, p.Launch.MaxRestarts = false, 0
				return nil
			}},
	}
}

func otherOptions() []Option {
	accepted := func(spellings, value, why string) Option {
		return Option{Spellings: spellings, Value: value, Support: NeedsNoAction, Help: why}
	}
	refused := func(spellings, value, why string) Option {
		return Option{Spellings: spellings, Value: value, Support: Refused, Help: why}
	}
	const (
		noDebugger = "muster has no debugger interface; attach to the process ids that --output-proctable lists."
		noServer   = "muster has no standing daemons or servers; each launch starts its own agents."
		useX       = "Set the whole value with -x NAME=VALUE, or start the program through env(1)."
	)
	return []Option{
		{Spellings: "--runtime-options --rtos", Value: "LIST", scope: cumulative, set: setRuntimeOptions,
			Help: "Flags of this reference, without dashes and separated by commas, as in `timeout=60,max-restarts=2`; and `error-nonzero-status=false`."},
		{Spellings: "--verbose -v", Help: "`--explain`.", set: toggle(func(p *parser) *bool { return &p.Show.Explain })},
		{Spellings: "--report-state-on-timeout", Help: "At the time limit, list the ranks that are still running.",
			set: toggle(func(p *parser) *bool { return &p.Show.StateOnTimeout })},
		{Spellings: "--personality", Value: "NAME", Help: "`ompi` is the only one.",
			set: func(_ *parser, args []string) error {
				_, err := oneOf(args[0], "ompi prte")
				return err
			}},
		{Spellings: "--forward-signals", Value: "LIST", Help: "Check that muster forwards these. It always forwards USR1, USR2, ALRM, ABRT, XCPU, TSTP, CONT and those that end a job.",
			set: func(_ *parser, args []string) (err error) {
				for name := range strings.SplitSeq(strings.ToLower(args[0]), ",") {
					_, unknown := oneOf(strings.TrimPrefix(name, "sig"), "usr1 usr2 alrm abrt xcpu tstp cont int term hup quit all")
					err = errors.Join(err, unknown)
				}
				return err
			}},

		accepted("--noprefix", "", "No prefix is set unless `--prefix` gives one."),
		accepted("--show-progress", "", "A slow start always shows its progress on a terminal."),
		accepted("--leave-session-attached --debug-daemons", "", "Agents stay attached, and what they say when they fail is always shown."),
		accepted("--do-not-resolve", "", "muster resolves no host name; it hands them to ssh as they are."),
		accepted("--novm --fwd-mpirun-port --use-regexp --enable-instant-on-support --no-ready-msg", "", "It tunes the start of Open MPI's daemons, which muster does not use."),
		accepted("--aggregate-help", "", "Equal messages of the MPI library are always folded, on each host."),
		accepted("--uniform-nodes", "", "Each host reports its own topology, which costs nothing more."),
		accepted("--spawn-timeout", "TIME", "A spawned job starts on agents that are already running."),

		refused("--debug --tv --stop-on-exec --stop-in-init --stop-in-app", "", noDebugger),
		refused("--debugger", "LIST", noDebugger),
		refused("--get-stack-traces", "", "muster collects no stacks; at the time limit it shows what Go ranks wait for, and --report-state-on-timeout lists the others."),
		refused("-d --debug-devel --debug-daemons-file --test-suicide", "", "It debugs Open MPI's daemons, which muster does not use; --explain says why a job is placed as it is."),
		refused("--dvm --terminate --daemonize --set-sid --system-server --system-server-first --system-server-only", "", noServer),
		refused("--hnp --ompi-server --report-uri --report-events --dvm-uri --singleton --keepalive", "URI", noServer),
		refused("--max-vm-size", "N", "Name only the hosts to use, with -H or --hostfile."),
		refused("--launch-agent", "COMMAND", "muster starts its own agents; --ssh changes how it reaches the hosts."),
		refused("--exec-agent --default-exec-agent", "COMMAND", "Write the wrapper before the program."),
		refused("--xterm", "RANKS", "Start the terminal as the program: mpirun -x DISPLAY -n 2 xterm -e ./app."),
		refused("--xml", "", "There is no XML output; --output-filename keeps the ranks' output apart."),
		refused("--xml-file", "FILE", "There is no XML output; --output-filename keeps the ranks' output apart."),
		refused("--cartofile -cf", "FILE", "The kernel describes each host; muster topo shows the result."),
		refused("--preload-files", "FILES", "Only the program can be sent, with --preload-binary; copy other files first."),
		refused("--set-cwd-to-session-dir", "", "Name a directory with --wdir."),
		refused("--tmpdir", "DIR", "Set TMPDIR on each host instead."),
		refused("--index-argv-by-rank", "", "A rank finds its number in OMPI_COMM_WORLD_RANK."),
		refused("--report-child-jobs-separately", "", "A spawned job's failure always ends the launch, with that failure's status."),
		refused("--with-ft", "MODE", "MPI jobs cannot survive the loss of a rank under muster; --max-restarts restarts independent tasks."),
		refused("--notifyerrors --autorestart", "", "Ranks are not told of failures; --max-restarts N restarts independent tasks."),
		refused("--add-host --add-hostfile", "HOSTS", "A launch keeps the hosts that it started with; name all in -H or --hostfile."),
		refused("--initial-errhandler --memory-alloc-kinds --pset --soft --arch --stream-buffering --gpu-support", "VALUE", "muster does not pass this on to the MPI library; set it in the program."),
		refused("--unset-env", "NAME", useX),
		refused("--prepend-env --append-env", "NAME VALUE", useX),
		refused("-genvnone -envnone", "", useX),
	}
}
