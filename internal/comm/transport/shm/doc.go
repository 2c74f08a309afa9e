// Package shm is the transport between the processes of one Linux host.
//
// Each rank owns a segment, a memfd that holds what is sent to it, and a bell, a
// pipe. Peers open both through /proc, so neither has a name that could outlive
// the job. A segment starts as a directory alone:
//
//	armed | claimed | announced[slots] | pending[slots] | lasting | ring 0 | ring 1 | ...
//
// A peer that first wants to send claims the next slot, grows the file by that
// slot's ring, writes its own name and address there, and sets the slot's bit in announced.
// The owner accepts slots in order, so a peer that cannot map its ring still announces the slot, without a name.
// Memory therefore grows with the peers in use, and nothing depends on the size of a job.
// Only a few rings are polled: the writers of the others set their bit in pending.
// Every page is allocated before it is mapped, so a shortage
// is an error and never a bus error.
//
// A ring has one writer and one reader. To sleep, a rank sets armed and polls once
// more; a writer publishes its packet and then reads armed. Go's atomics are
// sequentially consistent, so one of the two sees the other. The bell is a pipe
// rather than a futex so that the sleep is in Go's poller, where it holds no
// thread and is shared with sockets and timers.
package shm

import "github.com/muster-mpi/muster/internal/comm/transport"

// LongRings is how many peers have rings that are long enough to pipeline through. The rest
// use short ones, so that hearing from hundreds of peers stays affordable.
const LongRings = 8

// Config describes a process to Open.
type Config struct {
	// Name returns the process's own. It is first called by Connect.
	Name func() transport.Name
	// SingleCopy lets links copy straight between the memories of two processes.
	SingleCopy bool
}

// InlineSize is the payload that shares a cache line with its header.
const InlineSize = 32
