// Package wireup is how the ranks of a job find each other.
//
// A job has a Store on each host, which its PMI and PMIx servers share. It settles
// what concerns that job and host alone, and leaves the rest to the launcher's one Hub:
//
//	rank --pmi or pmix-- Store --Message-- Hub --Message-- Store --pmi or pmix-- rank
//
// Neither does any I/O. A rank written in Go sees all this as a Client.
package wireup

import "errors"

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

	Manager
}

// Manager is what a launcher does for a rank beyond wire-up.
type Manager interface {
	// Universe returns how many ranks the launch has room for, or 0 if the launcher does not say.
	Universe() int
	// Program returns the number of this rank's program on the command line, or -1 if the launcher does not say.
	Program() int
	// Spawn starts all ranks of a new job or none, and gives them the name of a port.
	Spawn(commands []Command, port string) error
	// ParentPort returns the name that this job was given, or "" if it was not spawned.
	ParentPort() (string, error)
	// Publish makes a port known to all jobs of the launch.
	Publish(service, port string) error
	// Lookup returns what is published now, and does not wait for more.
	Lookup(service string) (port string, err error)
	// Unpublish withdraws what this rank has published.
	Unpublish(service string) error
}

// Command is one program that a rank asks its launcher to spawn.
type Command struct {
	Args  []string // with the program first
	Ranks int
	Info  map[string]string // MPI's keys, such as wdir and host
}

// ParentVariable holds the parent's port in a job that was spawned through PMIx.
const ParentVariable = "OMPI_PARENT_PORT"

// ErrRefused says that the launcher has turned a request down. PMI does not say why.
var ErrRefused = errors.New("the launcher refused")
