package supervise

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// addressOwners counts the hosts that have each address.
func addressOwners(networks []link.Network) map[string]int {
	owners := map[string]int{}
	for _, n := range networks {
		for _, addresses := range n.Interfaces {
			for _, address := range addresses {
				owners[address]++
			}
		}
	}
	return owners
}

// networkEnv keeps the MPI libraries of C programs off interfaces that lead nowhere. They cannot
// tell that docker0 has the same address on every host, and would connect to themselves.
// It returns a host's defaults, which the user's own settings override.
func (r *Run) networkEnv(host int, owners map[string]int) (env []string) {
	usable, decoys := sortInterfaces(r.Networks[host], owners)
	if len(r.Networks) == 1 || usable == nil || decoys == nil {
		return nil
	}
	if !r.isSet("btl_tcp_if_include") && !r.isSet("btl_tcp_if_exclude") { // Open MPI refuses to have both
		env = append(env, "OMPI_MCA_btl_tcp_if_exclude=lo,"+strings.Join(decoys, ","))
	}
	if !r.Networks[host].RDMA { // these can only list what to use, and would hide the fabric
		env = append(env, "UCX_NET_DEVICES="+strings.Join(usable, ","), "FI_TCP_IFACE="+usable[0])
	}
	return env
}

// launcherURI is the variable by which JAX knows Open MPI's mpirun. Its ranks meet at the address
// in it, which must be rank 0's, on a port that they take from bits 12 to 23 of the job's number.
// Open MPI 4 must not see it, or it asks for ompi-server to spawn; it prefers the parameter's long name.
func (r *Run) launcherURI(j *job) []string {
	number := crc32.ChecksumIEEE([]byte(j.wireup.Name))&0x7ffff000 | 1<<16
	address := "tcp://127.0.0.1"
	if len(j.hosts) > 1 {
		address = r.sharedAddress(j)
	}
	return []string{fmt.Sprintf("OMPI_MCA_orte_hnp_uri=%d.0;%s:1", number, address), "OMPI_MCA_orte_orte_hnp_uri="}
}

// sharedAddress returns the address of rank 0's host that is most like those of another of the job's hosts.
func (r *Run) sharedAddress(j *job) string {
	host := j.plan.Ranks[0].Host
	other := j.hosts[slices.IndexFunc(j.hosts, func(h int) bool { return h != host })]
	owners := addressOwners([]link.Network{r.Networks[host], r.Networks[other]})
	addresses := func(n link.Network) (all []netip.Addr) {
		usable, _ := sortInterfaces(n, owners)
		for _, name := range usable {
			for _, text := range n.Interfaces[name] {
				address, _ := netip.ParseAddr(text) // an agent wrote it
				all = append(all, address)
			}
		}
		return all
	}
	best, fewest := "tcp://"+r.hostName(host), math.MaxInt
	for _, own := range addresses(r.Networks[host]) {
		for _, theirs := range addresses(r.Networks[other]) {
			differing := 0 // bits, from the first in which they differ
			for differing < own.BitLen() && !netip.PrefixFrom(own, own.BitLen()-differing).Contains(theirs) {
				differing++
			}
			if differing < fewest && own.Is4() {
				best, fewest = "tcp://"+own.String(), differing
			} else if differing < fewest {
				best, fewest = "tcp6://["+own.String()+"]", differing
			}
		}
	}
	return best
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

func (r *Run) isSet(setting string) bool {
	_, given := r.Job.Settings.Lookup(setting)
	_, exported := r.Job.Exported("OMPI_MCA_"+setting, r.Job.Context)
	return given || exported
}

// warnOfUnusedFabric follows the joining of a rank that does not have our library.
func (r *Run) warnOfUnusedFabric() {
	namesProvider := func(p cmdline.Program) bool {
		choice, _ := r.Job.ExportedTo(&p, cmdline.FabricVariable, r.Job.Context)
		return fabrics.NeedOf(choice, false) == fabrics.Required
	}
	if !r.unsigned && slices.ContainsFunc(r.Job.Programs, namesProvider) {
		r.act(Warn{"--fabric has no effect on this job, since only muster's library reads it; add --libmpi muster"})
	}
	r.unsigned = true
}
