// Package fortran generates MPI's Fortran bindings from package api's table.
//
// The bindings are all C, so that building them needs no Fortran compiler. Each routine is a stub and a plan, which
// says how each argument is passed. The code in the folder calls follows the plan, and calls the C function. A
// plan compiles much faster than code would, and a row that no rule covers is left out instead of breaking the build.
//
// A routine has up to three entries. That of mpif.h and the module mpi takes addresses. That of mpi_f08 is the same
// code under another name, since a handle there is laid out as an integer. One that takes a buffer has a third, with
// gfortran's descriptor for that, as in MPICH's mpi_f08. The modules hold only interfaces, and have no object code.
package fortran
