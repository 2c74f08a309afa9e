package alloc

import (
	"net/netip"
	"strings"
	"sync"
)

func shortName(name string) string {
	short, _, hasDomain := strings.Cut(strings.ToLower(name), ".")
	if hasDomain && isAddress(name) {
		return name
	}
	return short
}

// keys returns a function that is the same for all names of one host. This machine's key is "".
func (s System) keys() func(name string) string {
	self := strings.ToLower(s.Hostname)
	short := shortName(self)
	return func(name string) string {
		name = strings.ToLower(name)
		if name == "localhost" || name == self || name == short ||
			strings.HasPrefix(name, self) && shortName(name) == self ||
			s.IsLocal != nil && isAddress(name) && s.IsLocal(name) {
			return ""
		}
		return name
	}
}

func isAddress(text string) bool {
	// Most names are ruled out at once, and the parser's error is slow to make.
	if text == "" || (text[0] < '0' || text[0] > '9') && !strings.Contains(text, ":") {
		return false
	}
	if strings.HasSuffix(text, "]") {
		text = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	}
	_, err := netip.ParseAddr(text)
	return err == nil
}

// directory finds the job's hosts by name. Most jobs never ask, so its tables are made on first use.
type directory struct {
	hosts  []Host
	key    func(name string) string
	tables func() (byKey map[string]int, byShortName map[string][]int)
}

func newDirectory(hosts []Host, key func(string) string) directory {
	return directory{hosts, key, sync.OnceValues(func() (map[string]int, map[string][]int) {
		byKey, byShortName := map[string]int{}, map[string][]int{}
		for i, h := range hosts {
			short := shortName(h.Name)
			byKey[key(h.Name)], byShortName[short] = i, append(byShortName[short], i)
		}
		return byKey, byShortName
	})}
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
	byKey, byShortName := d.tables()
	if i, ok := byKey[d.key(name)]; ok {
		return []int{i}
	}
	if strings.EqualFold(name, short) {
		return byShortName[short]
	}
	if i, ok := byKey[d.key(short)]; ok && !strings.Contains(d.hosts[i].Name, ".") {
		return []int{i}
	}
	return nil
}
