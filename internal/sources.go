// Package internal carries the C library's sources in the binary, so that muster can build the library that matches it.
package internal

import "embed"

// LibrarySources holds the packages that the library and its build import.
//
//go:embed check comm core datatype errclass libmpi pulse site wireup
var LibrarySources embed.FS

// LibraryGoMod and LibraryGoSum are the part of the module's files that those need. Go embeds nothing from above.
const (
	LibraryGoMod = `module github.com/muster-mpi/muster
go 1.26.0
require github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724
require golang.org/x/sys v0.50.0
`
	LibraryGoSum = `github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724 h1:QixF8Mcbe87ET7pK/fPbBJ9GXFddmEY8yYMepzMzo30=
github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724/go.mod h1:gx7rwoVhcfuVKG5uya9Hs3Sxj7EIvldVofAWIUtGouw=
golang.org/x/sys v0.50.0 h1:dkKZEFTEKaLr1sjhs0WiKqoi8Jj5nHbS3Njmx1UoMJs=
golang.org/x/sys v0.50.0/go.mod h1:hNLxWAXmnKAxqDtdwIYC4bM9oQPEecfsnNMuSxOs3og=
`
)
