package cmdline

import (
	"errors"
	"math"
	"path"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

func programOptions() []Option {
	return []Option{
		{Spellings: "-n -np -c", Value: "N", scope: oneProgram,
			Help: "Start N ranks. Without it, or with 0, one for each slot.",
			set:  countFromZero(func(p *parser) *int { return &p.program().Ranks })},
		{Spellings: "--wdir --wd", Value: "DIR", scope: oneProgram, Help: "The ranks' working directory.",
			set: text(func(p *parser) *string { return &p.program().Dir })},
		{Spellings: "--path", Value: "DIRS", scope: oneProgram, Help: "Look for the program here before PATH.",
			set: text(func(p *parser) *string { return &p.program().Path })},
		{Spellings: "--app --configfile", Value: "FILE",
			Help: "Read the programs from a file: each line holds one's options and command, " +
				"and may go on after `\\`. " +
				"With `--configfile`, the file may hold options alone, and the command line's come first."},
		libMPIOption(),
		fabricOption(),
	}
}

func environmentOptions() []Option {
	return []Option{
		{Spellings: "-x --set-env", Value: "NAME[=VALUE]", scope: cumulative,
			Help: "Set a variable, or pass on the caller's to every host. NAME may be a pattern such as `'APP_*'`. " +
				"After a `:` it holds for that program alone.",
			set: func(p *parser, args []string) error { return p.export(args[0], p.current == 0) }},
		{Spellings: "-genv", Value: "NAME VALUE", scope: cumulative,
			Help: "Set a variable for all programs. `NAME=VALUE` in one word works too.",
			set:  func(p *parser, args []string) error { return p.export(args[0]+"="+args[1], true) }},
		{Spellings: "-env", Value: "NAME VALUE", scope: cumulative, Help: "Set a variable for one program.",
			set: func(p *parser, args []string) error { return p.export(args[0]+"="+args[1], false) }},
		{Spellings: "-genvnone", Help: "Ranks start from their own host's environment, which on the launcher's host, " +
			"or under `srun`, is still the caller's.",
			set: inheritOnly(ofJob, true)},
		{Spellings: "-genvlist", Value: "NAMES", scope: cumulative,
			Help: "The same, with the caller's variables of these names, separated by commas.",
			set:  inheritOnly(ofJob, true)},
		{Spellings: "-envnone", scope: oneProgram, Help: "`-genvnone` for one program.",
			set: inheritOnly(ofProgram, true)},
		{Spellings: "-envlist", Value: "NAMES", scope: cumulative, Help: "`-genvlist` for one program.",
			set: inheritOnly(ofProgram, true)},
		{Value: "LIST", Settings: "mca_base_env_list", Help: "`-x` for each of a list separated by semicolons.",
			set: exportEach(";")},
		{Spellings: "-genvall --fwd-environment", Help: "Ranks get the caller's environment, as they do by default.",
			set: inheritOnly(ofJob, false)},
		{Spellings: "-envall", scope: oneProgram, Help: "`-genvall` for one program.",
			set: inheritOnly(ofProgram, false)},
		{Spellings: "--mca --gmca --omca --gomca", Value: "NAME VALUE", scope: cumulative,
			Help: "Set a parameter. Ranks get it as `OMPI_MCA_NAME`; muster acts on those in this table."},
		{Spellings: "--prtemca --gprtemca", Value: "NAME VALUE", scope: cumulative,
			Help: "The same, as `PRTE_MCA_NAME`."},
		{Spellings: "--pmixmca --gpmixmca", Value: "NAME VALUE", scope: cumulative,
			Help: "The same, as `PMIX_MCA_NAME`."},
		{Spellings: "--tune --am", Value: "FILES", scope: cumulative,
			Help: "Read `--mca` and `-x` flags, or `name = value` lines, from files."},
		{Spellings: "--prefix", Value: "DIR",
			Help: "Put `DIR/bin` first on the ranks' PATH, and `DIR/lib` on their LD_LIBRARY_PATH.",
			set:  text(func(p *parser) *string { return &p.Launch.Prefix })},
	}
}

func (p *parser) export(text string, toAll bool) error {
	var e Export
	e.Name, e.Value, e.Assigned = strings.Cut(text, "=")
	if _, err := path.Match(e.Name, ""); e.Name == "" || err != nil && !e.Assigned {
		return errors.New("needs a variable's name, a pattern such as 'APP_*', or NAME=VALUE")
	}
	if toAll {
		p.Exports = append(p.Exports, e)
	} else {
		p.program().Exports = append(p.program().Exports, e)
	}
	return nil
}

func exportEach(separator string) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		for item := range strings.SplitSeq(strings.Trim(args[0], separator), separator) {
			if err := p.export(item, true); err != nil {
				return err
			}
		}
		return nil
	}
}

// Site is what a cluster's network, scheduler or MPI asks of a launch.
type Site struct {
	Ports         []PortRange // where agents may call the launcher; nil for anywhere
	ScheduleLocal bool        // the scheduler starts this host's agent too
	Universe      int         // MPICH's MPI_UNIVERSE_SIZE: 0 for none, or UniverseSlots
}

// PortRange is the ports from First to Last.
type PortRange struct{ First, Last int }

// UniverseSlots makes the universe as large as the job has slots.
const UniverseSlots = -1

const starterNames = "ssh srun pbs_tmrsh pbsdsh blaunch qrsh flux local"

func launchOptions() []Option {
	return []Option{
		{Spellings: "--timeout", Value: "TIME", Variable: "MPIEXEC_TIMEOUT",
			Help: "End the job after this many seconds (or `10m`, `2h`, `1:30:00`), with status 124.",
			set:  duration(func(p *parser) *time.Duration { return &p.Launch.Timeout })},
		{Spellings: "--abort-on-deadlock", Variable: "MUSTER_ABORT_ON_DEADLOCK",
			Help: "End a job on muster's library, with status 124, when all ranks wait and no message is on its way. " +
				"Without it a deadlock is only reported.",
			set: toggle(func(p *parser) *bool { return &p.Launch.AbortOnDeadlock })},
		{Spellings: "--grace", Value: "TIME", Settings: "odls_base_sigkill_timeout", Variable: "MUSTER_GRACE",
			Help: "How long ranks have between a signal to end and SIGKILL. The default is 3 seconds.",
			set:  duration(func(p *parser) *time.Duration { return &p.Launch.Grace })},
		{Spellings: "--host-timeout", reach: true, Value: "TIME", Settings: "orte_startup_timeout",
			Variable: "MUSTER_HOST_TIMEOUT",
			Help: "How long a host may take to start, or stay silent, before the job ends. " +
				"The default is 20 seconds; 0 is for ever.",
			set: duration(func(p *parser) *time.Duration { return &p.Launch.HostTimeout })},
		{Value: "NAME", Settings: "plm", reach: true, Help: "`--starter`, under Open MPI's names.",
			set: func(p *parser, args []string) error {
				if strings.ContainsAny(args[0], "^,") || args[0] == "tm" {
					return nil // a list, or PBS's own: the environment decides
				}
				return setStarter(p, args)
			}},
		{Spellings: "--starter --launcher", reach: true, Value: "NAME", Choices: starterNames,
			Variable: "MUSTER_STARTER", set: setStarter,
			Help: "How to reach other hosts: `ssh`, `srun`, `pbs_tmrsh`, `pbsdsh`, `blaunch`, `qrsh` or `flux`. " +
				"The default is the scheduler's own, else ssh."},
		{Spellings: "--ssh --launcher-exec", reach: true, Value: "COMMAND",
			Settings: "plm_rsh_agent plm_ssh_agent orte_rsh_agent",
			Help:     "The command to use for ssh. It gets a host, then a shell command.",
			set: func(p *parser, args []string) (err error) {
				first, _, _ := strings.Cut(args[0], " : ") // Open MPI's default is "ssh : rsh"
				p.Launch.SSH, err = textfile.Split(first)
				return err
			}},
		{Spellings: "--ssh-args", reach: true, Value: "ARGS", Settings: "plm_rsh_args plm_ssh_args",
			Help: "More arguments for ssh.",
			set: func(p *parser, args []string) (err error) {
				p.Launch.SSHArgs, err = textfile.Split(args[0])
				return err
			}},
		{Settings: "plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", reach: true,
			Help: "Start every agent from the launcher, never from another agent.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.NoTree })},
		{Value: "N", Settings: "plm_rsh_num_concurrent plm_ssh_num_concurrent", reach: true,
			Help: "How many agents one process starts at once. The default is 64.",
			set:  count(func(p *parser) *int { return &p.Launch.Concurrent })},
		{Value: "PORTS", Settings: "oob_tcp_dynamic_ipv4_ports oob_tcp_static_ipv4_ports", reach: true, set: setPorts,
			Help: "The ports on which a scheduler's agents may call the launcher back, such as `50000-50100,50200`."},
		{Settings: "ras_base_launch_orted_on_hn", reach: true,
			Help: "Start this host's agent through the scheduler too, as a Slingshot network needs.",
			set:  toggle(func(p *parser) *bool { return &p.Launch.ScheduleLocal })},
		{Spellings: "-usize", Value: "N", Choices: "system infinite", set: setUniverse,
			Help: "MPICH's `MPI_UNIVERSE_SIZE`: a number, `system` for the slots, or by default `infinite`, " +
				"which leaves it unset."},
		{Spellings: "--preload-binary -s", Help: "Send the program to the other hosts.",
			set: toggle(func(p *parser) *bool { return &p.Launch.PreloadBinary })},
		{Spellings: "--allow-run-as-root", Support: NeedsNoAction, Help: "muster runs as any user."},
	}
}

func setStarter(p *parser, args []string) (err error) {
	alias := map[string]string{"rsh": "ssh", "slurm": "srun", "lsf": "blaunch", "sge": "qrsh", "isolated": "local",
		"fork": "local"}
	if p.Launch.Starter = alias[args[0]]; p.Launch.Starter == "" {
		p.Launch.Starter, err = oneOf(args[0], starterNames)
	}
	return err
}

func setPorts(p *parser, args []string) error {
	p.Launch.Ports = nil
	for item := range strings.SplitSeq(args[0], ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := positive(from)
		last, err2 := positive(to)
		if err1 != nil || err2 != nil || first > last || last > math.MaxUint16 {
			return errors.New("needs ports from 1 to 65535, as in 50000-50100,50200")
		}
		p.Launch.Ports = append(p.Launch.Ports, PortRange{first, last})
	}
	return nil
}

func setUniverse(p *parser, args []string) (err error) {
	if special, ok := map[string]int{"infinite": 0, "system": UniverseSlots}[strings.ToLower(args[0])]; ok {
		p.Launch.Universe = special
	} else if p.Launch.Universe, err = positive(args[0]); err != nil {
		return errors.New("needs a positive number, system or infinite")
	}
	return nil
}
