package topo

import (
	"path"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// cgroups is which cgroups the process is in, and where they are mounted.
type cgroups struct {
	Root
	membership, mounts string
}

func (r Root) cgroups() cgroups { return cgroups{r, r.text("proc/self/cgroup"), r.text("proc/mounts")} }

// dirs returns the directories that can hold a controller's files for
// this process: its own cgroup, then each above it up to the mount point.
func (c cgroups) dirs(controller string) []string {
	var ownV1, own string
	for line := range strings.Lines(c.membership) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 && f[1] == "" {
			own = f[2]
		} else if len(f) == 3 && slices.Contains(strings.Split(f[1], ","), controller) {
			ownV1 = f[2]
		}
	}
	mount, v1 := "", false
	for line := range strings.Lines(c.mounts) {
		f := strings.Fields(line)
		switch {
		case len(f) < 4 || v1:
		case f[2] == controller || f[2] == "cgroup" && slices.Contains(strings.Split(f[3], ","), controller):
			mount, v1 = f[1], true
		case f[2] == "cgroup2" && mount == "":
			mount = f[1]
		}
	}
	if mount == "" {
		return nil
	}
	if v1 {
		own = ownV1
	}
	if own == "" {
		own = c.text("proc/self/cpuset")
	}
	// In a container the mount may start below the root, so that only the last of these exists.
	var dirs []string
	for dir := path.Clean("/" + own); ; dir = path.Dir(dir) {
		dirs = append(dirs, strings.TrimPrefix(path.Join(mount, dir), "/"))
		if dir == "/" {
			return dirs
		}
	}
}

// cpuSet returns the CPUs and NUMA nodes that the cgroup allows; empty means no limit.
func (c cgroups) cpuSet() (cpus, nodes cpuset.Set) {
	for _, dir := range c.dirs("cpuset") {
		// Version 2, version 1, and version 1 mounted without prefixes. As for hwloc,
		// version 1's effective_cpus does not count; the affinity mask shows its effect.
		for _, name := range []string{"cpuset.*.effective", "cpuset.*", "*"} {
			if cpus := c.list(dir + "/" + strings.Replace(name, "*", "cpus", 1)); !cpus.Empty() {
				return cpus, c.list(dir + "/" + strings.Replace(name, "*", "mems", 1))
			}
		}
	}
	return cpus, nodes
}

func (c cgroups) quota() float64 {
	tightest := 0.0
	for _, dir := range c.dirs("cpu") {
		limit := c.text(dir + "/cpu.max")
		if limit == "" {
			limit = c.text(dir+"/cpu.cfs_quota_us") + " " + c.text(dir+"/cpu.cfs_period_us")
		}
		if n := integers(limit); len(n) == 2 && n[0] > 0 && n[1] > 0 {
			if quota := float64(n[0]) / float64(n[1]); tightest == 0 || quota < tightest {
				tightest = quota
			}
		}
	}
	return tightest
}
