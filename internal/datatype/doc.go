// Package datatype describes the data of a message at run time.
//
// A [Type] is the standard's type map: where the bytes of one item lie, and in which
// order they travel. A [Buffer] is some items at an address. It is also the one cursor
// over them: it packs, unpacks or lists any stretch of the packed form, from any offset,
// so a long message can move piece by piece. [Op.Kernel] is the table of reductions.
//
// Types never change once they are made, so any goroutine may use them.
package datatype
