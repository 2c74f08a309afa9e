package place

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// MaxRanks bounds a job.
const MaxRanks = 1 << 24

// Request is what the user asked for. A zero field means that nothing was said.
type Request struct {
	Compat   Compat
	Programs []Program
	Mapping  Mapping
	Ranking  Ranking
	Binding  Binding

	Oversubscribe bool
	OnlySlots     bool // it was the qualifier :oversubscribe, which unlike 4.1's flag does not let bindings overlap
	ThreadsAsCPUs bool // --use-hwthread-cpus
	NoLocal       bool
	Paffinity     bool       // mpi_paffinity_alone
	SlotLevel     topo.Level // what a host without a count has a slot for; Machine for the default

	CPUSet   []int      // logical CPUs; an envelope or a list, as the release has it
	CPUList  []int      // logical CPUs that ranks are bound to
	OSCPUSet cpuset.Set // an envelope in the kernel's numbers
	CPUKind  topo.CoreKind

	GPUsPerRank int
	Memory      MemoryPolicy
	Device      string // what the dist mapper gathers round
	Rankfile    Rankfile
	LAMA        LAMA

	// Pinning and PinningMap are Hydra's -bind-to and -map-by, which stand in for Binding.
	Pinning, PinningMap *Pinning
	Scheduled           bool // a scheduler granted the hosts

	stage      stage
	wasCounted bool // an earlier plan settled the rank count, as -n was not given
}

// Policy is the part of a request that each program may have for itself.
type Policy struct {
	Mapping Mapping
	Ranking Ranking
	Binding Binding
	CPUList []int
	Device  string
}

// Policy returns the job's policy.
func (r *Request) Policy() Policy {
	return Policy{r.Mapping, r.Ranking, r.Binding, r.CPUList, r.Device}
}

// SetPolicy replaces the job's policy.
func (r *Request) SetPolicy(p Policy) {
	r.Mapping, r.Ranking, r.Binding, r.CPUList, r.Device = p.Mapping, p.Ranking, p.Binding, p.CPUList, p.Device
}

// Equal reports whether two policies say the same.
func (p Policy) Equal(q Policy) bool {
	return p.Mapping == q.Mapping && p.Ranking == q.Ranking && p.Binding == q.Binding &&
		slices.Equal(p.CPUList, q.CPUList) && p.Device == q.Device
}

// cpuLevel returns what counts as a CPU: Core or Thread.
func (r *Request) cpuLevel() topo.Level {
	m := r.Mapping
	if r.ThreadsAsCPUs || m.Threads || m.By == ByLevel && m.Level == topo.Thread || r.Binding.Level == topo.Thread {
		return topo.Thread
	}
	return topo.Core
}

// Program is one of the programs between colons.
type Program struct {
	Ranks    int     // 0 for as many as there are slots
	Hosts    []Share // nil for all hosts
	Sequence []int   // a host for each line of the host list, for the seq mapper
	Cycle    []Share // the entries that ByCycle goes round; nil to go on round the last program's
	Width    Width
	Own      *Policy // nil for the job's

	ownList bool // the user gave Hosts, so their order is the program's own
}

// Share is the part of a host that one program may use.
type Share struct {
	Host  int
	Slots int // 0 for all
}

// Host is a machine that ranks may run on.
type Host struct {
	Name       string
	Slots      int // 0 for the default
	MaxSlots   int // 0 for no limit
	Taken      int // slots that other jobs of the launch use
	FaultGroup int // 0 for one of its own
	Local      bool
	Topology   *topo.Topology // hosts that are alike should share one
	Quota      float64        // cgroup limit on CPU time, in CPUs; 0 for none
	Busy       cpuset.Set     // CPUs that other jobs hold
	// Visible holds the values that the host's ranks would inherit of GPUVariables.
	Visible map[string]string
	Pinning *Pinning // from its line of a host file; nil for the job's
}

// Mapper is a way to deal ranks to hosts and objects.
type Mapper int

// The mappers.
const (
	DefaultMapper Mapper = iota
	BySlot
	ByNode
	ByLevel
	ByPattern // ppr
	BySequence
	ByRankfile
	ByDistance
	ByGPU
	ByLAMA
	ByCPUList
	ByFaultGroup
	ByCycle // Hydra's: each entry of the host list takes its count of ranks, again and again
)

// Mapping is the value of --map-by.
type Mapping struct {
	By        Mapper
	Level     topo.Level // for ByLevel and ByPattern
	PerObject int        // for ByPattern
	PE        int        // CPUs a rank
	PEIsSlots bool       // it was spelled --cpus-per-proc
	Span      bool
	Threads   bool // hwtcpus
	Ordered   bool // one listed CPU a rank
}

// namesHosts reports whether a list gives each rank's host, whatever the slots are.
func (m Mapping) namesHosts() bool {
	return m.By == ByRankfile || m.By == BySequence || m.By == ByCycle
}

// String returns the mapping as --map-by takes it.
func (m Mapping) String() string {
	s := [...]string{
		BySlot: "slot", ByNode: "node", ByLevel: m.Level.String(),
		ByPattern:  "ppr:" + strconv.Itoa(m.PerObject) + ":" + m.Level.String(),
		BySequence: "seq", ByRankfile: "rankfile", ByDistance: "dist", ByGPU: "gpu", ByLAMA: "lama",
		ByCPUList: "pe-list", ByFaultGroup: "resilient", ByCycle: "Hydra's order",
	}[m.By]
	if m.Span {
		s += ":span"
	}
	if m.PE > 0 {
		s += ":pe=" + strconv.Itoa(m.PE)
	}
	if m.Threads {
		s += ":hwtcpus"
	}
	return s
}

// Order is a way to number mapped ranks.
type Order int

// The orders. The last three go over the objects of a level.
const (
	DefaultOrder Order = iota
	SlotOrder          // host by host, as mapped
	NodeOrder          // one from each host, in rounds
	MappedOrder        // as mapped, across hosts
	RoundOrder         // host by host, one from each object in rounds
	FillOrder          // all of one object, then the next
	SpanOrder          // one from each object of every host, in rounds
)

// Ranking is the value of --rank-by.
type Ranking struct {
	By    Order
	Level topo.Level // Machine for the objects that ranks were mapped to
}

// String returns the ranking as --rank-by takes it.
func (r Ranking) String() string {
	name := [...]string{
		SlotOrder: "slot", NodeOrder: "node", MappedOrder: "seq", FillOrder: "fill", SpanOrder: "span",
	}[r.By]
	switch {
	case r.By == RoundOrder:
		return r.Level.String()
	case r.Level != topo.Machine:
		return r.Level.String() + ":" + name
	}
	return name
}

// Binding is the value of --bind-to.
type Binding struct {
	Given    bool
	Level    topo.Level // Machine for none
	Overload bool       // more ranks than CPUs may share an object
	List     bool       // cpu-list: to the listed CPUs
	Ordered  bool       // cpu-list:ordered
}

// String returns the binding as --bind-to takes it.
func (b Binding) String() string {
	switch {
	case b.List && b.Ordered:
		return "cpu-list:ordered"
	case b.List:
		return "cpu-list"
	case b.Level == topo.Machine:
		return "none"
	case b.Overload:
		return b.Level.String() + ":overload-allowed"
	}
	return b.Level.String()
}

// Width is how many threads each rank of a program will run, as its environment tells.
type Width struct {
	Threads  int
	Variable string
	FromPBS  bool // PBS set the variable, from ompthreads or else ncpus
}

// source names the variable, and who set it if that is not the user.
func (w Width) source() string {
	if w.FromPBS {
		return w.Variable + " (set by PBS, from ompthreads or else ncpus)"
	}
	return w.Variable
}

// cure says how to run another number of threads.
func (w Width) cure(threads int) string {
	switch {
	case w.FromPBS:
		return fmt.Sprintf("add ompthreads=%d to the select statement, or set %s=%[1]d", threads, w.Variable)
	case w.Variable == "GOMAXPROCS":
		return fmt.Sprintf("set GOMAXPROCS=%d", threads)
	}
	return fmt.Sprintf("set OMP_NUM_THREADS=%d", threads)
}

// Widest returns the largest of the programs' widths.
func Widest(programs []Program) Width {
	return slices.MaxFunc(programs, func(a, b Program) int { return a.Width.Threads - b.Width.Threads }).Width
}

// MemoryPolicy is the value of --mem-bind.
type MemoryPolicy string

// The memory policies. The zero value leaves the inherited policy alone.
const (
	MemoryLocal      MemoryPolicy = "local"
	MemoryPreferred  MemoryPolicy = "preferred"
	MemoryInterleave MemoryPolicy = "interleave"
)
