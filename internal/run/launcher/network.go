package launcher

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/run/link"
)

// networkEnv keeps the MPI libraries of C programs off interfaces that lead
// nowhere. They cannot tell that docker0 has the same address on every host, and
// would connect to themselves. It returns defaults for each host, which the user's own settings override.
func (l *launch) networkEnv() [][]string {
	hosts := l.hosts
	env := make([][]string, len(hosts))
	owners := map[string]int{}
	for _, h := range hosts {
		for _, addresses := range h.network.Interfaces {
			for _, address := range addresses {
				owners[address]++
			}
		}
	}
	for i, h := range hosts {
		usable, decoys := sortInterfaces(h.network, owners)
		if len(hosts) == 1 || usable == nil || decoys == nil {
			continue
		}
		if !l.isSet("btl_tcp_if_include") && !l.isSet("btl_tcp_if_exclude") { // Open MPI refuses to have both
			env[i] = append(env[i], "OMPI_MCA_btl_tcp_if_exclude=lo,"+strings.Join(decoys, ","))
		}
		if !h.network.RDMA { // these can only list what to use, and would hide the fabric
			env[i] = append(env[i], "UCX_NET_DEVICES="+strings.Join(usable, ","), "FI_TCP_IFACE="+usable[0])
		}
	}
	return env
}

func sortInterfaces(n link.Network, owners map[string]int) (usable, decoys []string) {
	for _, name := range slices.Sorted(maps.Keys(n.Interfaces)) {
		own := slices.ContainsFunc(n.Interfaces[name], func(address string) bool { return owners[address] == 1 })
		if own && !strings.HasPrefix(name, "docker") && !strings.HasPrefix(name, "virbr") {
			usable = append(usable, name)
		} else {
			decoys = append(decoys, name)
		}
	}
	return usable, decoys
}

func (l *launch) isSet(setting string) bool {
	_, given := l.Settings.Lookup(setting)
	_, exported := l.Exported("OMPI_MCA_"+setting, l.Context)
	return given || exported
}
