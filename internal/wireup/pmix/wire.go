// Package pmix speaks libpmix's client-server protocol, in its v3 encoding, which
// every release from 3 on understands. Open MPI needs it.
//
// A message is a header and a body. Integers are big-endian and of fixed width.
// Each top-level field of a body starts with a count of its elements, almost
// always 1, and the parts inside an element do not. Comments write such a field
// as [x]. A list is [size n] and then, unless n is 0, one field of n elements.
package pmix

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Limits on what a peer may send.
const (
	maxHello = 64 << 10
	maxBody  = 128 << 20
	maxList  = 1 << 20 // elements
	maxDepth = 16      // of values inside values
)

var (
	errMalformed   = errors.New("malformed PMIx message")
	errUnsupported = errors.New("not supported")
)

type command uint8

const (
	cmdJobData        command = 0
	cmdAbort          command = 1
	cmdCommit         command = 2
	cmdFence          command = 3
	cmdGet            command = 4
	cmdFinalize       command = 5
	cmdPublish        command = 6
	cmdLookup         command = 7
	cmdUnpublish      command = 8
	cmdSpawn          command = 9
	cmdConnect        command = 10
	cmdDisconnect     command = 11
	cmdNotify         command = 12
	cmdRegister       command = 13
	cmdDeregister     command = 14
	cmdLog            command = 16
	cmdJobControl     command = 18
	cmdGroupConstruct command = 24
	cmdGroupDestruct  command = 28
	cmdRefresh        command = 33
)

type status int32

const (
	statusOK            status = 0
	statusFailed        status = -1
	statusExists        status = -11
	statusBadCredential status = -12
	statusTimeout       status = -24
	statusBadParameter  status = -27
	statusNoResource    status = -29
	statusNotFound      status = -46
	statusUnsupported   status = -47
)

type dataType uint16

const (
	typeNone       dataType = 0
	typeBool       dataType = 1
	typeByte       dataType = 2
	typeString     dataType = 3
	typeSize       dataType = 4
	typePID        dataType = 5
	typeInt        dataType = 6
	typeInt8       dataType = 7
	typeInt16      dataType = 8
	typeInt32      dataType = 9
	typeInt64      dataType = 10
	typeUint       dataType = 11
	typeUint8      dataType = 12
	typeUint16     dataType = 13
	typeUint32     dataType = 14
	typeUint64     dataType = 15
	typeFloat      dataType = 16
	typeDouble     dataType = 17
	typeTimeval    dataType = 18
	typeTime       dataType = 19
	typeStatus     dataType = 20
	typeValue      dataType = 21
	typeProc       dataType = 22
	typeInfo       dataType = 24
	typeBytes      dataType = 27
	typeKval       dataType = 28
	typePersist    dataType = 30
	typePointer    dataType = 31
	typeScope      dataType = 32
	typeRange      dataType = 33
	typeCommand    dataType = 34
	typeProcState  dataType = 37
	typeArray      dataType = 39
	typeRank       dataType = 40
	typeCompressed dataType = 42
	typeEnvar      dataType = 46
)

// width returns the bytes in a plain integer type, and 0 for any other.
func (t dataType) width() int {
	switch t {
	case typeBool, typeByte, typeInt8, typeUint8, typePersist, typePointer, typeScope, typeRange, typeCommand, typeProcState:
		return 1
	case typeInt16, typeUint16:
		return 2
	case typeInt32, typeUint32, typeStatus, typeRank:
		return 4
	case typeInt64, typeUint64, typeTime:
		return 8
	}
	return 0
}

// native reports whether a type's width depends on the machine, so that the real type is sent first.
func (t dataType) native() bool {
	return t == typeSize || t == typePID || t == typeInt || t == typeUint
}

// Ranks with a special meaning.
const (
	rankWildcard   = 0xfffffffe
	rankLocalNode  = 0xfffffffd
	rankLocalPeers = 0xfffffffb
)

// proc names a rank, or with a special rank, several.
type proc struct {
	namespace string
	rank      uint32
}

const (
	headerSize   = 16 // peer index, tag, length of the body, padding
	tagHeartbeat = 1
	plainBuffer  = 1 // the kind of buffer that does not name each field's type
)

// readMessage reads one message. The first of a connection is in the host's byte order.
func readMessage(r io.Reader, order binary.ByteOrder, limit uint32) (tag uint32, body []byte, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	n := order.Uint32(header[8:])
	if n > limit {
		return 0, nil, fmt.Errorf("%w: %d bytes long, and the limit is %d", errMalformed, n, limit)
	}
	body = make([]byte, n)
	_, err = io.ReadFull(r, body)
	return order.Uint32(header[4:]), body, err
}

// frame puts a header before a body.
func frame(index, tag uint32, body []byte) []byte {
	e := encoder{make([]byte, 0, headerSize+len(body))}
	return e.u32(index).u32(tag).u32(uint32(len(body))).u32(0).raw(body).b
}
