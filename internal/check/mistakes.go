package check

// The mistakes that only a face can see.
var (
	BeforeInit = Mistake{Problem: "a call comes before MPI_Init",
		Fix: "call MPI_Init first."}
	AfterFinalize = Mistake{Problem: "a call comes after the rank has finalized",
		Fix: "make it before the rank finalizes; in C++, mind the destructors that run later."}
	InitTwice = Mistake{Problem: "MPI is initialized twice",
		Fix: "call MPI_Init once; a library can ask MPI_Initialized first."}
	NoFinalize = Mistake{Problem: "a rank exits without MPI_Finalize",
		Fix: "call MPI_Finalize on every way out of the program, or MPI_Abort to give up."}
	OtherThread = Mistake{Problem: "a thread calls MPI beyond the level that was granted",
		Fix: "ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE, or call from the main thread only."}
	ThreadsAtOnce = Mistake{Problem: "two threads call MPI at once, beyond the level that was granted",
		Fix: "ask MPI_Init_thread for MPI_THREAD_MULTIPLE, or let the threads take turns."}
	FinalizeInThread = Mistake{Problem: "MPI_Finalize does not come last, on the main thread",
		Fix: "let all other threads finish their calls, and then finalize on the thread that has initialized."}
	NeverStarted = Mistake{Problem: "a persistent request is waited for, and has never been started", Warning: true,
		Fix: "call MPI_Start first; without it the wait returns at once, and nothing is moved."}
	BeyondVariable = Mistake{Problem: "a buffer reaches beyond its variable",
		Fix: "pass the number of items that the variable holds, and a datatype of their size."}
	OtherVariable = Mistake{Problem: "a datatype is not that of the buffer's variable",
		Fix: "pass the datatype that stands for the variable's type."}
	OtherPointee = Mistake{Problem: "a datatype is not that of what the buffer's pointer points to", Warning: true,
		Fix: "pass the datatype that stands for that type, with the displacements that offsetof gives."}
	DeadVariable = Mistake{Problem: "a buffer is a variable of a function that has returned",
		Fix: "keep it in the caller, or on the heap, for as long as MPI uses it."}
	OtherSign = Mistake{Problem: "a datatype differs in sign from the buffer's variable", Warning: true, Fix: OtherVariable.Fix}
)

// Messages and requests.
var (
	typesDiffer = Mistake{Problem: "the type signatures of the two ends differ",
		Fix: "give both ends datatypes that list the same basic types in the same order."}
	bytesAndTypes = Mistake{Problem: "one end has plain bytes where the other has a type", Warning: true,
		Fix: "give both ends the same datatype; MPI_BYTE matches only itself."}
	tooLong = Mistake{Problem: "the data is longer than the buffer that takes it",
		Fix: "make the count of the end that receives at least that of the end that sends, or probe for the length first."}
	notReady = Mistake{Problem: "a ready send comes before its receive",
		Fix: "use MPI_Send, or have the receiver say when it has posted the receive."}
	neverReceived = Mistake{Problem: "a message is never received",
		Fix: "add the receive, or correct the destination, the tag or the communicator."}
	neverCompleted = Mistake{Problem: "a request is never completed",
		Fix: "wait for every request, or test it until it is complete, and do not overwrite its handle before that."}
	freedReceive = Mistake{Problem: "a receive is freed before it is completed", Warning: true,
		Fix: "wait for it instead; the program cannot tell otherwise when the buffer is filled."}
	freedCollective = Mistake{Problem: "the request of a collective is freed before it is completed",
		Fix: "wait for it instead."}
	neverFreed = Mistake{Problem: "an object is never freed", Warning: true,
		Fix: "free it once it is no longer needed; in a loop, such objects use up memory."}
)

// Buffers.
var (
	inaccessible = Mistake{Problem: "a buffer cannot be accessed",
		Fix: "pass memory that is allocated, has not been freed, and holds all the items."}
	buffersOverlap = Mistake{Problem: "two operations use the same memory at once",
		Fix: "complete the first before the second begins, or give each a buffer of its own."}
	aliased = Mistake{Problem: "the two buffers of a call overlap",
		Fix: "pass separate buffers, or work in place: with MPI_IN_PLACE, or MPI_Sendrecv_replace."}
	writtenTwice = Mistake{Problem: "a buffer that is written to has entries that overlap",
		Fix: "correct the strides, the displacements or the extent, so that each item has a place of its own."}
	bufferChanged = Mistake{Problem: "a buffer is changed while an operation owns it",
		Fix: "leave the buffer alone, and keep it allocated, until the operation has been completed."}
)

var invalidType = Mistake{Problem: "a datatype is invalid",
	Fix: "pass one that fits the data and the call, is committed, and has not been freed yet."}

// Collectives.
var (
	collectivesDiffer = Mistake{Problem: "the ranks of a collective do not agree",
		Fix: "all ranks of a communicator must make the same collective calls, in the same order and with matching arguments."}
	rootsDiffer = Mistake{Problem: "the ranks of a collective name different roots",
		Fix: "pass the same root on all ranks."}
	opsDiffer = Mistake{Problem: "the ranks of a reduction name different ops",
		Fix: "pass the same op on all ranks."}
	countsDiffer = Mistake{Problem: "the counts of a collective differ",
		Fix: "each rank must take exactly as much as is sent to it; a count is for one rank, not for all."}
	collectivesAtOnce = Mistake{Problem: "two threads are in collectives of one communicator at once",
		Fix: "let them take turns in the same order on all ranks, or give each a duplicate of the communicator."}
)

// Windows.
var (
	wrongEpoch = Mistake{Problem: "a window is used outside the right epoch",
		Fix: "put each access between two fences, a lock and its unlock, or a start and its complete, and close each epoch."}
	epochOpen = Mistake{Problem: "an access to a window is never completed",
		Fix: "close its epoch first, with a fence, an unlock or a complete."}
	accessesConflict = Mistake{Problem: "accesses to a window conflict",
		Fix: "complete the first before the second begins, take exclusive locks, or make both accumulates of one type."}
	equalPuts = Mistake{Problem: "two puts write the same values to the same bytes at once", Warning: true,
		Fix: "drop one of them; the result is undefined as soon as their values differ."}
	storeConflicts = Mistake{Problem: "a store conflicts with an access to a window",
		Fix: "close the epoch before the target's program stores to bytes that other ranks access."}
	falseAssertion = Mistake{Problem: "an assertion of a window's epoch does not hold",
		Fix: "pass 0, or an assertion that is true; if one rank asserts no preceding or succeeding epoch, all must."}
)
