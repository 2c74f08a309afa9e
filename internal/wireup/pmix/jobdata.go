package pmix

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxDescribed is the largest job in which each rank is told of every other at
// the start. In a larger one it learns of another host's rank when it asks.
const maxDescribed = 256

func jobDir(local wireup.Local) string { return filepath.Join(local.Dir, "pmix") }

// view is a job as this host sees it.
type view struct {
	wireup.Description
	ranks []int         // on this host, ascending
	local *wireup.Local // nil unless it is the server's own job
}

func (v view) foreign() bool { return v.local == nil }

func ownView(store *wireup.Store) view {
	local := store.Local()
	return view{store.Description(), store.Ranks(), &local}
}

// view finds any job of the launch.
func (s *Server) view(name string, done func(view, error)) {
	own := s.store.Job()
	if name == own.Name {
		done(s.own(), nil)
		return
	}
	if v, ok := s.views.Load(name); ok {
		done(v.(view), nil)
		return
	}
	s.store.Describe(name, func(d wireup.Description, err error) {
		if err != nil {
			done(view{}, err)
			return
		}
		here := slices.Index(d.Job.Hosts, own.Hosts[s.store.Local().Host])
		v := view{Description: d, ranks: d.Job.RanksOn(here)}
		s.views.Store(name, v)
		done(v, nil)
	})
}

// jobData returns [namespace] [kval]..., which describe the job. Clients insist on these very types.
func (v view) jobData() []byte {
	job := v.Job
	hosts := map[int32]bool{}
	for _, host := range job.HostOf {
		hosts[host] = true
	}
	e := new(encoder).field().string(job.Name)
	e.kval("pmix.jobid", typeString).string(job.Name)
	e.kval("pmix.job.size", typeUint32).u32(uint32(job.Size()))
	e.kval("pmix.job.napps", typeUint32).u32(uint32(len(job.Programs)))
	e.kval("pmix.num.nodes", typeUint32).u32(uint32(len(hosts)))
	if len(v.ranks) > 0 {
		e.kval("pmix.local.size", typeUint32).u32(uint32(len(v.ranks)))
		e.kval("pmix.lpeers", typeString).string(joinNumbers(v.ranks, ","))
		e.kval("pmix.lldr", typeRank).u32(uint32(v.ranks[0]))
	}
	if !v.foreign() {
		v.describeOwn(e)
	}
	for rank := range job.Size() {
		if _, here := slices.BinarySearch(v.ranks, rank); here || job.Size() <= maxDescribed {
			blob := new(encoder).field().u32(uint32(rank))
			v.describeRank(blob, rank)
			e.kval("pmix.pblob", typeBytes).bytes(blob.b)
		}
	}
	return e.b
}

// describeOwn adds the [kval]s that only the job's own ranks need.
func (v view) describeOwn(e *encoder) {
	job := v.Job
	var firstRanks []int
	next := 0
	for _, n := range job.Programs {
		firstRanks = append(firstRanks, next)
		next += n
	}
	e.kval("pmix.max.size", typeUint32).u32(uint32(max(job.Universe, job.Size())))
	e.kval("pmix.univ.size", typeUint32).u32(uint32(job.Universe))
	e.kval("pmix.node.size", typeUint32).u32(uint32(len(v.ranks)))
	e.kval("pmix.tmpdir", typeString).string(v.local.Dir)
	e.kval("pmix.nsdir", typeString).string(jobDir(*v.local))
	e.kval("pmix.tdir.rmclean", typeBool).u8(1)
	e.kval("OMPI_APP_SIZES", typeString).string(joinNumbers(job.Programs, " "))
	e.kval("OMPI_FIRST_RANKS", typeString).string(joinNumbers(firstRanks, " "))
	// An MPICH that is built for PMIx cannot start without this.
	e.kval("pmix.anlmap", typeString).string(wireup.FormatHostMap(job.HostOf))
	if dealtByHost(job) {
		// Open MPI's MPI-IO needs this to spread its aggregators over the hosts.
		e.kval("pmix.mapby", typeString).string("BYNODE")
	}
	if v.local.Oversubscribed {
		e.kval("pmix.ndosub", typeBool).u8(1) // Open MPI 5 takes even false for true
	}
	if job.Parent != nil {
		e.kval("pmix.spawned", typeBool).u8(1)
		e.kval("pmix.parent", typeProc).proc(proc{job.Parent.Job, uint32(job.Parent.Rank)})
	}
}

// dealtByHost reports whether the ranks go round the hosts, as under --map-by
// node: the first host's second rank comes after another host's.
func dealtByHost(job wireup.Job) bool { return slices.Index(job.HostOf[1:], job.HostOf[0]) > 0 }

// describeRank adds the [kval]s that the launcher knows about a rank.
func (v view) describeRank(e *encoder, rank int) {
	job := v.Job
	e.kval("pmix.rank", typeRank).u32(uint32(rank))
	e.kval("pmix.appnum", typeUint32).u32(uint32(job.Program(rank)))
	e.kval("pmix.hname", typeString).string(job.Hosts[job.HostOf[rank]])
	if !v.foreign() { // each job counts from 0, so these would clash with the client's own
		e.kval("pmix.grank", typeRank).u32(uint32(rank))
		e.kval("pmix.nodeid", typeUint32).u32(uint32(job.HostOf[rank]))
	}
	if localRank, here := slices.BinarySearch(v.ranks, rank); here {
		e.kval("pmix.lrank", typeUint16).u16(uint16(localRank))
		e.kval("pmix.nrank", typeUint16).u16(uint16(v.FirstNodeRank + localRank))
	}
	if b, bound := v.Bindings[rank]; bound {
		e.kval("pmix.cpuset", typeString).string(b.CPUs)
		e.kval("pmix.locstr", typeString).string(b.Locality)
	}
}

func joinNumbers(numbers []int, separator string) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, separator)
}
