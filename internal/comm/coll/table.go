package coll

import "github.com/muster-mpi/muster/internal/comm/contest"

type algorithm uint8

const (
	binomialTree     algorithm = iota
	scatterAllgather           // a broadcast as a scatter and an allgather
	reduceScatterGather
	recursiveDoubling
	recursiveHalving // in an Allreduce, Rabenseifner's algorithm
	pairwise
	linear
	ring
	bruck

	// The ways for the ranks of a host that have a shared area.
	byMessages   // after a step in the area, in which all hear of a mismatch
	streamed     // by messages, and the root waits for nobody
	inArea       // the data goes through the area
	swapped      // two ranks pass it through the area in pieces
	directCopies // the ranks copy to and from each other's buffers
	timed        // through the area or directCopies, whichever has been quicker
)

// trait is something that holds of a call, or of the area that it could use.
type trait uint16

const (
	commutative trait = 1 << iota
	powerOfTwo        // the number of ranks is one
	divisible         // there is an element for each rank
	flat              // the area has few enough ranks that all look at each other
	copiers           // its ranks can reach each other's memory
	fits              // what a rank posts, or in a reduction one element, fits a slot
	sliceable         // it fits in a few
	foldable          // one rank can read what all the others post, in little time
	mutual            // every rank both gives and takes
	crowded           // the ranks outnumber the CPUs
	spreads           // one rank gives, and all others take the same
	settled           // the communicator is past its first collectives
)

func when(holds bool, t trait) trait {
	if holds {
		return t
	}
	return 0
}

// rule names an algorithm, and the calls that it is for. A limit of 0 is none.
type rule struct {
	use                algorithm
	minRanks, maxRanks int
	minBytes, maxBytes int // of the whole vector, or of all parts together
	minPart, maxPart   int // that, divided by the ranks
	with, without      trait
}

// rules is a table. The first rule that fits a call decides, and the last fits all.
type rules []rule

func (table rules) choose(ranks, bytes int, traits trait) algorithm {
	for i := range len(table) - 1 {
		r := &table[i]
		if traits&r.with == r.with && traits&r.without == 0 &&
			ranks >= r.minRanks && bytes >= r.minBytes && bytes >= r.minPart*ranks &&
			(r.maxRanks == 0 || ranks <= r.maxRanks) && (r.maxBytes == 0 || bytes <= r.maxBytes) &&
			(r.maxPart == 0 || bytes <= r.maxPart*ranks) {
			return r.use
		}
	}
	return table[len(table)-1].use
}

const (
	// longPart is the length of a rank's part from which bytes count for more than rounds.
	longPart = 16 << 10
	// longVector is the length from which a tree's root is worth relieving.
	longVector = 256 << 10
	// halvingLimit is the length from which moving less data repays twice the rounds.
	halvingLimit = 16 << 10
	// directLimit is the length from which a system call costs less than a second copy.
	directLimit = 16 << 10
	// streamLimit is the most that a rank of many passes along a tree of messages although there is a shared area.
	streamLimit = 1 << 10
	// crowdStreamLimit is the same for a broadcast, where a step in the area costs every rank a turn on a CPU.
	crowdStreamLimit = 8 << 10
	// pairLimit is the same for two ranks.
	pairLimit = 32 << 10
	// relayLimit is the length from which two ranks save more by sharing a reduction than a second step costs.
	relayLimit = 4 << 10
	// mostSlices is how many steps in the area cost less than a message to and from each rank.
	mostSlices = 8
	// foldLimit is how many bytes of its peers a rank reads before it would rather share the work.
	foldLimit = 32 << 10
)

// By messages.
var (
	bcastRules  = rules{{use: scatterAllgather, minRanks: 5, minBytes: longVector}, {use: binomialTree}}
	reduceRules = rules{{use: reduceScatterGather, minRanks: 3, minBytes: longVector}, {use: binomialTree}}

	allreduceRules = rules{
		{use: reduceScatterGather, minPart: longPart, without: powerOfTwo}, // no rank sits out
		{use: reduceScatterGather, minPart: longPart, without: commutative},
		{use: recursiveHalving, minBytes: halvingLimit, with: commutative | divisible},
		{use: recursiveDoubling},
	}
	reduceScatterRules = rules{{use: pairwise, maxRanks: 3}, {use: pairwise, minPart: longPart}, {use: recursiveHalving}}

	rootedRules    = rules{{use: linear, maxRanks: 3}, {use: linear, minPart: longPart}, {use: binomialTree}} // Gather and Scatter
	allgatherRules = rules{{use: ring, maxRanks: 3}, {use: ring, minPart: longPart}, {use: bruck}}
	alltoallRules  = rules{{use: bruck, minRanks: 8, maxPart: 256}, {use: pairwise}}
)

// With a shared area.
var (
	streamRules = rules{ // for a call in which some ranks only send, by the length of one rank's data
		{use: streamed, maxBytes: streamLimit},
		{use: streamed, maxRanks: 2, maxBytes: pairLimit},
		{use: streamed, maxBytes: crowdStreamLimit, with: crowded | spreads},
		{use: inArea},
	}
	// Two ranks in C exchange a message in less time than they take to enter Go.
	pairRules    = rules{{use: streamed, maxRanks: 2, maxPart: pairLimit}, {use: inArea}}
	pairSumRules = rules{{use: streamed, maxRanks: 2, maxBytes: halvingLimit / 2}, {use: inArea}}

	areaBcastRules = rules{
		{use: streamed, maxBytes: streamLimit, with: settled},
		{use: byMessages, maxRanks: 2, with: copiers, without: fits},
		{use: inArea},
	}
	areaReduceRules = rules{
		{use: inArea, maxBytes: directLimit, with: fits},
		{use: timed, minRanks: 2, maxRanks: 2, minPart: 2 * directLimit, with: fits | copiers | commutative},
		{use: directCopies, minPart: 2 * directLimit, with: fits | copiers | commutative},
		{use: inArea, with: fits | flat},
		{use: inArea, maxBytes: 64 << 10, with: fits}, // beyond that a tree leaves too much to its top
		{use: byMessages},
	}
	areaScanRules    = rules{{use: inArea, with: flat | foldable}, {use: byMessages}}
	areaScatterRules = rules{{use: inArea, with: flat | fits}, {use: byMessages}} // and ReduceScatter

	areaGatherRules = rules{ // and Allgather and Alltoall
		{use: timed, minRanks: 2, maxRanks: 2, minPart: contest.Shortest, with: mutual | copiers},
		{use: directCopies, minPart: directLimit, with: copiers},
		{use: swapped, minRanks: 2, maxRanks: 2, minPart: 1 << 10, with: mutual},
		{use: inArea, with: flat | fits},
		{use: inArea, maxPart: directLimit, with: mutual | sliceable},
		{use: directCopies, with: copiers},
		{use: byMessages},
	}
)
