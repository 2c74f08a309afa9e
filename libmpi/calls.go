package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// These take handles as numbers, and are called by the MPI functions in bridge.c.

// derivedType is what a datatype's handle stands for.
type derivedType struct {
	*datatype.Type
	committed bool
}

// op is a predefined one, or the program's function.
type op struct {
	predefined  datatype.Op
	function    *C.MPI_User_function
	commutative bool
}

// noRank is outside every group, and means nothing else to the core.
const noRank = -1 << 31

// rank translates C's values that stand in for a rank.
func rank(r C.int) int {
	switch {
	case r == C.MPI_ANY_SOURCE:
		return core.Any
	case r == C.MPI_PROC_NULL:
		return core.ProcNull
	case r < 0:
		return noRank
	}
	return int(r)
}

func receiveTag(tag C.int) (int, error) {
	if tag == C.MPI_ANY_TAG {
		return core.Any, nil
	} else if tag < 0 {
		return 0, errclass.Tag.Errorf("tag %d is negative", tag)
	}
	return int(tag), nil
}

func buffer(base unsafe.Pointer, count C.int, typ handle) (datatype.Buffer, *datatype.Type, error) {
	t, err := library.types.get(typ, errclass.Type)
	switch {
	case err != nil:
		return datatype.Buffer{}, nil, err
	case !t.committed:
		return datatype.Buffer{}, nil, errclass.Type.Errorf("the datatype needs MPI_Type_commit")
	case base == nil && count > 0 && t.Size() > 0:
		return datatype.Buffer{}, nil, errclass.Buffer.Errorf("the buffer is null")
	}
	b, err := datatype.Items(base, int(count), t.Type)
	return b, t.Type, err
}

//export musterCommShape
func musterCommShape(name *C.char, communicator handle, rank, size *C.int) C.int {
	c, err := library.comms.get(communicator, errclass.Comm)
	if err == nil {
		*rank, *size = C.int(c.Rank()), C.int(c.Size())
	}
	return result(C.GoString(name), err)
}

//export musterCommSplit
func musterCommSplit(communicator handle, color, key C.int, made *handle) C.int {
	c, err := library.comms.get(communicator, errclass.Comm)
	wanted := int(color)
	if color == C.MPI_UNDEFINED {
		wanted = core.Undefined
	} else if color < 0 {
		wanted = -1 // which no rank may give, while core's own Undefined is negative too
	}
	if err == nil {
		c, err = c.Split(wanted, int(key))
	}
	if c != nil {
		*made = library.comms.add(c)
	}
	return result("MPI_Comm_split", err)
}

//export musterCommFree
func musterCommFree(communicator handle) C.int {
	c, err := library.comms.take(communicator, errclass.Comm)
	if err == nil {
		err = c.Close()
	}
	return result("MPI_Comm_free", err)
}

//export musterTypeVector
func musterTypeVector(count, length, stride C.int, old handle, made *handle) C.int {
	t, err := library.types.get(old, errclass.Type)
	if err == nil {
		vector := new(derivedType)
		vector.Type, err = datatype.Vector(int(count), int(length), int(stride), t.Type)
		*made = library.types.add(vector)
	}
	return result("MPI_Type_vector", err)
}

//export musterTypeCommit
func musterTypeCommit(typ handle) C.int {
	t, err := library.types.get(typ, errclass.Type)
	if err == nil && !t.committed {
		t.committed = true
	}
	return result("MPI_Type_commit", err)
}

//export musterTypeFree
func musterTypeFree(typ handle) C.int {
	_, err := library.types.take(typ, errclass.Type)
	return result("MPI_Type_free", err)
}

//export musterOpCreate
func musterOpCreate(function *C.MPI_User_function, commutative C.int, made *handle) C.int {
	if function == nil {
		return result("MPI_Op_create", errclass.Arg.Errorf("the function is null"))
	}
	*made = library.ops.add(op{function: function, commutative: commutative != 0})
	return C.MPI_SUCCESS
}

//export musterOpFree
func musterOpFree(operation handle) C.int {
	_, err := library.ops.take(operation, errclass.Op)
	return result("MPI_Op_free", err)
}

//export musterSend
func musterSend(base unsafe.Pointer, count C.int, typ handle, to, tag C.int, communicator handle) C.int {
	c, commErr := library.comms.get(communicator, errclass.Comm)
	b, _, err := buffer(base, count, typ)
	if err = cmp.Or(commErr, err); err == nil {
		err = c.Send(b, rank(to), int(tag), false)
	}
	return result("MPI_Send", err)
}

//export musterRecv
func musterRecv(base unsafe.Pointer, count C.int, typ handle, from, tag C.int, communicator handle, status *C.MPI_Status) C.int {
	c, commErr := library.comms.get(communicator, errclass.Comm)
	wanted, tagErr := receiveTag(tag)
	b, _, err := buffer(base, count, typ)
	var s comm.Status
	if err = cmp.Or(commErr, tagErr, err); err == nil {
		s, err = c.Recv(b, rank(from), wanted)
	}
	if status != nil {
		status.MPI_SOURCE, status.MPI_TAG = C.int(s.Source), C.int(s.Tag)
		if s.Source == core.ProcNull {
			status.MPI_SOURCE, status.MPI_TAG = C.MPI_PROC_NULL, C.MPI_ANY_TAG
		}
	}
	return result("MPI_Recv", err)
}

//export musterIallreduce
func musterIallreduce(src, dst unsafe.Pointer, count C.int, typ, operation, communicator handle, made *handle) C.int {
	var call core.Call
	var t *datatype.Type
	var srcErr, dstErr error
	c, commErr := library.comms.get(communicator, errclass.Comm)
	o, opErr := library.ops.get(operation, errclass.Op)
	call.Src, t, srcErr = buffer(src, count, typ)
	call.Dst, _, dstErr = buffer(dst, count, typ)
	if err := cmp.Or(commErr, opErr, srcErr, dstErr); err != nil {
		return result("MPI_Iallreduce", err)
	}
	call.Kind, call.Reduction.Op = comm.Allreduce, o.predefined
	if o.function != nil {
		call.Reduction = datatype.Foreign(func(in, inout unsafe.Pointer, count int) {
			C.call_op(o.function, in, inout, C.int(count), typ)
		}, o.commutative, t)
	}
	*made = library.requests.add(c.StartCollective(&call, core.Undefined))
	return C.MPI_SUCCESS
}

//export musterWait
func musterWait(request handle) C.int {
	r, err := library.requests.take(request, errclass.Request)
	if err == nil {
		_, err = library.instance.Engine.Wait(context.Background(), r)
	}
	return result("MPI_Wait", err)
}
