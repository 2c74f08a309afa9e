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

// directory finds the job's hosts by name.
type directory struct {
	key     func(name string) string
	byKey   map[string]int
	byShort map[string]int // the first host of each name without its domain
}

func newDirectory(hosts []Host, key func(string) string) directory {
	d := directory{key, map[string]int{}, map[string]int{}}
	for i, h := range slices.Backward(hosts) {
		d.byKey[key(h.Name)], d.byShort[shortName(h.Name)] = i, i
	}
	return d
}

// Find returns the index of the host of a name. Either side may leave out the
// domain, but two different domains are two hosts.
func (a *Allocation) Find(name string) (int, bool) {
	d, short := a.directory, shortName(name)
	if i, ok := d.byKey[d.key(name)]; ok {
		return i, true
	}
	if strings.EqualFold(name, short) {
		i, ok := d.byShort[short]
		return i, ok
	}
	i, ok := d.byKey[d.key(short)]
	return i, ok && !strings.Contains(a.Hosts[i].Name, ".")
}
