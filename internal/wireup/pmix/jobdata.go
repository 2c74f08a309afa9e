package pmix

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/wireup"
)

// maxDescribed is the largest job in which each rank is told of every other at
// the start. In a larger one it learns of another host's rank when it asks.
const maxDescribed = 256

func jobDir(store *wireup.Store) string { return filepath.Join(store.Local().Dir, "pmix") }

// jobData returns [namespace] [kval]..., which describe the job. Clients insist on these very types.
func jobData(store *wireup.Store) []byte {
	job, local, ranks := store.Job(), store.Local(), store.Ranks()
	hosts := map[int32]bool{}
	for _, host := range job.HostOf {
		hosts[host] = true
	}
	var firstRanks []int
	next := 0
	for _, n := range job.Programs {
		firstRanks = append(firstRanks, next)
		next += n
	}

	e := new(encoder).field().string(job.Name)
	e.kval("pmix.jobid", typeString).string(job.Name)
	e.kval("pmix.job.size", typeUint32).u32(uint32(job.Size()))
	e.kval("pmix.max.size", typeUint32).u32(uint32(max(job.Universe, job.Size())))
	e.kval("pmix.univ.size", typeUint32).u32(uint32(job.Universe))
	e.kval("pmix.job.napps", typeUint32).u32(uint32(len(job.Programs)))
	e.kval("pmix.num.nodes", typeUint32).u32(uint32(len(hosts)))
	e.kval("pmix.local.size", typeUint32).u32(uint32(len(ranks)))
	e.kval("pmix.node.size", typeUint32).u32(uint32(len(ranks)))
	e.kval("pmix.lpeers", typeString).string(joinNumbers(ranks, ","))
	e.kval("pmix.lldr", typeRank).u32(uint32(ranks[0]))
	e.kval("pmix.tmpdir", typeString).string(local.Dir)
	e.kval("pmix.nsdir", typeString).string(jobDir(store))
	e.kval("pmix.tdir.rmclean", typeBool).u8(1)
	e.kval("OMPI_APP_SIZES", typeString).string(joinNumbers(job.Programs, " "))
	e.kval("OMPI_FIRST_RANKS", typeString).string(joinNumbers(firstRanks, " "))
	if local.Oversubscribed {
		e.kval("pmix.ndosub", typeBool).u8(1) // Open MPI 5 takes even false for true
	}
	for rank, host := range job.HostOf {
		if job.Size() <= maxDescribed || int(host) == local.Host {
			blob := new(encoder).field().u32(uint32(rank))
			describeRank(blob, store, rank)
			e.kval("pmix.pblob", typeBytes).bytes(blob.b)
		}
	}
	return e.b
}

// describeRank adds the [kval]s that the launcher knows about a rank.
func describeRank(e *encoder, store *wireup.Store, rank int) {
	job, local := store.Job(), store.Local()
	e.kval("pmix.rank", typeRank).u32(uint32(rank))
	e.kval("pmix.grank", typeRank).u32(uint32(rank))
	e.kval("pmix.appnum", typeUint32).u32(uint32(job.Program(rank)))
	e.kval("pmix.nodeid", typeUint32).u32(uint32(job.HostOf[rank]))
	e.kval("pmix.hname", typeString).string(job.Hosts[job.HostOf[rank]])
	if localRank, here := store.LocalRank(rank); here {
		e.kval("pmix.lrank", typeUint16).u16(uint16(localRank))
		e.kval("pmix.nrank", typeUint16).u16(uint16(localRank))
	}
	if cpus := local.CPUs[rank]; cpus != "" {
		e.kval("pmix.cpuset", typeString).string(cpus)
	}
	if locality := local.Locality[rank]; locality != "" {
		e.kval("pmix.locstr", typeString).string(locality)
	}
}

func joinNumbers(numbers []int, separator string) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, separator)
}
