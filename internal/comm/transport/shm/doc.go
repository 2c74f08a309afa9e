// Package shm is the transport between the processes of one Linux host.
//
// Each rank owns a segment, a memfd that holds what is sent to it, and a bell, a
// pipe. Peers open both through /proc, so neither has a name that could outlive
// the job. A segment starts as a directory alone:
//
//	armed | claimed | writers[size] | ring 0 | ring 1 | ...
//
// A peer that first wants to send claims the next slot, grows the file by that
// slot's ring, and enters its rank in writers. Memory and polling therefore grow
// with the peers in use. Every page is allocated before it is mapped, so a shortage
// is an error and never a bus error.
//
// A ring has one writer and one reader. To sleep, a rank sets armed and polls once
// more; a writer publishes its packet and then reads armed. Go's atomics are
// sequentially consistent, so one of the two sees the other. The bell is a pipe
// rather than a futex so that the sleep is in Go's poller, where it holds no
// thread and is shared with sockets and timers.
package shm

// Address is what a peer on the same host needs to reach a rank.
type Address struct {
	PID           int32
	Segment, Bell int32  // file descriptors in that process
	Inode         uint64 // the segment's, in case the process has gone and PID is another's
}

// Config describes a rank to Open.
type Config struct {
	Rank, Size int
	Lookup     func(rank int) (Address, error)
	// SingleCopy lets links copy straight between the memories of two processes.
	SingleCopy bool
}
