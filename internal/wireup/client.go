// Package wireup is how the ranks of a job find each other.
//
// A job has a Store on each host, which its PMI and PMIx servers share. It settles
// what concerns that job and host alone, and leaves the rest to the launcher's one Hub:
//
//	rank --pmi or pmix-- Store --Message-- Hub --Message-- Store --pmi or pmix-- rank
//
// Neither does any I/O. A rank written in Go sees all this as a Client.
package wireup

// Client is a rank's connection to its launcher.
type Client interface {
	Rank() int
	Size() int
	// Hosts returns a number for each rank's host, or nil if the launcher does not say.
	// All ranks get the same answer.
	Hosts() []int32
	// Put offers a value, of any length and bytes, to the other ranks. Each
	// rank has keys of its own, and puts each of them once.
	Put(key string, value []byte) error
	// Fence returns when all ranks have called it and can get what was put before.
	Fence() error
	// Get returns what a rank put before an earlier Fence.
	Get(rank int, key string) ([]byte, error)
	// Abort asks the launcher to end the job, and does not wait for that. It
	// may be called while another call is blocked.
	Abort(code int, message string) error
	// Close tells the launcher that this rank has finished in good order.
	Close() error
}
