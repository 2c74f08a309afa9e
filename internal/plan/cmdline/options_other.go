package cmdline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

// runtimeFlags maps each of --runtime-options to the flag that means the same.
func runtimeFlags() map[string]string {
	flags := map[string]string{"donotlaunch": "do-not-launch", "recoverable": "enable-recovery"}
	for name := range strings.FieldsSeq(`show-progress continuous max-restarts output-proctable timeout
		report-state-on-timeout get-stack-traces report-child-jobs-separately stop-on-exec stop-in-init stop-in-app
		exec-agent aggregate-help notifyerrors spawn-timeout autorestart default-exec-agent fwd-environment`) {
		flags[name] = name
	}
	return flags
}

func setRuntimeOptions(p *parser, args []string) error {
	flags := runtimeFlags()
	names := strings.Join(slices.Sorted(maps.Keys(flags)), " ") + " error-nonzero-status abort-nonzero-status"
	for item := range strings.SplitSeq(args[0], ",") {
		key, value, given := strings.Cut(item, "=")
		key, err := abbreviationOf(key, names)
		if err != nil {
			return err
		}
		if o := p.byName[flags[key]]; o != nil && o.arity() > 0 && value == "" {
			return fmt.Errorf("%s needs a value: %[1]s=%s", key, o.Value)
		}
		if !given || key == "output-proctable" && (value == "-" || value == "+") {
			value = "true"
		}
		_, notTruth := truth(value)
		switch {
		case strings.HasSuffix(key, "-nonzero-status"):
			err = setStatusIsFailure(p, []string{value})
		case key == "aggregate-help":
			err = setFoldHelp(p, []string{value})
		case key == "output-proctable" && notTruth != nil:
			err = errors.New("the table goes only to standard error; redirect that")
		default:
			err = p.applySetting(p.byName[flags[key]], value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func setFoldHelp(p *parser, args []string) error {
	fold, err := truth(args[0])
	p.Output.RepeatHelp = !fold
	return err
}

// forLibrary hands a flag's value to the MPI library, under each of its parameter's names.
func forLibrary(names ...string) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		for _, name := range names {
			p.Exports = append(p.Exports, Export{Name: "OMPI_MCA_" + name, Value: args[0], Assigned: true})
		}
		return nil
	}
}

const noXML = "There is no XML output; --output-filename keeps the ranks' output apart."

func otherOptions() []Option {
	const (
		noDebugger = "muster has no debugger interface; attach to the process ids that --output-proctable lists."
		noServer   = "muster has no standing daemons or servers; each launch starts its own agents."
		useX       = "Set the whole value with -x NAME=VALUE, or start the program through env(1)."
	)
	return []Option{
		{Spellings: "--runtime-options --rtos", Value: "LIST", scope: cumulative, set: setRuntimeOptions,
			Help: "Flags of this reference, without dashes and separated by commas, " +
				"as in `timeout=60,max-restarts=2`; and `error-nonzero-status=false`."},
		{Spellings: "--verbose -v", Help: "`--explain`.",
			set: toggle(func(p *parser) *bool { return &p.Show.Explain })},
		{Spellings: "--report-state-on-timeout", Help: "At the time limit, list the ranks that are still running.",
			set: toggle(func(p *parser) *bool { return &p.Show.StateOnTimeout })},
		{Spellings: "--get-stack-traces", Help: "At the time limit, show the ranks' stacks, as `muster ps --stacks` does.",
			set: toggle(func(p *parser) *bool { return &p.Show.Stacks })},
		{Spellings: "--personality", Value: "NAME", Help: "`ompi` is the only one.",
			set: func(_ *parser, args []string) error {
				_, err := oneOf(args[0], "ompi ompi4 ompi5 prte")
				return err
			}},
		{Spellings: "--exec-agent --default-exec-agent", Value: "COMMAND",
			Settings: "orte_fork_agent prte_fork_agent odls_base_exec_agent",
			Help:     "Start each rank through this command, which gets the program and its arguments.",
			set: func(p *parser, args []string) (err error) {
				p.Launch.Wrapper, err = textfile.Split(args[0])
				return err
			}},
		{Spellings: "--stream-buffering", Value: "N", set: forLibrary(StreamBuffering()...),
			Help: "How Open MPI buffers a rank's output: 0 not at all, 1 by lines (the default), 2 in blocks."},
		{Spellings: "--initial-errhandler", Value: "NAME",
			Help: "Open MPI's error handler before the program sets one.", set: forLibrary("mpi_initial_errhandler")},
		{Spellings: "--display-comm", Help: "muster's library and Open MPI 5.0 list the transports between ranks in `MPI_Init`.",
			set: means(forLibrary("ompi_display_comm"), "mpi_init")},
		{Spellings: "--display-comm-finalize", Help: "The same, in `MPI_Finalize`.",
			set: means(forLibrary("ompi_display_comm"), "mpi_finalize")},
		{Spellings: "--no-aggregate-help", Help: "Show every rank's copy of a message of the MPI library.",
			set: toggle(func(p *parser) *bool { return &p.Output.RepeatHelp })},
		{Value: "0", Settings: "orte_base_help_aggregate opal_base_help_aggregate", Help: "The same.",
			set: setFoldHelp},
		{Spellings: "--forward-signals", Value: "LIST",
			Help: "Check that muster forwards these. It always forwards USR1, USR2, ALRM, ABRT, XCPU, TSTP, " +
				"CONT and those that end a job.",
			set: func(_ *parser, args []string) error {
				for name := range strings.SplitSeq(strings.ToLower(args[0]), ",") {
					if _, err := oneOf(strings.TrimPrefix(name, "sig"),
						"usr1 usr2 alrm abrt xcpu tstp cont int term hup quit all none"); err != nil {
						return err
					}
				}
				return nil
			}},

		accepted("--noprefix --no-app-prefix", "", "No prefix is set unless `--prefix` gives one."),
		accepted("--show-progress", "", "A slow start always shows its progress on a terminal."),
		accepted("--leave-session-attached --debug-daemons", "",
			"Agents stay attached, and what they say when they fail is always shown."),
		accepted("--do-not-resolve", "", "muster resolves no host name; it hands them to ssh as they are."),
		accepted("--novm --fwd-mpirun-port --use-regexp --enable-instant-on-support --no-ready-msg", "",
			"It tunes the start of Open MPI's daemons, which muster does not use."),
		accepted("--aggregate-help", "", "Equal messages of the MPI library are folded by default, on each host."),
		accepted("--uniform-nodes", "", "Each host reports its own topology, which costs nothing more."),
		accepted("--spawn-timeout", "TIME", "A spawned job starts on agents that are already running."),

		refused("--debug", "", noDebugger+" For what Hydra's -debug shows, use --explain."),
		refused("--tv --stop-on-exec --stop-in-init --stop-in-app", "", noDebugger),
		refused("--debugger", "LIST", noDebugger),
		refused("-d", "", "It debugs Open MPI's daemons, which muster does not use. For the depth of Cray's PALS, "+
			"use --map-by slot:pe=N."),
		refused("--debug-devel --debug-daemons-file --test-suicide", "",
			"It debugs Open MPI's daemons, which muster does not use; --explain says why a job is placed as it is."),
		refused("--dvm --terminate --daemonize --set-sid --system-server --system-server-first --system-server-only",
			"", noServer),
		refused("--hnp --ompi-server --report-uri --report-events --dvm-uri --singleton --keepalive", "URI", noServer),
		refused("--max-vm-size", "N", "Name only the hosts to use, with -H or --hostfile.", "orte_max_vm_size",
			"orte_default_dash_host", "prte_default_dash_host", "orte_soft_locations"),
		refused("--launch-agent", "COMMAND", "muster starts its own agents; --ssh changes how it reaches the hosts.",
			"orte_launch_agent", "prte_launch_agent"),
		refused("--app-pmix-prefix --pmix-prefix", "DIR",
			"Ranks use the PMIx that their MPI is linked with; set another with -x LD_LIBRARY_PATH."),
		refused("--xterm", "RANKS", "Start the terminal as the program: mpirun -x DISPLAY -n 2 xterm -e ./app.",
			"orte_xterm"),
		refused("--xml", "", noXML, "orte_xml_output"),
		refused("--xml-file", "FILE", noXML, "orte_xml_file"),
		refused("--cartofile -cf", "FILE", "The kernel describes each host; muster topo shows the result.",
			"hwloc_base_topo_file", "rmaps_base_topology"),
		refused("--preload-files", "FILES",
			"Only the program can be sent, with --preload-binary; copy other files first."),
		refused("--set-cwd-to-session-dir", "", "Name a directory with --wdir."),
		refused("--tmpdir", "DIR", "Set TMPDIR on each host instead.", "orte_tmpdir_base", "orte_local_tmpdir_base",
			"orte_remote_tmpdir_base", "prte_tmpdir_base"),
		refused("--index-argv-by-rank", "", "A rank finds its number in OMPI_COMM_WORLD_RANK."),
		refused("--report-child-jobs-separately", "", "A spawned job's failure always ends the launch, "+
			"with that failure's status.", "orte_report_child_jobs_separately"),
		refused("--with-ft", "MODE",
			"MPI jobs cannot survive the loss of a rank under muster; --max-restarts restarts independent tasks."),
		refused("--notifyerrors --autorestart", "",
			"Ranks are not told of failures; --max-restarts N restarts independent tasks."),
		refused("--add-host --add-hostfile", "HOSTS",
			"A launch keeps the hosts that it started with; name all in -H or --hostfile."),
		refused("--memory-alloc-kinds --pset --soft --arch --gpu-support", "VALUE",
			"muster does not pass this on to the MPI library; set it in the program."),
		refused("--unset-env", "NAME", useX),
		refused("--prepend-env --append-env", "NAME VALUE", useX),
		refused("", "POLICY", "Use --mem-bind.", "hwloc_base_mem_alloc_policy", "hwloc_default_mem_alloc_policy"),
		refused("", "ARGS", srunOptions, "plm_slurm_args").unless(externalLauncher),
		refused("", "", "Use --starter ssh.", "plm_rsh_disable_qrsh", "plm_ssh_disable_qrsh"),
	}
}
