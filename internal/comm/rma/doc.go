// Package rma is one-sided communication. Each rank exposes a part of a [Window],
// and an origin reaches a target's part in the first of these ways that works:
//
//   - Mapped. The library's memory is a shared region, which the ranks of a host load
//     from and store to. So is a rank's own part, whoever owns the memory.
//   - Copied. A neighbour reads and writes the caller's memory by system calls.
//   - Served. The target's service goroutine does the access, on a message. It takes
//     each origin's requests in order, so any reply shows that all earlier ones are done.
//
// Whichever way the data goes, every part has a control block in shared memory.
// Neighbours work on it directly, and the service does so for ranks on other hosts.
//
// # Atomicity
//
// An update (an accumulate, a fetch or a swap) holds the target's latch, and so may
// use ordinary vector code. An origin that updates single words of a mapped part in
// a lock epoch registers under the latch, and then uses atomic instructions without
// it until the epoch ends. While any origin is registered, those that hold the latch
// use atomic instructions too.
//
// # Epochs
//
// No access is ever deferred, because each call that opens an epoch waits until its
// targets are ready: a fence is a barrier, Start waits for the posts, and Lock for
// the lock. An access in progress therefore never waits for the target's program.
package rma
