// Command libmpi is the core's face for C, built with -buildmode=c-shared. So far it has only
// the calls in include/mpi.h, which show that the core can serve C's types, ops and threads.
// Every error ends the job, as MPI's default handler does.
package main

/*
#cgo CFLAGS: -I${SRCDIR}/include -Wall -Wextra -Wno-unused-parameter -Werror
#include "bridge.h"
*/
import "C"

import (
	"fmt"
	"os"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

func main() {}

// library is the state of the process. C's interface has no place to pass it.
var library struct {
	instance *core.Instance
	comms    handles[*core.Comm]
	types    handles[*derivedType]
	ops      handles[op]
	requests handles[comm.Request]
}

// handle is a C handle as a number. Go must not see these as pointers, for they point nowhere.
type handle = C.uintptr_t

// firstHandle is above all that the standard ABI predefines.
const firstHandle = 0x1000

// handles maps the handles of one kind to their objects. The zero value is empty.
type handles[T any] struct {
	mu      sync.Mutex
	objects map[handle]T
	made    handle
}

func (h *handles[T]) define(as handle, object T) handle {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.objects == nil {
		h.objects = map[handle]T{}
	}
	if as == 0 {
		as, h.made = firstHandle+h.made, h.made+1
	}
	h.objects[as] = object
	return as
}

func (h *handles[T]) add(object T) handle { return h.define(0, object) }

// get returns an object, or an error of a class if the handle is null, freed or made up.
func (h *handles[T]) get(id handle, class errclass.Class) (T, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	object, ok := h.objects[id]
	if !ok {
		return object, class.Errorf("the handle %#x is null, has been freed, or comes from before MPI_Init", id)
	}
	return object, nil
}

// take is get that also frees the handle.
func (h *handles[T]) take(id handle, class errclass.Class) (T, error) {
	object, err := h.get(id, class)
	if err == nil && id < firstHandle {
		return object, class.Errorf("the handle %#x is predefined, and cannot be freed", id)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.objects, id)
	return object, err
}

// result ends the job if a call has failed, with the error's class as the status.
func result(call string, err error) C.int {
	if err == nil {
		return C.MPI_SUCCESS
	}
	code, known := map[errclass.Class]int{
		errclass.Buffer: C.MPI_ERR_BUFFER, errclass.Count: C.MPI_ERR_COUNT, errclass.Type: C.MPI_ERR_TYPE,
		errclass.Tag: C.MPI_ERR_TAG, errclass.Comm: C.MPI_ERR_COMM, errclass.CommFreed: C.MPI_ERR_COMM,
		errclass.Rank: C.MPI_ERR_RANK, errclass.Request: C.MPI_ERR_REQUEST, errclass.Op: C.MPI_ERR_OP,
		errclass.Arg: C.MPI_ERR_ARG, errclass.Truncate: C.MPI_ERR_TRUNCATE,
	}[errclass.Of(err)]
	if !known {
		code = C.MPI_ERR_OTHER
	}
	C.flush_stdio()
	if i := library.instance; i != nil {
		fmt.Fprintf(os.Stderr, "mpi: rank %d: %s: %v\n", i.World.Rank(), call, err)
		i.Engine.Abort(code)
	}
	fmt.Fprintf(os.Stderr, "mpi: %s: %v\n", call, err)
	os.Exit(code)
	return C.int(code)
}

//export musterInit
func musterInit() C.int {
	if library.instance != nil {
		return result("MPI_Init", errclass.Other.Errorf("it has been called already"))
	}
	instance, err := core.Init(comm.ProcessConfig())
	if err == nil {
		library.instance = instance
		library.comms.define(C.comm_world(), instance.World)
		library.types.define(C.type_int(), &derivedType{datatype.Scalar(datatype.Int32), true})
		library.types.define(C.type_double(), &derivedType{datatype.Scalar(datatype.Float64), true})
		library.ops.define(C.op_sum(), op{predefined: datatype.Sum})
	}
	return result("MPI_Init", err)
}

//export musterFinalize
func musterFinalize() C.int {
	if library.instance == nil {
		return result("MPI_Finalize", errclass.Other.Errorf("MPI_Init has not been called"))
	}
	return result("MPI_Finalize", library.instance.Finalize())
}
