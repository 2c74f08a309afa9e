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
	resource, _ := info.get("mpi_hw_resource_type")
	pset, _ := info.get("mpi_pset_name")
	dir, byFolder := info.get("nbhd_common_dirname")
	switch kind {
	case l.undefined:
		return l.child(c)(c.SplitHost(core.Undefined, key))
	case l.constant("COMM_TYPE_SHARED"):
		return l.child(c)(c.SplitHost(0, key))
	case l.constant("COMM_TYPE_HW_UNGUIDED"):
		return l.splitUnguided(c, key, info)
	case l.constant("COMM_TYPE_RESOURCE_GUIDED"):
		if byFolder && pset == "" && resource == "" { // MPICH 4.0 has this number for its neighborhoods
			return l.child(c)(c.SplitFolder(dir, key))
		} else if strings.EqualFold(pset, "mpi://WORLD") {
			return l.child(c)(c.Split(int(c.Instance.Engine.Name(0).Job>>1), key))
		} else if strings.EqualFold(pset, "mpi://SELF") {
			return l.child(c)(c.Split(c.Rank(), key))
		}
		fallthrough
	case l.constant("COMM_TYPE_HW_GUIDED"):
		return l.child(c)(c.SplitHost(instanceOf(resource), key))
	case l.constant("COMM_TYPE_NEIGHBORHOOD"): // MPICH's, which knows networks too
		return l.child(c)(c.SplitFolder(dir, key))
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

// splitUnguided splits by the largest kind of part that divides c.
func (l *Library) splitUnguided(c *Comm, key int, info *Info) (*Comm, error) {
	for _, r := range comm.Resources() {
		made, err := c.SplitHost(instanceOf(r.Name), key)
		if err != nil {
			return nil, err
		}
		sizes, err := c.AllgatherBlobs(core.Blob{Bytes: make([]byte, truth(made != nil && made.Size() < c.Size()))})
		if err == nil && slices.ContainsFunc(sizes, func(b []byte) bool { return len(b) > 0 }) {
			if made != nil && info != nil {
				info.set("mpi_hw_resource_type", resourcePrefix+r.Name)
			}
			return l.child(c)(made, nil)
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
