package cmdline

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

func addHosts(p *parser, args []string) error {
	if earlier := p.list().Names; earlier != "" {
		args = []string{earlier + "," + args[0]}
	}
	return text(func(p *parser) *string { return &p.list().Names })(p, args)
}

func setHostfile(p *parser, args []string) error {
	if args[0] == "HYDRA_USE_LOCALHOST" {
		return addHosts(p, []string{"localhost"})
	}
	return text(func(p *parser) *string { return &p.list().Hostfile })(p, args)
}

func setMemoryPolicy(p *parser, args []string) error {
	name, nodes, listed := strings.Cut(strings.ToLower(args[0]), ":")
	switch {
	case listed:
		return fmt.Errorf("the nodes follow from each rank's CPUs; use local or interleave, "+
			"or start the program through numactl --membind=%s", nodes)
	case name == "nexttouch":
		return errors.New("the kernel has no such policy; use firsttouch, which is its default")
	case name == "firsttouch":
		name = "none"
	}
	policy, err := oneOf(name, "local preferred interleave none")
	p.Placement.Memory = place.MemoryPolicy(strings.TrimPrefix(policy, "none"))
	return err
}

func hostOptions() []Option {
	return []Option{
		{Spellings: "-H --host", Value: "LIST", scope: oneProgram, set: addHosts,
			Help: "Hosts, separated by commas. Each mention is a slot; `host:4` is four, and `node[1-8]` is a range."},
		{Spellings: "--hostfile --machinefile", Value: "FILE", scope: oneProgram, set: setHostfile,
			Help: "A file with a host on each line, as `host slots=4` or `host:4`."},
		{Spellings: "--default-hostfile", Value: "FILE", Settings: "orte_default_hostfile prte_default_hostfile",
			Variable: "HYDRA_HOST_FILE",
			Help:     "The hostfile to use when neither a flag nor a scheduler names hosts.",
			set: func(p *parser, args []string) error {
				p.Hosts.HydraHostfile = false
				if p.Hosts.DefaultHostfile = args[0]; args[0] == "none" {
					p.Hosts.DefaultHostfile = ""
				}
				return nil
			}},
		{Value: "N", Settings: "orte_set_default_slots prte_set_default_slots",
			Help: "Slots of a host that has no count: a number, `cores` or `hwthreads`.",
			set: func(p *parser, args []string) (err error) {
				if _, notNumber := strconv.Atoi(args[0]); notNumber == nil {
					p.Hosts.DefaultSlots, err = positive(args[0])
					return err
				}
				unit, err := oneOf(args[0], "cores hwthreads numas sockets packages")
				p.Placement.SlotLevel, _ = levelNamed(strings.TrimSuffix(unit, "s"))
				return err
			}},
		{Spellings: "--oversubscribe", Settings: "rmaps_base_oversubscribe", Help: "Allow more ranks than slots.",
			set: func(p *parser, _ []string) error {
				p.Placement.Oversubscribe, p.Placement.OnlySlots = true, false
				return nil
			}},
		{Spellings: "--nooversubscribe", Settings: "rmaps_base_no_oversubscribe",
			Help: "Refuse more ranks than slots. This is the default.",
			set:  func(p *parser, _ []string) error { return p.qualifyMapping("nooversubscribe") }},
		{Spellings: "--nolocal", Settings: "rmaps_base_no_schedule_local",
			Help: "Put no rank on the host where muster runs.",
			set:  toggle(func(p *parser) *bool { return &p.Placement.NoLocal })},
		{Spellings: "--hetero-nodes", Support: NeedsNoAction, Help: "Each host is always placed on its own topology."},
		{Settings: "orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames",
			Support: NeedsNoAction, Help: "Host names are never shortened."},
	}
}

func placementOptions() []Option {
	return []Option{
		{Spellings: "--map-by", Value: "POLICY",
			Choices: mapNames, scope: laterProgram, decides: theMapping, set: setMapping,
			Settings: "rmaps_base_mapping_policy rmaps_base_schedule_policy rmaps_default_mapping_policy",
			Help: "Deal ranks to `slot`, `node`, a level, `ppr:N:LEVEL`, `seq`, `rankfile:file=F`, " +
				"`dist:device=D`, `gpu` or `pe-list=LIST`. " +
				"Qualifiers follow colons: `pe=N`, `span`, `oversubscribe`, `nolocal`, `hwtcpus`, `ordered`. " +
				"Four letters or more may stand for a word. " +
				"After a `:` this flag, `--rank-by` and `--bind-to` hold for that program alone."},
		{Spellings: "--rank-by", Value: "POLICY", Choices: rankNames, scope: laterProgram, set: setRanking,
			Settings: "rmaps_base_ranking_policy rmaps_default_ranking_policy",
			Help: "Number the ranks by `slot`, `node`, `fill`, `span`, " +
				"or a level with an optional `:fill` or `:span`."},
		{Spellings: "--bind-to", Value: "LEVEL",
			Choices: bindNames, scope: laterProgram, decides: theBinding, set: setBinding,
			Settings: "hwloc_base_binding_policy hwloc_default_binding_policy",
			Help: "Bind each rank to a level, `none` or `cpu-list[:ordered]`. " +
				"`:overload-allowed` lets ranks outnumber CPUs. Hydra's values, as for `-binding`, work too."},
		{Spellings: "--use-hwthread-cpus", Settings: "hwloc_base_use_hwthreads_as_cpus",
			Help: "Count hardware threads, not cores, as CPUs and slots.",
			set:  toggle(func(p *parser) *bool { return &p.Placement.ThreadsAsCPUs })},
		{Spellings: "--cpu-set", Value: "LIST", Settings: "hwloc_base_cpu_set",
			Help: "Use only these logical cores of each host. Under `--compat 4` or `5` it is `--cpu-list`.",
			set: func(p *parser, args []string) (err error) {
				p.Placement.CPUSet, err = cpuList(args[0])
				return err
			}},
		{Spellings: "--os-cpu-set", Value: "LIST", Help: "Use only these CPUs, in the kernel's numbers.",
			set: func(p *parser, args []string) error {
				list, err := cpuList(args[0])
				p.Placement.OSCPUSet = cpuset.Of(list...)
				return err
			}},
		{Spellings: "--cpu-list --slot-list", Value: "LIST",
			scope: laterProgram, Settings: "hwloc_base_cpu_list hwloc_base_slot_list hwloc_default_cpu_list",
			Help: "Bind every rank to all of these logical cores.",
			set: func(p *parser, args []string) (err error) {
				p.Placement.CPUList, err = cpuList(args[0])
				return err
			}},
		{Spellings: "--cpu-kind", Value: "KIND", Choices: "performance efficiency",
			Help: "Use only `performance` or only `efficiency` cores.",
			set: func(p *parser, args []string) error {
				kind, err := oneOf(args[0], "performance efficiency")
				p.Placement.CPUKind = topo.CoreKind(kind)
				return err
			}},
		{Spellings: "--mem-bind --membind", Value: "POLICY", Choices: "local preferred interleave none",
			Help: "Take memory only from the rank's own NUMA nodes (`local`), from them first (`preferred`), " +
				"or from all in turn (`interleave`).",
			Variable: "HYDRA_MEMBIND", set: setMemoryPolicy},
		{Spellings: "--gpus-per-rank --gpus-per-proc -g", Value: "N",
			Help: "Give each rank N GPUs of its own, and bind it near them.",
			set: func(p *parser, args []string) error {
				if strings.EqualFold(args[0], "auto") { // Hydra's default: every rank sees all
					p.Placement.GPUsPerRank = 0
					return nil
				} else if args[0] == "0" {
					return errors.New("to hide all GPUs, set the vendor's variable: -x CUDA_VISIBLE_DEVICES=")
				}
				return count(func(p *parser) *int { return &p.Placement.GPUsPerRank })(p, args)
			}},
		{Spellings: "--rankfile -rf", Value: "FILE", Settings: "orte_rankfile rmaps_rank_file_path rmaps_rankfile_path",
			Help: "A file with a line `rank R=HOST slot=CPUS` for each rank.",
			set:  text(func(p *parser) *string { return &p.Hosts.Rankfile })},
		{Settings: "rmaps_rank_file_physical rmaps_rankfile_physical", Help: "The rankfile's numbers are the kernel's.",
			set: toggle(func(p *parser) *bool { return &p.Placement.Rankfile.Physical })},
		{Value: "NAME", Settings: "rmaps_dist_device", Help: "The device for `--map-by dist`.",
			set: text(func(p *parser) *string { return &p.Placement.Device })},
		{Spellings: "--busy", Value: "POLICY", Choices: "share wait fail ignore", Variable: "MUSTER_BUSY",
			Help: "When other jobs hold the cores needed: `share` them with a warning, `wait`, or `fail`. " +
				"`ignore` never looks.",
			set: func(p *parser, args []string) error {
				policy, err := oneOf(args[0], "share wait fail ignore")
				p.Busy = BusyPolicy(policy)
				return err
			}},
		{Spellings: "--compat", Value: "RELEASE", Choices: "1.4 1.6 1.8 4 5", Variable: "MUSTER_COMPAT",
			Help: "Place as Open MPI `1.4`, `1.6`, `1.8`, `4` or `5` does.",
			set: func(p *parser, args []string) (err error) {
				p.Placement.Compat, err = place.ParseCompat(args[0])
				return err
			}},
	}
}

func perObject(level topo.Level) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		n, err := positive(args[0])
		p.perObject, p.perObjectStrength = place.Mapping{By: place.ByPattern, Level: level, PerObject: n}, p.strength
		return err
	}
}

func oldPlacementOptions() []Option {
	return []Option{
		{Spellings: "-N --npernode", Value: "N", Settings: "rmaps_base_n_pernode rmaps_ppr_n_pernode",
			Help:    "`--map-by ppr:N:node`; beside another mapping, N slots a host.",
			decides: theCount, set: perObject(topo.Machine)},
		{Spellings: "--pernode", Settings: "rmaps_base_pernode rmaps_ppr_pernode", Help: "`--map-by ppr:1:node`.",
			decides: theCount, set: means(perObject(topo.Machine), "1")},
		{Spellings: "--npersocket", Value: "N", Settings: "rmaps_base_n_persocket rmaps_ppr_n_persocket",
			Help: "`--map-by ppr:N:package`.", decides: theCount, set: perObject(topo.Package)},
		{Spellings: "--ppr", Value: "N:LEVEL", Settings: "rmaps_ppr_pattern rmaps_base_pattern",
			Help:  "`--map-by ppr:N:LEVEL`.",
			scope: laterProgram, decides: theMapping,
			set: func(p *parser, args []string) error { return setMapping(p, []string{"ppr:" + args[0]}) }},
		{Spellings: "--bynode --loadbalance", Settings: "rmaps_base_bynode", Help: "`--map-by node`.",
			scope: laterProgram, decides: theMapping, set: means(setMapping, "node")},
		{Spellings: "--byslot", Settings: "rmaps_base_byslot", Help: "`--map-by slot`.",
			scope: laterProgram, decides: theMapping, set: means(setMapping, "slot")},
		{Spellings: "--bycore", Settings: "rmaps_base_bycore", Help: "`--map-by core`.",
			scope: laterProgram, decides: theMapping, set: means(setMapping, "core")},
		{Spellings: "--bysocket", Help: "`--map-by package`.",
			scope: laterProgram, decides: theMapping, set: means(setMapping, "package")},
		{Spellings: "--bind-to-core", Settings: "hwloc_base_bind_to_core", Help: "`--bind-to core`.",
			scope: laterProgram, decides: theBinding, set: means(setBinding, "core")},
		{Spellings: "--bind-to-socket", Settings: "hwloc_base_bind_to_socket", Help: "`--bind-to package`.",
			scope: laterProgram, decides: theBinding, set: means(setBinding, "package")},
		{Spellings: "--bind-to-none", Help: "`--bind-to none`.",
			scope: laterProgram, decides: theBinding, set: means(setBinding, "none")},
		{Spellings: "--cpus-per-proc --cpus-per-rank", Value: "N",
			scope: laterProgram, Settings: "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank",
			Help: "`--map-by :pe=N`, and each rank uses up N slots if the job then fits.",
			set: func(p *parser, args []string) (err error) {
				p.Placement.Mapping.PEIsSlots = true
				p.Placement.Mapping.PE, err = positive(args[0])
				return err
			}},
		{Settings: "mpi_paffinity_alone opal_paffinity_alone",
			Help: "`--map-by numa --bind-to core`, unless flags say otherwise.",
			set:  toggle(func(p *parser) *bool { return &p.Placement.Paffinity })},
		{Value: "MAPPER", Settings: "rmaps", Help: "`lama` and `seq` select those mappers.",
			set: func(p *parser, args []string) error {
				if mapper, ok := map[string]place.Mapper{"lama": place.ByLAMA, "seq": place.BySequence}[args[0]]; ok {
					p.Placement.Mapping.By, p.Placement.Mapping.Level = mapper, topo.Machine
					p.mapperStrength = p.strength
				}
				return nil
			}},
		{Value: "LEVELS", Settings: "rmaps_lama_map",
			Help: "LAMA's nested loops over `h c L1 L2 L3 s N b n`, the leftmost innermost.", set: setLAMALoops},
		{Value: "WIDTH", Settings: "rmaps_lama_bind", Help: "What LAMA binds a rank to, such as `1c` or `2s`.",
			set: func(p *parser, args []string) (err error) {
				p.Placement.LAMA.Bind, err = lamaQuantity(args[0])
				return err
			}},
		{Value: "LIMITS", Settings: "rmaps_lama_mppr", Help: "LAMA's most ranks for each object, such as `1:c,8:n`.",
			set: setLAMALimits},
		{Value: "ORDER", Settings: "rmaps_lama_ordering",
			Help: "Number ranks as LAMA maps them (`n`), or in hardware order (`s`).",
			set: func(p *parser, args []string) error {
				order, err := oneOf(args[0], "n natural s sequential")
				p.Placement.LAMA.Sequential = strings.HasPrefix(order, "s")
				return err
			}},
	}
}
