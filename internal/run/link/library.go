package link

// An agent that needs muster's C library for a job, and does not find it on its host, reports that it Lacks it.
// The launcher answers with a Bundle, on a stream of its own.

// Library names a folder of muster's C libraries.
type Library struct {
	Dir string
	Sum string // of its sources; "" if any will do
}

// Bundle is a Library's files, or the reason why there are none.
type Bundle struct {
	Files   []LibraryFile
	Failure *Failure
}

// LibraryFile is a file or, if it has a Target, a symbolic link.
type LibraryFile struct {
	Name, Target string
	Bytes        []byte
}
