package alloc

import (
	"net/netip"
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
	if !strings.ContainsAny(text, ".:") { // most names, for which the error below is slow to make
		return false
	}
	if strings.HasSuffix(text, "]") {
		text = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	}
	_, err := netip.ParseAddr(text)
	return err == nil
}

// directory finds the job's hosts by name.
type directory struct {
	hosts   []Host
	key     func(name string) string
	byKey   map[string]int
	byShort map[string][]int // the hosts of each name without its domain
}

func newDirectory(hosts []Host, key func(string) string) directory {
	d := directory{hosts, key, make(map[string]int, len(hosts)), make(map[string][]int, len(hosts))}
	for i, h := range hosts {
		short := shortName(h.Name)
		d.byKey[key(h.Name)], d.byShort[short] = i, append(d.byShort[short], i)
	}
	return d
}

// Find returns the index of the host of a name. Either side may leave out the
// domain, but two different domains are two hosts.
func (a *Allocation) Find(name string) (int, bool) {
	if found := a.directory.find(name); found != nil {
		return found[0], true
	}
	return 0, false
}

// findAlone is Find for a name that must mean just one host.
func (d directory) findAlone(name string) (int, bool) {
	if found := d.find(name); len(found) == 1 {
		return found[0], true
	}
	return 0, false
}

func (d directory) find(name string) []int {
	short := shortName(name)
	if i, ok := d.byKey[d.key(name)]; ok {
		return []int{i}
	}
	if strings.EqualFold(name, short) {
		return d.byShort[short]
	}
	if i, ok := d.byKey[d.key(short)]; ok && !strings.Contains(d.hosts[i].Name, ".") {
		return []int{i}
	}
	return nil
}
