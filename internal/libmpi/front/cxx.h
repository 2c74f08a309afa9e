/* The peers' own C++ libraries run on a front. Besides the C interface they import a few private functions, all about
 * callbacks. Those rest on these, which face/cxx.go describes. */
#pragma once

#include "front.h"

#include <stdlib.h>

int PMPIX_Cxx_op(MPI_Op op, void *adapter, void *extra);
int PMPIX_Cxx_errhandler(MPI_Errhandler errhandler, void *adapter, void *extra);
int PMPIX_Cxx_keyval(int keyval, void *on_copy, void *on_delete, void *state);
int PMPIX_Cxx_destructor(MPI_Op op, MPI_Errhandler errhandler, void *destructor);
int PMPIX_Cxx_embody(MPI_Errhandler errhandler, void *memory);
