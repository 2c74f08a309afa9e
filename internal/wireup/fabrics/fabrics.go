// Package fabrics says when a rank tries libfabric. The launcher asks too, so as to build a Go program that can.
package fabrics

import (
	"io/fs"
	"slices"
	"strings"
)

// Need is how much a fabric is wanted.
type Need int

// The needs.
const (
	Unwanted    Need = iota
	WithAdapter      // across hosts that have one
	Preferred        // across any hosts
	Required
)

// NeedOf takes the value of --fabric, and whether Open MPI's settings name a provider.
func NeedOf(choice string, providerNamed bool) Need {
	switch choice = strings.ToLower(strings.TrimSpace(choice)); {
	case choice == "off":
		return Unwanted
	case choice != "" && choice != "auto":
		return Required
	case providerNamed:
		return Preferred
	}
	return WithAdapter
}

// Holds reports whether there is such a need in a job, which may have several hosts.
func (n Need) Holds(spread bool, hasAdapter func() bool) bool {
	return n == Required || spread && (n == Preferred || n == WithAdapter && hasAdapter())
}

// HasAdapter reports whether this process is given an RDMA device, which sysfs cannot tell in a container. It takes
// some microseconds.
func HasAdapter(root fs.FS) bool {
	verbs, _ := fs.Glob(root, "dev/infiniband/uverbs*") // the patterns are well formed
	slingshot, _ := fs.Glob(root, "sys/class/cxi/cxi*")
	return len(verbs) > 0 || slices.ContainsFunc(slingshot, func(dir string) bool {
		_, err := fs.Stat(root, "dev/"+strings.TrimPrefix(dir, "sys/class/cxi/"))
		return err == nil
	})
}
