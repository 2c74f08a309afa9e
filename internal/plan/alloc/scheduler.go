package alloc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/textfile"
)

// Scheduler is a batch system.
type Scheduler string

// The schedulers whose allocations muster reads.
const (
	NoScheduler Scheduler = ""
	Slurm       Scheduler = "Slurm"
	PBS         Scheduler = "PBS"
	Torque      Scheduler = "Torque"
	LSF         Scheduler = "LSF"
	GridEngine  Scheduler = "Grid Engine"
	Flux        Scheduler = "Flux"
)

// Batch is the scheduler's job that muster runs in.
type Batch struct {
	Scheduler Scheduler
	ID        string
	Source    string // where the hosts were read
	Hosts     []Host
}

// System is what an allocation is read from.
type System struct {
	Getenv   func(string) string
	Hostname string
	// IsLocal reports whether an address is this machine's. Nil means none is.
	IsLocal func(address string) bool
	// Flux runs the flux command and returns its output.
	Flux func(args ...string) ([]byte, error)
}

// DetectBatch reads the allocation, if there is one.
func (s System) DetectBatch() (Batch, error) {
	var b Batch
	var read func() (string, []mention, error)
	switch env := s.Getenv; {
	case env("FLUX_URI") != "" && env("FLUX_JOB_ID") != "":
		// A task of `flux run` has no instance of its own, and the other hosts of any outer allocation are not
		// its to use.
		return b, nil
	case env("FLUX_URI") != "": // first, since Flux often runs inside another scheduler's job
		b, read = Batch{Scheduler: Flux}, s.flux
	case cmp.Or(env("SLURM_JOB_ID"), env("SLURM_JOBID")) != "" &&
		cmp.Or(env("SLURM_JOB_NODELIST"), env("SLURM_NODELIST"), env("SLURM_HET_SIZE")) != "":
		b, read = Batch{Scheduler: Slurm, ID: cmp.Or(env("SLURM_JOB_ID"), env("SLURM_JOBID"))}, s.slurm
	case env("PBS_ENVIRONMENT") != "" && env("PBS_JOBID") != "":
		b, read = Batch{Scheduler: PBS, ID: env("PBS_JOBID")}, s.pbs
		if env("PBS_NUM_NODES") != "" {
			b.Scheduler = Torque
		}
	case env("LSB_JOBID") != "":
		b, read = Batch{Scheduler: LSF, ID: env("LSB_JOBID")}, s.lsf
	case env("SGE_ROOT") != "" && env("ARC") != "" && env("JOB_ID") != "" && env("PE_HOSTFILE") != "":
		b, read = Batch{Scheduler: GridEngine, ID: env("JOB_ID")}, s.gridEngine
	default:
		return b, nil
	}
	source, mentions, err := read()
	if err == nil && len(mentions) == 0 {
		err = errors.New("it names no host")
	}
	if err == nil {
		b.Hosts, err = merge(mentions, strings.ToLower)
	}
	if b.Source = source; err != nil {
		return b, fmt.Errorf("cannot read the %s allocation from %s: %w", b.Scheduler, source, err)
	}
	return b, nil
}

func (s System) slurm() (source string, mentions []mention, err error) {
	suffixes := []string{""}
	if groups, _ := strconv.Atoi(s.Getenv("SLURM_HET_SIZE")); groups > 1 && groups <= 128 {
		suffixes = nil
		for group := range groups {
			suffixes = append(suffixes, "_HET_GROUP_"+strconv.Itoa(group))
		}
	}
	// Inside a step the task counts describe the step. The numbers from 0xfffffff0 are the job's own shells.
	step, notInStep := strconv.ParseUint(s.Getenv("SLURM_STEP_ID"), 10, 32)
	for group, suffix := range suffixes {
		counts, each := "SLURM_TASKS_PER_NODE"+suffix, 1
		if cpus := "SLURM_JOB_CPUS_PER_NODE" + suffix; s.Getenv(cpus) != "" &&
			(notInStep == nil && step < 0xfffffff0 || s.Getenv(counts) == "") {
			counts = cpus
			each, _ = strconv.Atoi(s.Getenv("SLURM_CPUS_PER_TASK" + suffix))
		}
		source = "SLURM_JOB_NODELIST" + suffix + " and " + counts
		names, err := Expand(cmp.Or(s.Getenv("SLURM_JOB_NODELIST"+suffix), s.Getenv("SLURM_NODELIST"+suffix)))
		if err != nil {
			return source, nil, err
		}
		slots, err := slurmCounts(s.Getenv(counts), len(names))
		if err != nil {
			return source, nil, err
		}
		for i, name := range names {
			mentions = append(mentions,
				mention{Host: Host{Name: name, Slots: max(slots[i]/max(each, 1), 1), Index: group}})
		}
	}
	return source, mentions, nil
}

// slurmCounts reads a list such as "4(x2),1".
func slurmCounts(text string, hosts int) (counts []int, err error) {
	for item := range strings.SplitSeq(text, ",") {
		number, times, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		count, repeats := 0, 1
		if parseCount(&count, number) != nil || repeated && parseCount(&repeats, times) != nil {
			return nil, fmt.Errorf("%.40q should be a count such as 4 or 4(x2)", item)
		}
		if counts = append(counts, slices.Repeat([]int{count}, min(repeats, hosts+1))...); len(counts) > hosts {
			break
		}
	}
	if len(counts) != hosts {
		return nil, fmt.Errorf("the counts %.80q do not match the %d hosts", text, hosts)
	}
	return counts, nil
}

// lineEach reads a file that has a host name on each line for each slot.
func lineEach(path string, slots int) (mentions []mention, err error) {
	text, err := textfile.Read(path)
	for i, line := range textfile.Lines(text) {
		mentions = append(mentions, mention{Host: Host{Name: line.Fields()[0], Slots: slots, Index: i}})
	}
	return mentions, err
}

func (s System) pbs() (string, []mention, error) {
	const source = "PBS_NODEFILE"
	if s.Getenv(source) == "" {
		return source, nil, errors.New("it is not set; start muster on the job's first host")
	}
	mentions, err := lineEach(s.Getenv(source), 1)
	// Some sites list each host once and give the count apart.
	if hosts, _ := merge(mentions, strings.ToLower); len(hosts) == len(mentions) {
		for i := range mentions {
			_ = parseCount(&mentions[i].Slots, s.Getenv("PBS_PPN")) // without it, a line is a slot
		}
	}
	return source, mentions, err
}

func (s System) lsf() (source string, mentions []mention, err error) {
	if pairs := strings.Fields(s.Getenv("LSB_MCPU_HOSTS")); len(pairs) > 0 {
		for pair := range slices.Chunk(pairs, 2) {
			m := mention{Host: Host{Name: pair[0]}}
			if len(pair) < 2 || parseCount(&m.Slots, pair[1]) != nil {
				return "LSB_MCPU_HOSTS", nil, fmt.Errorf("%s has no slot count", pair[0])
			}
			mentions = append(mentions, m)
		}
		return "LSB_MCPU_HOSTS", mentions, nil
	}
	if path := s.Getenv("LSB_DJOB_HOSTFILE"); path != "" {
		mentions, err = lineEach(path, 1)
		return "LSB_DJOB_HOSTFILE", mentions, err
	}
	for name := range strings.FieldsSeq(s.Getenv("LSB_HOSTS")) {
		mentions = append(mentions, mention{Host: Host{Name: name, Slots: 1}})
	}
	return "LSB_HOSTS", mentions, nil
}

func (s System) gridEngine() (source string, mentions []mention, err error) {
	text, err := textfile.Read(s.Getenv("PE_HOSTFILE"))
	for _, line := range textfile.Lines(text) {
		fields := line.Fields()
		m := mention{Host: Host{Name: fields[0]}}
		if len(fields) < 2 || parseCount(&m.Slots, fields[1]) != nil {
			return "PE_HOSTFILE", nil, fmt.Errorf("line %d has no slot count", line.Number)
		}
		mentions = append(mentions, m)
	}
	return "PE_HOSTFILE", mentions, err
}

func (s System) flux() (string, []mention, error) {
	const source = "`flux kvs get resource.R`"
	text, err := s.Flux("kvs", "get", "resource.R")
	if err != nil {
		return source, nil, err
	}
	mentions, err := parseFluxResources(text)
	return source, mentions, err
}

// parseFluxResources reads Flux's "R" format, whose host list follows the broker ranks in rising order.
func parseFluxResources(text []byte) (mentions []mention, err error) {
	var r struct {
		Execution struct {
			Nodelist []string
			Brokers  []struct {
				Rank     cpuset.Set
				Children struct{ Core cpuset.Set }
			} `json:"R_lite"`
		}
	}
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, err
	}
	for _, brokers := range r.Execution.Brokers {
		for rank := range brokers.Rank.All() {
			mentions = append(mentions, mention{Host: Host{Index: rank, Slots: max(brokers.Children.Core.Len(), 1)}})
		}
	}
	slices.SortFunc(mentions, func(a, b mention) int { return a.Index - b.Index })
	names, err := Expand(strings.Join(r.Execution.Nodelist, ","))
	if err != nil {
		return nil, err
	}
	if len(names) != len(mentions) {
		return nil, fmt.Errorf("it has %d hosts for %d broker ranks", len(names), len(mentions))
	}
	for i, name := range names {
		mentions[i].Name = name
	}
	return mentions, nil
}
