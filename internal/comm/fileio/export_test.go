package fileio

// PretendRemote has the file choose as it would on a server.
func (f *File) PretendRemote() { f.local = false }

// Buffered returns the bytes that this rank holds as an aggregator.
func (f *File) Buffered() int { return cap(f.front.chunk) }
