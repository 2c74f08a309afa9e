//go:build !linux

package bootstrap

// claim needs abstract sockets, so here it lets every use through.
func claim(string) (release func(), first bool) { return func() {}, true }
