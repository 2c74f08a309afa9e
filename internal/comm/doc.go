// Package comm is the engine under package mpi. It moves bytes between ranks and
// knows of element types only an identity and a size. An [Engine] is one rank and
// shares nothing with another, so a process may hold many.
//
// # Protocol
//
// Transports deliver packets in order for each pair of ranks. A short message is
// one packet, and its send is complete once the transport has taken it:
//
//	sender                         receiver
//	eager(key, bytes)       ->     copied to the receive, or kept until one is posted
//	                        <-     credit(n), now and then, for those received
//
// Each eager packet spends credit, which bounds what a receiver must keep. A message
// that is long, synchronous or beyond the credit stays with its sender until a
// receive matches it:
//
//	offer(key, size, addr)  ->     waits for a receive
//	                        <-     ask(back half, addr)
//	writes the back half           reads the front half
//	wrote(n)                ->
//	                        <-     release
//
// A sender that cannot write to its peer's memory answers an ask with data packets.
// A receiver that cannot read asks for the whole, or, if it finds out only by trying,
// for the front half next. Asks are answered in order, so answers carry no offset.
// The receive is complete when it has every byte; the send when it has been released
// and every answer is out. A truncated or mistyped message goes the same way with
// fewer bytes, so the error is the receiver's alone and leaves nothing behind.
//
// # Invariants
//
//   - One mutex guards an engine and its transports. Nothing waits for a peer while
//     holding it: a packet that finds no room joins its peer's backlog, and all later
//     packets queue behind it. Messages therefore match in the order they were sent.
//   - A buffer whose address a peer knows is referenced from an op. That puts it on
//     the heap, where it does not move, and keeps it until the peer is done. After a
//     failure nobody can say when that is, so it is kept for good.
//   - Callers drive progress, and all that block do so in Engine.wait. One of them
//     polls for a while and the others sleep. While any sleeps and none polls, the
//     transports are armed or the background goroutine is about to arm them.
//   - A transport's failure is final: every operation, pending or later, returns it.
package comm
