package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
)

func hydraOptions() []Option {
	return slices.Concat(hydraPlacementOptions(), hydraLaunchOptions(), hydraOutputOptions(), hydraRefusals())
}

func hydraPlacementOptions() []Option {
	return []Option{
		{Spellings: "-f", Value: "FILE", scope: oneProgram, hydra: true, set: setHostfile,
			Help: "A host file, read by Hydra's rules: `host` takes one rank and `host:4` four, again and again."},
		{Spellings: "-hosts -hostlist -machine -machines -machinelist", Value: "LIST", scope: oneProgram, hydra: true,
			set: addHosts, Help: "The same entries, separated by commas."},
		{Spellings: "-ppn --perhost -grr", Value: "N", hydra: true, Help: "Each entry of the host list takes N ranks.",
			set: count(func(p *parser) *int { return &p.Hosts.PerHost })},
		{Spellings: "-rr", hydra: true, Help: "`-ppn 1`.",
			set: means(count(func(p *parser) *int { return &p.Hosts.PerHost }), "1")},
		{Spellings: "-order-nodes", Value: "ORDER", Choices: "ascending descending", hydra: true, set: setHostOrder,
			Help: "Sort the entries by their counts, `ascending` or `descending`."},
		{Spellings: "-rankmap", Value: "LIST", hydra: true,
			Help: "Each rank's entry, from 0, as in `1,1,2,2`. `(FIRST,ENTRIES,RANKS)` is a block, " +
				"and `[LIST]xN` repeats.",
			set: func(p *parser, args []string) (err error) {
				p.Hosts.RankMap, err = alloc.ParseRankMap(args[0])
				return err
			}},
		{Spellings: "-skip-launch-node", Help: "`--nolocal`.",
			set: toggle(func(p *parser) *bool { return &p.Placement.NoLocal })},
		{Spellings: "-rmk", Value: "NAME", Choices: "user slurm pbs lsf sge", Variable: "HYDRA_RMK",
			set:  setResourceManager,
			Help: "`user` takes no hosts from the scheduler. `slurm`, `pbs`, `lsf` and `sge` are found anyway."},
		{Spellings: "-binding", Value: "PLACE", Variable: "HYDRA_BINDING", hydra: true,
			Help: "Hydra's `-bind-to`, whose values `--bind-to` takes too: `none`, `rr`, `user:LIST`, `pci:ADDRESS`, " +
				"or a level, `machine`, `gpu` or a network adapter with an optional count, as in `core:2`.",
			set: func(p *parser, args []string) (err error) {
				p.bindVariable, err = place.ParsePinning(args[0])
				return err
			}},
		{Value: "PLACE", Variable: "HYDRA_MAPPING", hydra: true,
			Help: "Hydra's `-map-by`: how far apart a host's bindings start.",
			set: func(p *parser, args []string) (err error) {
				if p.mapVariable, err = place.ParsePinning(args[0]); err == nil && !p.mapVariable.IsObjects() {
					err = errors.New("needs a level or a device, with an optional count")
				}
				return err
			}},
		{Value: "1", Variable: "HYDRA_TOPO_DEBUG", Help: "Print each rank's binding.",
			set: whenTrue("report-bindings")},
		{Value: "1", Variable: "HYDRA_DEBUG", Help: "`--explain`.", set: whenTrue("explain")},
		{Value: "FILE", Variable: "HYDRA_CONFIG_FILE", scope: readEarly,
			Help: "Defaults for the command line, in the form of `--configfile`. Without it, " +
				"`~/.mpiexec.hydra.conf` is read."},
	}
}

func whenTrue(flag string) func(*parser, []string) error {
	return func(p *parser, args []string) error { return p.applySetting(p.byName[flag], args[0]) }
}

func setHostOrder(p *parser, args []string) error {
	order, err := oneOf(args[0], "ascending up descending down")
	if p.Hosts.Order = alloc.Descending; order == "ascending" || order == "up" {
		p.Hosts.Order = alloc.Ascending
	}
	return err
}

func setResourceManager(p *parser, args []string) error {
	name, err := oneOf(args[0], "user slurm pbs lsf sge ll cobalt")
	if variable, ok := map[string]string{"ll": "LOADL_HOSTFILE", "cobalt": "COBALT_NODEFILE"}[name]; ok {
		return fmt.Errorf("muster does not read that scheduler's allocation; pass its host file with -f $%s", variable)
	}
	p.Hosts.OwnHosts = name == "user"
	return err
}

// externalLauncher is what Slurm, from 23.11 on, tells every MPI's launcher to give srun.
const externalLauncher = "--external-launcher"

const srunOptions = "Give srun its options in its own SLURM_ and SRUN_ variables."

func hydraLaunchOptions() []Option {
	return []Option{
		{Spellings: "-bootstrap", Value: "NAME", reach: true, set: setStarter, Help: "`--launcher`."},
		{Value: "NAME", Variable: "HYDRA_BOOTSTRAP HYDRA_LAUNCHER", reach: true, hydra: true,
			Help: "`--launcher`. A scheduler's name leaves the choice to muster, as Slurm sets it in every job.",
			set: func(p *parser, args []string) error {
				if slices.Contains([]string{"slurm", "pbs", "lsf", "sge"}, args[0]) {
					return nil
				}
				return setStarter(p, args)
			}},
		{Spellings: "-bootstrap-exec", Value: "COMMAND", Variable: "HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC",
			reach: true,
			Help:  "`--ssh`.", set: sameAs("ssh")},
		{Spellings: "-bootstrap-exec-args", Value: "ARGS", Variable: "HYDRA_LAUNCHER_EXTRA_ARGS", reach: true,
			Help: "`--ssh-args`.", set: setLauncherArgs},
		{Value: "LOW:HIGH", reach: true, harmless: []string{"0:0"},
			Variable: "MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE MPICH_PORT_RANGE MPICH_PORTRANGE MPIR_PARAM_PORT_RANGE " +
				"MPIR_PARAM_PORTRANGE MPIR_CVAR_PORT_RANGE MPIR_CVAR_PORTRANGE MPICH_CH3_PORT_RANGE " +
				"MPIR_PARAM_CH3_PORT_RANGE MPIR_CVAR_CH3_PORT_RANGE",
			Help: "The ports on which a scheduler's agents may call the launcher back.",
			set: func(p *parser, args []string) error {
				return setPorts(p, []string{strings.Replace(args[0], ":", "-", 1)})
			}},
		{Spellings: "-iface", Value: "NAME", Variable: "HYDRA_IFACE", set: setInterface,
			Help: "The network interface for TCP between ranks, in MPICH, libfabric, Open MPI and muster's library."},
		{Spellings: "-disable-auto-cleanup",
			Help: "`--enable-recovery`, with a warning that the loss of an MPI rank still ends the job.",
			set: func(p *parser, _ []string) error {
				p.warn("-disable-auto-cleanup is taken as --enable-recovery; " +
					"a rank that ends between MPI_Init and MPI_Finalize still ends the job")
				return sameAs("enable-recovery")(p, nil)
			}},
		{Spellings: "-enable-auto-cleanup", Help: "`--disable-recovery`.", set: sameAs("disable-recovery")},
		{Value: "none", Variable: "HYDRA_ENV", harmless: []string{"all"}, Help: "`-genvnone`, unless it is `all`.",
			set: func(p *parser, _ []string) error { return sameAs("genvnone")(p, nil) }},
		{Spellings: "-maxtime", Value: "TIME", Help: "`--timeout`.", set: sameAs("timeout")},
		{Spellings: "-info", Help: "`--version`.", set: sameAs("version")},

		accepted("-topolib", "NAME", "muster reads the topology from the kernel.").from("HYDRA_TOPOLIB"),
		accepted("-demux", "NAME", "It tunes Hydra's own polling.").from("HYDRA_DEMUX"),
		accepted("-localhost", "NAME", "Agents do not find the launcher by its name."),
		accepted("-disable-x", "", "muster never forwards X."),
		accepted("-hybrid-hosts", "",
			"Hosts need not share paths: muster brings its agent along, and each finds the program."),
		accepted("-disable-hostname-propagation -enable-hostname-propagation", "",
			"Ranks always find their own addresses; `-iface` chooses among them.").from("HYDRA_HOSTNAME_PROPAGATION"),
		accepted("-exitinfo", "", "The cause of a failure is always reported."),
		accepted("", "VALUE", "It tunes the start of Hydra's proxies; `--host-timeout` bounds that of agents.").
			from("HYDRA_PROXY_RETRY_COUNT HYDRA_LAUNCHER_AUTOFORK HYDRA_LAUNCHER_SSH_ENABLE_WARNINGS"),
	}
}

func hydraOutputOptions() []Option {
	return []Option{
		{Spellings: "-prepend-pattern", Value: "PATTERN", set: setPrefix,
			Help: "Start each line with this text, in which " + patternFields},
		{Spellings: "-outfile-pattern -outfile", Value: "PATTERN",
			Help: "Write the ranks' standard output to the files that such a pattern names, and not to the launcher's.",
			set:  filePattern(func(p *parser) *Pattern { return &p.Output.StdoutFile })},
		{Spellings: "-errfile-pattern -errfile", Value: "PATTERN", Help: "The same for their standard error.",
			set: filePattern(func(p *parser) *Pattern { return &p.Output.StderrFile })},
		{Spellings: "-output-from", Value: "RANK", Help: "Drop the output of all other ranks.",
			set: func(p *parser, args []string) error {
				rank, err := strconv.Atoi(args[0])
				if p.Output.OnlyRank = &rank; err != nil || rank < 0 {
					return errors.New("needs a rank")
				}
				return nil
			}},
		{Spellings: "-print-all-exitcodes", set: toggle(func(p *parser) *bool { return &p.Output.ExitCodes }),
			Help: "At the end, list each host's ranks' wait statuses: 256 times the exit status, or the signal."},
	}
}

// sameAs makes an option do what another row does.
func sameAs(flag string) func(*parser, []string) error {
	return func(p *parser, args []string) error { return p.apply(p.byName[flag], args) }
}

func setLauncherArgs(p *parser, args []string) error {
	rest := strings.TrimSpace(strings.Replace(args[0], externalLauncher, "", 1))
	if rest == "" {
		return nil
	}
	if p.Getenv("SLURM_JOB_ID") != "" {
		p.warn("the launcher's arguments %q go only to ssh. %s", rest, srunOptions)
	}
	return sameAs("ssh-args")(p, []string{rest})
}

func setInterface(p *parser, args []string) error {
	names := []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "FI_TCP_IFACE"}
	// Open MPI refuses to have both settings.
	if _, chosen := p.Settings.Lookup("btl_tcp_if_include", "btl_tcp_if_exclude"); !chosen {
		names = append(names, "OMPI_MCA_btl_tcp_if_include")
	}
	for _, name := range names {
		p.Exports = append(p.Exports, Export{Name: name, Value: args[0], Assigned: true})
	}
	return nil
}

func hydraRefusals() []Option {
	return []Option{
		refused("-pmi-port", "",
			"Ranks inherit a descriptor, which PMI_FD names; a wrapper must leave it open, "+
				"as close_fds=False does in Python."),
		refused("-pmi_args", "PORT INTERFACE KEY PID",
			"A program that spawns must be started by the launcher: mpiexec -n 1 ./app."),
		refused("-enable-x", "",
			"muster forwards no X connection; -x DISPLAY gives all ranks a display that their hosts can reach."),
		refused("-nameserver", "HOST:PORT",
			"Names are published within one launch; start all programs in it, separated by colons."),
		refused("-gpu-subdevs-per-proc", "N", "Use --gpus-per-rank, which counts each stack of an Intel GPU unless "+
			"ZE_FLAT_DEVICE_HIERARCHY is COMPOSITE."),
		refused("-file", "FILE", "Use --configfile."),
		refused("-ckpointlib -ckpoint-prefix -ckpoint-interval -ckpoint-num", "VALUE",
			"muster writes no checkpoints; it forwards SIGUSR1 and SIGUSR2 to programs that write their own.").
			from("HYDRA_CKPOINTLIB HYDRA_CKPOINT_PREFIX HYDRA_CKPOINT_INTERVAL"),
		refused("", "1", "It debugs Hydra's proxies; start ranks under a tool with --exec-agent.").
			from("HYDRA_USE_DDD HYDRA_USE_STRACE HYDRA_USE_VALGRIND").unless("0"),
		refused("", "N", "Use --mca plm_rsh_num_concurrent N.").
			from("HYDRA_LAUNCHER_SSH_LIMIT HYDRA_LAUNCHER_SSH_LIMIT_TIME"),
	}
}
