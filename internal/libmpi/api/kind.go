package api

// Kind is what a parameter means.
type Kind struct {
	Name     string
	C, Large string // its type, and that in a large-count form if it differs
	Go       string // the face.Frame method that reads it, or for a handle the face.Library field that holds them
	Class    string // the error class that blames such a parameter, if one does

	Handle bool
	Object int // the size of a handle's predefined objects in Open MPI, of which executables hold copies
}

var kinds = []Kind{
	{Name: "int", C: "int", Go: "Int"},
	{Name: "n", C: "int", Go: "Natural"},                                      // not negative
	{Name: "count", C: "int", Large: "MPI_Count", Go: "Int", Class: "COUNT"},  // the method checks it, if the call uses it
	{Name: "size", C: "int", Large: "MPI_Count", Go: "Count", Class: "COUNT"}, // a count that is checked at once
	{Name: "displ", C: "int", Large: "MPI_Aint", Go: "Int"},
	{Name: "extent", C: "MPI_Aint", Large: "MPI_Count", Go: "Int"},
	{Name: "aint", C: "MPI_Aint", Go: "Int"},
	{Name: "offset", C: "MPI_Offset", Go: "Int"},
	{Name: "long", C: "MPI_Count", Go: "Int", Class: "COUNT"},
	{Name: "flag", C: "int", Go: "Flag"},
	{Name: "rank", C: "int", Go: "Rank", Class: "RANK"}, // these three are translated to and from the core's values
	{Name: "root", C: "int", Go: "Rank", Class: "ROOT"},
	{Name: "tag", C: "int", Go: "Tag", Class: "TAG"},
	{Name: "index", C: "int", Go: "Rank"}, // or MPI_UNDEFINED
	{Name: "keyval", C: "int", Go: "Int", Class: "KEYVAL"},
	{Name: "handler", C: "MPI_Errhandler", Go: "Handler"}, // of the object that the call makes, and of the call
	{Name: "buf", C: "void *", Go: "Address", Class: "BUFFER"},
	{Name: "data", C: "const void *", Go: "Address", Class: "BUFFER"},
	{Name: "pointer", C: "void *", Go: "Address"}, // as an output, it is stored where the parameter points
	{Name: "string", C: "char *", Go: "String"},
	{Name: "length", C: "int", Go: "Length"},                // of the string output before it; the method leaves it out
	{Name: "status", C: "MPI_Status *", Go: "Status"},       // which the method fills in, unless it is ignored
	{Name: "filled", C: "const MPI_Status *", Go: "Filled"}, // a status that cannot be ignored
	{Name: "edited", C: "MPI_Status *", Go: "Filled"},

	{Name: "comm", C: "MPI_Comm", Go: "Comms", Class: "COMM", Handle: true, Object: 512},
	{Name: "errhandler", C: "MPI_Errhandler", Go: "Errhandlers", Class: "ERRHANDLER", Handle: true, Object: 1024},
	{Name: "file", C: "MPI_File", Go: "Files", Class: "FILE", Handle: true, Object: 1536},
	{Name: "group", C: "MPI_Group", Go: "Groups", Class: "GROUP", Handle: true, Object: 256},
	{Name: "info", C: "MPI_Info", Go: "Infos", Class: "INFO", Handle: true, Object: 256},
	{Name: "message", C: "MPI_Message", Go: "Messages", Class: "REQUEST", Handle: true, Object: 256},
	{Name: "op", C: "MPI_Op", Go: "Ops", Class: "OP", Handle: true, Object: 2048},
	{Name: "request", C: "MPI_Request", Go: "Requests", Class: "REQUEST", Handle: true, Object: 256},
	{Name: "session", C: "MPI_Session", Go: "Sessions", Class: "SESSION", Handle: true, Object: 512},
	{Name: "type", C: "MPI_Datatype", Go: "Types", Class: "TYPE", Handle: true, Object: 512},
	{Name: "win", C: "MPI_Win", Go: "Wins", Class: "WIN", Handle: true, Object: 512},
}

// KindNamed returns a kind, and whether there is one of that name.
func KindNamed(name string) (Kind, bool) {
	for _, k := range kinds {
		if k.Name == name {
			return k, true
		}
	}
	return Kind{}, false
}
