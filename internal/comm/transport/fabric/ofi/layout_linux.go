package ofi

// These are the starts of libfabric's structures, as far as they are used. Later releases have made some longer,
// so the library allocates those that it reads whole, or they end in room to spare. A field's tag is its name in C.

// apiVersion is 1.11, the oldest interface that has all of this.
const apiVersion = 1<<16 | 11

// Capabilities, which are also kinds of access, and flags.
const (
	capMsg           uint64 = 1 << 1
	capRMA           uint64 = 1 << 2
	capRemoteComm    uint64 = 1 << 52
	flagRead         uint64 = 1 << 8
	flagWrite        uint64 = 1 << 9
	flagRecv         uint64 = 1 << 10
	flagSend         uint64 = 1 << 11
	flagRemoteRead   uint64 = 1 << 12
	flagRemoteWrite  uint64 = 1 << 13
	flagCompletion   uint64 = 1 << 24
	deliveryComplete uint64 = 1 << 28
	modeContext2     uint64 = 1 << 52
	modeContext      uint64 = 1 << 59
	orderSAS         uint64 = 1 << 8
)

// The modes of registration.
const (
	mrLocal     = 1 << 2
	mrVirtAddr  = 1 << 4
	mrAllocated = 1 << 5
	mrProvKey   = 1 << 6
	mrEndpoint  = 1 << 9
)

// Values of enumerations.
const (
	epRDM          = 3
	threadDomain   = 3
	rmEnabled      = 2
	formatIPv6     = 3
	cqFormatMsg    = 2
	waitNone       = 0
	waitFD         = 3
	controlGetWait = 5
	controlEnable  = 6

	errAgain     = 11
	errNoData    = 61
	errAvailable = 259

	anyAddress = ^uint64(0)
)

// ContextSize is the room that each operation lends to the provider.
const ContextSize = 64

type info struct {
	next   *info  `c:"next"`
	caps   uint64 `c:"caps"`
	mode   uint64 `c:"mode"`
	format uint32 `c:"addr_format"`
	_      [5]uintptr
	tx     *txAttr     `c:"tx_attr"`
	rx     *rxAttr     `c:"rx_attr"`
	ep     *epAttr     `c:"ep_attr"`
	domain *domainAttr `c:"domain_attr"`
	fabric *fabricAttr `c:"fabric_attr"`
}

type txAttr struct {
	_          [3]uint64
	order      uint64 `c:"msg_order"`
	_          uint64
	injectSize uintptr `c:"inject_size"`
}

type rxAttr struct {
	_     [3]uint64
	order uint64 `c:"msg_order"`
}

type epAttr struct {
	kind       int32   `c:"type"`
	protocol   uint32  `c:"protocol"`
	version    uint32  `c:"protocol_version"`
	maxMessage uintptr `c:"max_msg_size"`
}

type domainAttr struct {
	_         uintptr
	name      uintptr `c:"name"`
	threading int32   `c:"threading"`
	_         [2]int32
	resources int32 `c:"resource_mgmt"`
	_         int32
	mrMode    int32   `c:"mr_mode"`
	keySize   uintptr `c:"mr_key_size"`
}

type fabricAttr struct {
	_        [2]uintptr
	provider uintptr `c:"prov_name"`
}

// fid starts every object.
type fid struct {
	_   [2]uintptr
	ops *fidOps `c:"ops"`
}

type fidOps struct {
	_       uintptr
	close   uintptr `c:"close"`
	bind    uintptr `c:"bind"`
	control uintptr `c:"control"`
}

type fabricObject struct {
	fid              //nolint:unused // it is there for the layout
	table *fabricOps `c:"ops"`
}

type fabricOps struct {
	_       uintptr
	domain  uintptr `c:"domain"`
	_       [3]uintptr
	tryWait uintptr `c:"trywait"`
}

type domainObject struct {
	fid              //nolint:unused // it is there for the layout
	table *domainOps `c:"ops"`
	mr    *mrOps     `c:"mr"`
}

type domainOps struct {
	_        uintptr
	openAV   uintptr `c:"av_open"`
	openCQ   uintptr `c:"cq_open"`
	endpoint uintptr `c:"endpoint"`
}

type mrOps struct {
	_        uintptr
	register uintptr `c:"reg"`
}

type mrObject struct {
	fid
	descriptor uintptr `c:"mem_desc"`
	key        uint64  `c:"key"`
}

type avAttr struct {
	_     [2]int32
	count uintptr `c:"count"`
	_     [16]uintptr
}

type avObject struct {
	fid
	table *avOps `c:"ops"`
}

type avOps struct {
	_      uintptr
	insert uintptr `c:"insert"`
}

type cqAttr struct {
	size   uintptr `c:"size"`
	_      uint64
	format int32 `c:"format"`
	wait   int32 `c:"wait_obj"`
	_      [16]uintptr
}

type cqObject struct {
	fid
	table *cqOps `c:"ops"`
}

type cqOps struct {
	_         uintptr
	read      uintptr `c:"read"`
	_         uintptr
	readError uintptr `c:"readerr"`
}

// Completion tells that an operation has succeeded.
type Completion struct {
	Context uintptr `c:"op_context"`
	_       uint64
	Length  int `c:"len"` // of a message that was received
}

type errorEntry struct {
	context uintptr `c:"op_context"`
	_       [6]uint64
	code    int32 `c:"err"`
	_       [16]uintptr
}

type endpointObject struct {
	fid
	_   uintptr
	cm  *cmOps  `c:"cm"`
	msg *msgOps `c:"msg"`
	rma *rmaOps `c:"rma"`
}

type cmOps struct {
	_       [2]uintptr
	getName uintptr `c:"getname"`
}

type msgOps struct {
	_      uintptr
	recv   uintptr `c:"recv"`
	_      [2]uintptr
	send   uintptr `c:"send"`
	_      [2]uintptr
	inject uintptr `c:"inject"`
}

type rmaOps struct {
	_        uintptr
	read     uintptr `c:"read"`
	_        [4]uintptr
	writeMsg uintptr `c:"writemsg"`
}

type iovec struct {
	base   uintptr `c:"iov_base"`
	length int     `c:"iov_len"`
}

type rmaIovec struct {
	address uint64 `c:"addr"`
	length  int    `c:"len"`
	key     uint64 `c:"key"`
}

type rmaMessage struct {
	local       uintptr `c:"msg_iov"`
	descriptors uintptr `c:"desc"`
	localCount  int     `c:"iov_count"`
	peer        Peer    `c:"addr"`
	remote      uintptr `c:"rma_iov"`
	remoteCount int     `c:"rma_iov_count"`
	context     uintptr `c:"context"`
	_           uint64
}
