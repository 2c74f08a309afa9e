package face

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// resourcePrefix begins the names of the parts of a host. They are hwloc's, as in the peers.
const resourcePrefix = "hwloc://"

// GetHwResourceInfo is MPI_Get_hw_resource_info.
func (l *Library) GetHwResourceInfo() (*Info, error) {
	info := new(Info)
	for _, r := range comm.Resources() {
		info.set(resourcePrefix+r.Name, strconv.FormatBool(r.Instance >= 0))
	}
	return info, nil
}

// CommSplitType is MPI_Comm_split_type.
func (l *Library) CommSplitType(c *Comm, kind, key int, info *Info) (*Comm, error) {
	return l.child(c)(l.splitType(c.Comm, kind, key, info))
}

func (l *Library) splitType(c *core.Comm, kind, key int, info *Info) (*core.Comm, error) {
	resource, _ := info.get("mpi_hw_resource_type")
	pset, _ := info.get("mpi_pset_name")
	dir, hasFolder := info.get("nbhd_common_dirname")
	byFolder := func(rest *core.Comm) (*core.Comm, error) { return rest.SplitFolder(dir, key) }
	switch kind {
	case l.undefined:
		return c.SplitType(core.Undefined, key)
	case l.constant("COMM_TYPE_SHARED"):
		return c.SplitHost(0, key)
	case l.constant("COMM_TYPE_HW_UNGUIDED"):
		return c.SplitInSteps(func(rest *core.Comm) (*core.Comm, error) { return splitUnguided(rest, c.Size(), key, info) })
	case l.constant("COMM_TYPE_RESOURCE_GUIDED"):
		if hasFolder && pset == "" && resource == "" { // MPICH 4.0 has this number for its neighborhoods
			return c.SplitInSteps(byFolder)
		} else if strings.EqualFold(pset, "mpi://WORLD") {
			return c.SplitType(int(c.Instance.Engine.Name(0).Job>>1), key)
		} else if strings.EqualFold(pset, "mpi://SELF") {
			return c.SplitType(c.Rank(), key)
		}
		fallthrough
	case l.constant("COMM_TYPE_HW_GUIDED"):
		return c.SplitHost(instanceOf(resource), key)
	case l.constant("COMM_TYPE_NEIGHBORHOOD"): // MPICH's, which knows networks too
		return c.SplitInSteps(byFolder)
	}
	return nil, errclass.Arg.Errorf("the split type %d is unknown", kind)
}

// instanceOf returns which of a host's parts of some kind this process is confined to, or core.Undefined.
func instanceOf(resource string) int {
	if resource == "mpi_shared_memory" {
		return 0
	}
	for _, r := range comm.Resources() {
		if strings.EqualFold(r.Name, strings.TrimPrefix(resource, resourcePrefix)) && r.Instance >= 0 {
			return r.Instance
		}
	}
	return core.Undefined
}

// splitUnguided splits by the largest kind of part that holds fewer ranks than some size.
func splitUnguided(c *core.Comm, size, key int, info *Info) (*core.Comm, error) {
	for _, r := range comm.Resources() {
		made, err := c.SplitHost(instanceOf(r.Name), key)
		if err != nil {
			return nil, err
		}
		sizes, err := c.AllgatherBlobs(core.Blob{Bytes: make([]byte, truth(made != nil && made.Size() < size))})
		if err == nil && slices.ContainsFunc(sizes, func(b []byte) bool { return len(b) > 0 }) {
			if made != nil && info != nil {
				info.set("mpi_hw_resource_type", resourcePrefix+r.Name)
			}
			return made, nil
		}
		if made != nil {
			err = cmp.Or(err, made.Close())
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
