package cmdline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

const intelBinding = "this is Intel MPI's; write domain=socket as --map-by package --bind-to package, " +
	"domain=N as --map-by slot:pe=N, map=LIST as -bind-to user:LIST, and pin=off as --bind-to none"

// vendorOptions is the common flags and variables of Intel MPI's mpiexec and of Cray's PALS.
func vendorOptions() []Option {
	return []Option{
		{Spellings: "-print-rank-map", Help: "`--display-map`.", set: sameAs("display-map")},
		{Spellings: "-prepend-timestamp", Help: "`--timestamp-output`.", set: sameAs("timestamp-output")},
		{Spellings: "--label", Help: "`--prepend-rank`.", set: sameAs("prepend-rank")},
		{Spellings: "--transfer", Help: "`--preload-binary`.", set: sameAs("preload-binary")},
		accepted("-ordered-output --line-buffer", "", "Lines of different ranks are never mixed."),
		accepted("--no-transfer", "", "The program is sent only with `--preload-binary`."),
		accepted("--abort-on-failure", "", "The first failure ends the job by default."),
		accepted("-cleanup -noconf -pmi-aggregate -pmi-noaggregate", "",
			"It tunes Intel's launcher; muster always cleans up."),

		refused("--depth", "N", "Use --map-by slot:pe=N, or set OMP_NUM_THREADS.").from("PALS_DEPTH").
			advising(func(depth string) string { return "Use --map-by slot:pe=" + depth + "." }).unless("1"),
		refused("--cpu-bind --cc", "POLICY", "Use --bind-to, --map-by slot:pe=N for depth, or -bind-to user:LIST.").
			from("PALS_CPU_BIND").advising(adviseOnCPUBind),
		refused("--gpu-bind", "POLICY", "Use --map-by gpu, or --gpus-per-rank N."),
		refused("--no-abort-on-failure", "", "Use --enable-recovery, which holds for tasks that are no MPI job."),
		refused("--no-vni --single-node-vni", "", "muster reserves no Slingshot VNI; leave the flag out."),
		refused("--pmi", "KIND", "Every rank is offered PMIx, PMI-1 and PMI-2; leave the flag out."),
		refused("--rlimits --umask -gumask", "VALUE",
			"Start the program through prlimit(1), or a shell that calls ulimit or umask."),
		refused("-genvexcl -envexcl", "NAMES", "Start the program through env -u NAME."),
		refused("-genvuser -envuser", "",
			"Leave the flag out: variables that describe a host or a login keep each host's value anyway."),
		refused("-gwdir", "DIR", "Use -wdir, for each program."),
		refused("-gpath", "DIR", "Use -path, for each program."),
		refused("-gtool -gtoolfile", "SPEC",
			"Give the tool's ranks a program of their own: -n 1 TOOL ./app : -n 3 ./app."),
		refused("-gdb", "", "Give the debugger's rank a program of its own: -n 1 gdb ./app : -n 3 ./app."),
		refused("-gdba", "PID", "Attach gdb to the process ids that muster ps lists."),
		refused("-aps -mps -check_mpi -trace-pt2pt -trace-collectives -trace-imbalance", "",
			"Preload Intel's tool with -x LD_PRELOAD=LIBRARY, or start the program through it."),
		refused("-rdma -RDMA -dapl -DAPL -ib -IB -tmi -TMI -ofi -OFI -psm -PSM -psm2 -PSM2 -mx -MX", "",
			"The MPI library chooses the fabric; use --fabric for muster's, or set I_MPI_FABRICS or FI_PROVIDER with -x."),
		refused("-hosts-group", "LIST", "Use -hosts, which takes ranges such as node[1-8]."),
		refused("-silent-abort", "", "A failure is always reported; --quiet hides warnings."),
		refused("-branch-count", "N", "muster sizes its own tree; --mca plm_rsh_no_tree_spawn 1 turns it off."),

		refused("", "off", "Use --bind-to none.").from("I_MPI_PIN").unless("1", "on", "yes", "enable"),
		refused("", "DOMAIN", "Use --map-by and --bind-to with a level, or --map-by slot:pe=N.").
			from("I_MPI_PIN_DOMAIN").advising(adviseOnDomain),
		refused("", "LIST", "Use -bind-to user:LIST, or --map-by core --bind-to core.").
			from("I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS").advising(adviseOnProcessors),
		refused("", "LIST", "Name the CPUs to use with --os-cpu-set.").from("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"),
		refused("", "ORDER", "Use --map-by core for compact, --map-by package for scatter, "+
			"and --map-by package --rank-by fill for bunch or spread.").from("I_MPI_PIN_ORDER"),
		refused("", "CELL", "Use --bind-to core, or --bind-to hwthread for unit.").
			from("I_MPI_PIN_CELL I_MPI_PIN_UNIT"),
		refused("", "VALUE", "Ranks stay inside the cpuset; --map-by dist:device=NAME puts them near an adapter.").
			from("I_MPI_PIN_RESPECT_CPUSET I_MPI_PIN_RESPECT_HCA I_MPI_PIN_MODE"),
		refused("", "N", "Use -ppn.").from("I_MPI_PERHOST PALS_PPN"),
		refused("", "FILE", "Use -f, or HYDRA_HOST_FILE.").from("I_MPI_HYDRA_HOST_FILE"),
		refused("", "TIME", "Use --timeout, or MPIEXEC_TIMEOUT.").from("I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT"),
		refused("", "NAME", "Use -iface, or HYDRA_IFACE.").from("I_MPI_HYDRA_IFACE"),
		refused("", "NAME", "Use --launcher, or HYDRA_LAUNCHER.").
			from("I_MPI_HYDRA_BOOTSTRAP").unless("slurm", "pbs", "lsf", "sge"),
	}
}

func adviseOnCPUBind(value string) string {
	policy, list, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(value), "verbose,"), ":")
	switch policy {
	case "none", "core", "socket", "numa":
		return "Use --bind-to " + policy + "."
	case "thread":
		return "Use --bind-to hwthread."
	case "depth":
		return "Use --map-by slot:pe=N, where N is the depth."
	case "list":
		return "Use -bind-to user:" + strings.NewReplacer(",", "+", ":", ",").Replace(list) + "."
	}
	return ""
}

func adviseOnDomain(value string) string {
	domain, _, _ := strings.Cut(strings.ToLower(value), ":")
	level := map[string]string{
		"core": "core", "socket": "package", "sock": "package", "numa": "numa",
		"cache1": "l1cache", "cache2": "l2cache", "cache3": "l3cache", "cache": "l3cache",
	}[domain]
	_, notNumber := positive(domain)
	switch {
	case level != "":
		return fmt.Sprintf("Use --map-by %s --bind-to %[1]s.", level)
	case notNumber == nil:
		return "Use --use-hwthread-cpus --map-by slot:pe=" + domain + "."
	case domain == "omp":
		return "Without --map-by and --bind-to, each rank gets OMP_NUM_THREADS cores anyway."
	case domain == "node":
		return "Use --bind-to none."
	}
	return ""
}

func adviseOnProcessors(value string) string {
	if strings.HasPrefix(strings.ToLower(value), "allcores") {
		return "Use --map-by core --bind-to core."
	} else if !regexp.MustCompile(`^\d+(-\d+)?(,\d+(-\d+)?)*$`).MatchString(value) {
		return ""
	}
	// A range is one CPU for each of several ranks to Intel, but all of them for one rank to Hydra.
	var each []string
	for item := range strings.SplitSeq(value, ",") {
		cpus, err := cpuset.Parse(item)
		if err != nil {
			return ""
		}
		for cpu := range cpus.All() {
			each = append(each, strconv.Itoa(cpu))
		}
	}
	return "Use -bind-to user:" + strings.Join(each, ",") + "."
}
