package rma

import (
	"encoding/binary"

	"github.com/muster-mpi/muster/internal/datatype"
)

// The tags of a window's messages.
const (
	tagRequests = iota // one or more, each with its operand if that fits
	tagOperand         // one that does not
	tagReply
	tagGrant
	tagMark
	tagPost // and the other notices
)

// kind is what a request asks for.
type kind uint8

// The kinds of request, with the reply to each.
const (
	kindPut    kind = iota // none
	kindGet                // the bytes
	kindUpdate             // none
	kindFetch              // the earlier bytes
	kindLayout             // none; the operand is a layout, to keep in a slot
	kindFlush              // empty
	kindMark               // empty, with tagMark
	kindLock               // empty, with tagGrant, once the lock is held
	kindUnlock             // empty
	kindRetry              // none; a neighbour has released the lock
	kindDesk               // none; a neighbour has left a request on the desk
)

const (
	headerSize = 40

	// numSlots is how many layouts a service keeps for each origin, which chooses their slots.
	numSlots = 16
)

// refusal is the element of the first reply after an access that the service has refused.
var refusal = datatype.Element{ID: uint32(datatype.Mixed), Size: 1}

// request is an order to a target's service.
type request struct {
	kind      kind
	operation Operation
	exclusive bool
	site           // its layout travels as the slot
	slot      int  // from 1 on
	operand   int  // its bytes
	detached  bool // the operand is a message of its own
	lazy      bool // for the origin alone: the request may wait for the next, and a Put may use its buffer meanwhile
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// padded keeps each request of a message aligned, and with it its operand.
func padded(n int) int { return (n + 7) &^ 7 }

func (r *request) append(b []byte) []byte {
	b = append(b, byte(r.kind), byte(r.operation.Op), flag(r.exclusive)|flag(r.detached)<<1, byte(r.slot))
	b = binary.LittleEndian.AppendUint32(b, r.operation.Element.ID)
	b = binary.LittleEndian.AppendUint32(b, r.operation.Element.Size)
	b = binary.LittleEndian.AppendUint32(b, uint32(r.operand)) // that of a Put may be longer, and is its size
	b = binary.LittleEndian.AppendUint64(b, uint64(r.at))
	b = binary.LittleEndian.AppendUint64(b, uint64(r.skip))
	return binary.LittleEndian.AppendUint64(b, uint64(r.size))
}

func decodeRequest(b []byte) request {
	short, long := binary.LittleEndian.Uint32, binary.LittleEndian.Uint64
	return request{
		kind: kind(b[0]), exclusive: b[2]&1 != 0, detached: b[2]&2 != 0, slot: int(b[3]), operand: int(short(b[12:])),
		operation: Operation{datatype.Op(b[1]), datatype.Element{ID: short(b[4:]), Size: short(b[8:])}},
		site:      site{at: int(long(b[16:])), skip: int(long(b[24:])), size: int(long(b[32:]))},
	}
}
