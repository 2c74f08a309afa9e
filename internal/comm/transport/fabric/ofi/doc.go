// Package ofi binds the part of libfabric that the fabric transport uses. The library is loaded at run time, and
// no header is needed to build: most of its interface is tables of function pointers, whose layouts layout_linux.go
// declares and a test holds against the headers.
//
// A build reaches C in one of three ways. With the tag fabric or libmpi it uses cgo or, where that is off, purego.
// Without either tag nothing can be loaded.
package ofi
