// Package comm is the engine under package core: it moves messages between processes.
// An [Engine] is one rank and shares nothing with another, so a process may hold many.
// It trusts its arguments, which core has checked.
//
// # Protocol
//
// Transports deliver packets in order from each sender. A short message is eager: it is
// one packet, and its send is complete once the transport has taken it.
//
//	sender                         receiver
//	eager(key, bytes)       ->     copied to the receive, or kept until one is posted
//	                        <-     credit(n), now and then, for those received
//
// Each eager packet spends credit, which bounds what a receiver must keep. A message
// that is long, synchronous or beyond the credit goes by rendezvous: its send lasts
// until a receive matches the request to send (RTS). Where the two can copy to and
// from each other's memory, they share the work:
//
//	RTS(key, size, addr)    ->     waits for a receive
//	                        <-     CTS(back half, addr), clear to send
//	writes the back half           reads the front half
//	wrote(n)                ->
//	                        <-     FIN
//
// Otherwise one CTS asks for the whole and doubles as the FIN, and the sender answers it
// with data packets. That is also the way of a buffer with gaps, which is packed and
// unpacked one packet at a time. A receiver that finds out only by trying that it cannot
// read asks for the front half next. Each CTS is answered in order, so answers carry no offset.
// The receive is complete when it has every byte; the send when it has the FIN and every
// answer is out. A truncated or mistyped message goes the same way with fewer bytes, so
// the error is the receiver's alone and leaves nothing behind.
//
// A short synchronous message is enclosed in its RTS while half the credit is left. The FIN alone answers
// that, and stands for the credit too.
//
// Over a fabric, the RTS of a long send without gaps also holds a key. A receive without gaps starts to read
// the whole, and sends the FIN when a later poll finds that complete. Any other answers with a CTS.
//
// # Invariants
//
//   - One mutex guards an engine and its transports. Nothing waits for a peer while
//     holding it: a packet that finds no room joins its endpoint's backlog, and all later
//     packets queue behind it. Messages therefore match in the order they were sent.
//   - A buffer whose address a peer knows is referenced from an op. That puts it on
//     the heap, where it does not move, and keeps it until the peer is done. After a
//     failure nobody can say when that is, so it is kept for good.
//   - Callers drive progress, and all that block do so in Engine.wait. One of them
//     polls for a while, and the others stand by or sleep. While any sleeps and none polls,
//     the transports are armed or the background goroutine is about to arm them.
//   - A delivery never runs a schedule; it only marks it ready. Engine.progress runs it afterwards,
//     and lets go of the lock for a step that is long or is the program's own code.
//   - The loss of a peer is final: every operation, pending or later, returns it.
package comm
