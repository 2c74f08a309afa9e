package fortran

import "github.com/muster-mpi/muster/internal/libmpi/api"

// passing is what must be done to an argument on its way to C and back. calls/call.c does it.
type passing string

// The passings. A comment names what the argument's detail and other hold, if anything.
const (
	asIs    passing = "AS_IS"
	omitted passing = "OMITTED" // Fortran lacks it
	value32 passing = "VALUE32"
	value64 passing = "VALUE64"

	handleValue passing = "HANDLE"     // the kind
	handlesIn   passing = "HANDLES_IN" // the kind, and the argument that says how many; itself for one
	handlesOut  passing = "HANDLES_OUT"
	handlesBoth passing = "HANDLES_BOTH"
	peerTypes   passing = "PEER_TYPES" // whom they are for, and the communicator

	buffer   passing = "BUFFER" // a use
	detached passing = "DETACHED"
	statuses passing = "STATUSES"
	weights  passing = "WEIGHTS"
	errcodes passing = "ERRCODES"
	index    passing = "INDEX"
	indices  passing = "INDICES" // other is their number

	oldValue passing = "OLD_VALUE" // these are integers for C's MPI_Aint, in the calls that MPI 3.0 removed
	oldOut   passing = "OLD_OUT"
	oldArray passing = "OLD_ARRAY" // other is its length

	textIn   passing = "TEXT_IN" // whether leading blanks count
	textOut  passing = "TEXT_OUT"
	textRoom passing = "TEXT_ROOM" // a length, in which C counts the NUL
	commands passing = "COMMANDS"
	argv     passing = "ARGV"
	argvs    passing = "ARGVS"

	keyval       passing = "KEYVAL"
	attributeIn  passing = "ATTRIBUTE_IN"  // whether it has 32 bits
	attributeOut passing = "ATTRIBUTE_OUT" // likewise
	callback     passing = "CALLBACK"      // its role
	state        passing = "STATE"         // whether it has 32 bits, and the kind of object that has the attributes
	newOp        passing = "NEW_OP"
	newHandler   passing = "NEW_HANDLER"
)

// passings returns them all. Those before the first that needs work after the call need none.
func passings() []passing {
	return []passing{
		asIs, omitted, value32, value64, handleValue, buffer, statuses, weights, errcodes, oldValue, keyval, callback,
		handlesIn, handlesOut, handlesBoth, peerTypes, detached, index, indices, oldOut, oldArray, textIn, textOut,
		textRoom, commands, argv, argvs, attributeIn, attributeOut, state, newOp, newHandler,
	}
}

// dataType is a type in Fortran. For most it is also the declaration.
type dataType string

// The types.
const (
	integer   dataType = "integer"
	address   dataType = "integer(MPI_ADDRESS_KIND)"
	offset    dataType = "integer(MPI_OFFSET_KIND)"
	count     dataType = "integer(MPI_COUNT_KIND)"
	logical   dataType = "logical"
	character dataType = "character(len=*)"
	choice    dataType = "type(*)"
	pointer   dataType = "type(c_ptr)" // an address in the module mpi, unless the routine's name ends in _cptr
	status    dataType = "type(MPI_Status)"
	rawStatus dataType = "integer status" // also in mpi_f08
	newStatus dataType = "derived status" // also in mpi
	handle    dataType = "handle"
	procedure dataType = "procedure"
)

// argument is a parameter as Fortran has it.
type argument struct {
	name    string
	passing passing
	detail  string // an expression in C; empty is 0
	other   string // likewise

	typ    dataType
	of     string // a handle's type, or a procedure's interface
	shape  string // empty for a scalar
	mode   api.Mode
	intent bool // the mode is stated; it is not where a special address may be passed to be written to
	later  bool // a buffer that is used after the call has returned
}
