package api

// LibraryVersion is what MPI_Get_library_version gives. Tools take a peer's name in it for that peer, so it has none.
const LibraryVersion = "muster, with MPI 5.0"
