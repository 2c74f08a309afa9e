// Package rma is one-sided communication. Each rank exposes a part of a [Window],
// and an origin reaches a target's part in the first of these ways that works:
//
//   - Mapped. The library's memory is a shared region, which the ranks of a host load
//     from and store to. So is the program's, if every rank has it from a heap, and a rank's own part.
//   - Copied. A neighbour reads and writes the program's memory by system calls, unless
//     the access has many short pieces. A short access is first offered to the target's service, at
//     its [desk], in case the target is polling.
//   - RDMA. A put or a get to another host is the fabric's work, unless the origin's data has gaps, the
//     target's has short pieces, or the window is dynamic.
//   - Served. The target's service does the access, on a message. It takes
//     each origin's requests in order, so any reply shows that all earlier puts and updates are done.
//
// Whichever way the data goes, every part has a control block in shared memory.
// Neighbours work on it directly, and the service does so for ranks on other hosts.
//
// An access has two forms. Put, Get and Update take bytes without gaps, and are done with them at
// once. Those with a [Place] take any types, and may use their buffers until a flush. That lets
// short requests without a reply share a message, and long data travel while the origin goes on.
// The target's type is sent once, and the service keeps each origin's latest few.
//
// # Atomicity
//
// An update (an accumulate, a fetch or a swap) holds the target's latch, and so may
// use ordinary vector code. An origin that updates single words of a mapped part in
// a lock epoch registers their offsets under the latch, and then uses atomic instructions
// without it until the epoch ends. Between the lowest and the highest offset that is
// registered, those that hold the latch use atomic instructions too. An origin's updates keep
// their order: once one is on its way to the service, the rest follow it there until a flush.
//
// # Epochs
//
// No access begins until its target is ready: a fence is a barrier, Lock waits for the lock, and
// Start, or else the first access after it, for the post. An access in progress therefore never
// waits for the target's program.
//
// # Dynamic windows
//
// A neighbour checks an access against a copy of the target's list of attached memory, which it
// renews on a miss or after a detachment. The service checks for the others. It drops an access that
// fails, and marks its next reply, so that the call which completes the access reports it.
package rma
