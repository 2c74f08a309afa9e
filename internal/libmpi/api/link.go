package api

// A front and the core share these structures. Their C declarations are generated from these.

// Call is one call into the core. It lies on the caller's stack.
type Call struct {
	Function int64   // an index into Functions, or Resume
	Code     int64   // the result; with Resume, the callback's on the way in
	Args     uintptr // of an array with a word for each argument
	Caller   uintptr // the return address in the program
	Tallied  bool    // the front is timing the call, and wants its Bytes
	Bytes    int64

	// The program's callbacks may throw or jump, which Go's frames would not survive. So the core returns, and
	// leaves one for the front to call. Unless Ticket is 0, the front then goes on with Resume.
	Callback     uintptr
	CallbackArgs [6]uintptr
	Ticket       uintptr
	Results      [2]uintptr // room for what a callback gets by its address
}

// Resume is the Function that hands a callback's result to the call that asked for it.
const Resume = -1

// Exit is the Function that a front calls as the process ends, if Shared.Staying asks for that.
const Exit = -2

// Learn is the Function that gives a call its line in the profile. It takes the word for the caller, the function's
// index, and its name.
const Learn = -3

// Setup is what a front tells the core when it has loaded it.
type Setup struct {
	ABI     ABI
	Objects uintptr // of an array with the address of each of ABI.Handles that has a Symbol
	Shared  uintptr // of a Shared
	CallOut uintptr // takes a C function and the address of six arguments, and calls it
	Getenv  uintptr // C's
	Alloc   uintptr // aligned_alloc
	Free    uintptr
	Exit    uintptr // flushes C's streams, and ends the process with a status
	Flush   uintptr // only flushes them
	Wait    uintptr // a futex wait while a word is 0, for some nanoseconds unless 0; false on Go's threads, which do not
	Caller  uintptr // turns a Call's Caller into the program's own place, past any bindings
	Base    uintptr // returns what the loader has added to the addresses of the binary at an address
	Current uintptr // returns the Call that this thread is in
	Frames  uintptr // stores up to some symbols.Frames of this thread, the innermost first, and returns how many
}

// Shared is the front's memory that the core keeps up to date, so that the front can answer local calls.
type Shared struct {
	Initialized, Finalized int32
	Staying                int32 // the id of the process, if that is to leave its job as it ends
	ClockUnread            int32 // --check sets it, and MPI_Wtime clears it
	Facts                  [NumFacts]Fact
	Scripts                [NumScripts]uintptr // of the name of each Python file that has called

	Books uintptr // of a tally.Books; 0 unless the rank is profiled

	// For the fast path.
	Lanes        uintptr // of a comm.Lanes; 0 while the path is off
	FirstRequest uintptr // the handle of its first slot
}

// LeastAddress is above the page that nothing is ever mapped at.
const LeastAddress = 4096

// NumScripts bounds the Python files whose lines are named.
const NumScripts = 256

// ScriptMark tells a script's line from a return address. The script's number is from bit 32 on, and the line below.
const ScriptMark = 1 << 63

// NumFacts is a power of two.
const NumFacts = 1024

// Fact describes a communicator, a datatype or a window.
// It is at FactIndex or beside it, and there is none if both were taken.
type Fact struct {
	Handle uintptr // 0 if the place is free
	Kind   FactKind
	Rank   int32
	Size   int64 // in ranks, or in bytes

	Route   uintptr   // of a communicator's comm.Route once it has one, or of a window's rma.Access
	Element [2]uint32 // a datatype's, if it is Plain
	Plain   uint32    // 1 if it is committed, and its items are one run of bytes
	Number  Number    // 0 unless it is a predefined number; see LeastOrdered
}

// Number is a kind of number that the front can add and compare.
type Number uint8

// The kinds of number.
const (
	Signed Number = iota + 1
	Unsigned
	Real
)

// LeastOrdered is the size of the narrowest number that the front can compare. It only adds narrower ones.
const LeastOrdered = 4

// FactKind says what a Fact is about.
type FactKind int32

// The kinds.
const (
	CommFact FactKind = iota + 1
	TypeFact
	WinFact
)

// FactHash is the multiplier of FactIndex.
const FactHash = 0x9e3779b97f4a7c15

// FactIndex returns where a handle's Fact is looked for first. The other place has the lowest bit flipped.
func FactIndex(handle uintptr) int { return int(uint64(handle) * FactHash >> 32 % NumFacts) }
