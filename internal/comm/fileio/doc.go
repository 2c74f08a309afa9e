// Package fileio is MPI's parallel I/O.
//
// A [View] turns a file into a stream of bytes, and every [Access] is a stretch of that stream. A rank moves it
// by itself, or in a collective access through aggregators: the file is cut into chunks, which are dealt out to
// those in turn. For each chunk a rank sends the layout of its pieces, and the pieces then travel between the
// program's buffer and their place in the aggregator's, as any message with gaps does.
//
// No byte is written that a rank has not asked to write. So there is no read-modify-write, and no file lock.
// What would need a lock, the shared file pointer and atomic mode, goes to a service of rank 0, the keeper.
// If that pointer is in a heap, the ranks of its host move it themselves.
//
// Nonblocking accesses run on goroutines, the collective ones in order and on a communicator of their own.
package fileio
