// Package internal carries the C library's sources in the binary, so that muster can build the library that matches it.
package internal

import "embed"

// LibrarySources holds the packages that the library and its build import.
//
//go:embed comm core datatype errclass libmpi wireup
var LibrarySources embed.FS

// LibraryGoMod and LibraryGoSum are the part of the module's files that those need. Go embeds nothing from above.
const (
	LibraryGoMod = `module github.com/muster-mpi/muster
go 1.26.0
require golang.org/x/sys v0.50.0
`
	LibraryGoSum = `golang.org/x/sys v0.50.0 h1:dkKZEFTEKaLr1sjhs0WiKqoi8Jj5nHbS3Njmx1UoMJs=
golang.org/x/sys v0.50.0/go.mod h1:hNLxWAXmnKAxqDtdwIYC4bM9oQPEecfsnNMuSxOs3og=
`
)
