package comm

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/big"
	"slices"
	"strings"
)

// Adapter is an RDMA device, as sysfs describes it.
type Adapter struct {
	Name   string
	Active bool   // a port is
	State  string // the kernel's word for its best port; empty if it has no ports to ask
	Link   string // InfiniBand or Ethernet
	Rate   int    // in Gb/s

	cpus *big.Int // those near it
}

func (a Adapter) String() string {
	if a.State == "" {
		return a.Name
	} else if !a.Active {
		return fmt.Sprintf("%s (%s)", a.Name, a.State)
	}
	return fmt.Sprintf("%s (%s, %d Gb/s)", a.Name, a.Link, a.Rate)
}

// Adapters lists a host's, by name. What cannot be read is left out.
func Adapters(root fs.FS) (adapters []Adapter) {
	text := func(path string) string {
		b, _ := fs.ReadFile(root, path)
		return strings.TrimSpace(string(b))
	}
	for _, class := range []string{"sys/class/cxi/", "sys/class/infiniband/"} {
		entries, _ := fs.ReadDir(root, strings.TrimSuffix(class, "/"))
		for _, entry := range entries {
			dir := class + entry.Name()
			ports, _ := fs.Glob(root, dir+"/ports/*")
			a := Adapter{Name: entry.Name(), Active: len(ports) == 0, cpus: new(big.Int)}
			a.cpus.SetString("0"+strings.ReplaceAll(text(dir+"/device/local_cpus"), ",", ""), 16)
			for _, port := range ports {
				if _, state, _ := strings.Cut(text(port+"/state"), ": "); !a.Active {
					a.Active, a.State = state == "ACTIVE", state
					a.Link, a.Rate = text(port+"/link_layer"), max(0, leadingNumber(text(port+"/rate")))
				}
			}
			adapters = append(adapters, a)
		}
	}
	return adapters
}

// named reports whether a list such as "mlx5_0:1,mlx5_1" has a.
func (a Adapter) named(list string) bool {
	return slices.ContainsFunc(items(list), func(item string) bool { return strings.Split(item, ":")[0] == a.Name })
}

// serves reports whether a domain of libfabric's is a's. Some providers add to the name.
func (a Adapter) serves(domain string) bool {
	return domain == a.Name || strings.HasPrefix(domain, a.Name+"-")
}

// allowedAdapters returns those that are up, and that Open MPI's and UCX's settings leave.
func (c Config) allowedAdapters(all []Adapter) []Adapter {
	include, exclude := c.setting("btl_openib_if_include"), c.setting("btl_openib_if_exclude")
	ucx := c.Getenv("UCX_NET_DEVICES")
	if !slices.ContainsFunc(all, func(a Adapter) bool { return a.named(ucx) }) {
		ucx = "" // it says "all", or names interfaces for TCP
	}
	include = cmp.Or(include, ucx)
	return slices.DeleteFunc(slices.Clone(all), func(a Adapter) bool {
		return !a.Active || include != "" && !a.named(include) || a.named(exclude)
	})
}

// sortAdapters puts a rank's best first. A host may have adapters on several networks, and all ranks must take the same:
// InfiniBand, and then the fastest. Among its adapters the rank takes the one that the plan gave it with a GPU, or else
// one near its CPUs. Ranks take those that are equal in turn.
func sortAdapters(adapters []Adapter, planned string, cpus *big.Int, localRank int) {
	merits := func(a Adapter) []int {
		one := map[bool]int{true: 1}
		return []int{one[a.Link == "InfiniBand"], a.Rate, one[a.Name == planned], one[new(big.Int).And(a.cpus, cpus).Sign() != 0]}
	}
	slices.SortStableFunc(adapters, func(a, b Adapter) int { return slices.Compare(merits(b), merits(a)) })
	equal := 0
	for equal < len(adapters) && slices.Equal(merits(adapters[equal]), merits(adapters[0])) {
		equal++
	}
	if equal > 1 {
		adapters[0], adapters[localRank%equal] = adapters[localRank%equal], adapters[0]
	}
}
