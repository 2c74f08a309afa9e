package fileio

// PretendRemote has the file choose as it would on a server.
func (f *File) PretendRemote() { f.local = false }
