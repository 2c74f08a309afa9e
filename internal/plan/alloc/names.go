package alloc

import (
	"net/netip"
	"slices"
	"strings"
)

func shortName(name string) string {
	if isAddress(name) {
		return name
	}
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return short
}

// key is the same for all names of one host. This machine's is "".
func (s System) key(name string) string {
	name = strings.ToLower(name)
	self := strings.ToLower(s.Hostname)
	if name == "localhost" || name == self || name == shortName(self) || shortName(name) == self ||
		isAddress(name) && s.IsLocal != nil && s.IsLocal(name) {
		return ""
	}
	return name
}

func isAddress(text string) bool {
	if strings.HasSuffix(text, "]") {
		text = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	}
	_, err := netip.ParseAddr(text)
	return err == nil
}

// Find returns the index of the host of a name.
func (a *Allocation) Find(name string) (int, bool) {
	i := slices.IndexFunc(a.Hosts, func(h Host) bool { return a.sameAs(h.Name) == a.sameAs(name) })
	if i < 0 {
		i = slices.IndexFunc(a.Hosts, func(h Host) bool { return shortName(h.Name) == shortName(name) })
	}
	return i, i >= 0
}
