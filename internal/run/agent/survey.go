package agent

import (
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// Survey describes this machine, as far as this process may use it.
func Survey() (plan.Machine, error) {
	root := topo.Root{FS: proc.Root()}
	mask, err := proc.Affinity(os.Getpid())
	if err != nil {
		return plan.Machine{}, fmt.Errorf("cannot read the affinity mask: %w", err)
	}
	t, quota, err := root.Survey()
	if err != nil || !t.CPUs().Overlaps(mask) {
		// Some sandboxes hide sysfs, or make it up. The mask is still true.
		t = topo.Flat(mask)
	}
	return plan.Machine{Topology: t.Restrict(mask), Quota: quota, Visible: VisibleGPUs(os.LookupEnv)}, nil
}

// Surveyor waits for a Survey that is under way.
type Surveyor func() (plan.Machine, error)

// SurveyAhead starts a Survey in the background.
func SurveyAhead() Surveyor {
	survey := sync.OnceValues(Survey)
	go func() { _, _ = survey() }() // whoever asks gets the error
	return survey
}

// AddDevices completes a survey. A scheduler hides the GPUs of other jobs by
// denying their device files, and runtimes do not count those.
func AddDevices(t *topo.Topology) {
	t.Devices = slices.DeleteFunc(topo.Root{FS: proc.Root()}.Devices(t.CPUs()), func(d topo.Device) bool {
		return d.File != "" && unix.Access(d.File, unix.R_OK) != nil
	})
}

// VisibleGPUs returns the variables that limit which GPUs a process sees.
func VisibleGPUs(lookup func(string) (string, bool)) map[string]string {
	visible := map[string]string{}
	for _, name := range place.GPUVariables() {
		if value, ok := lookup(name); ok {
			visible[name] = value
		}
	}
	return visible
}

// HasRDMA reports whether this host has an adapter for it.
func HasRDMA() bool { return fabrics.HasAdapter(os.DirFS("/")) }

// SurveyNetwork lists what it can. The launcher gives no advice on what it is not told of.
func SurveyNetwork() link.Network {
	n := link.Network{Interfaces: map[string][]string{}, RDMA: HasRDMA()}
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 || i.Flags&net.FlagLoopback != 0 {
			continue
		}
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			if subnet, ok := a.(*net.IPNet); ok && subnet.IP.IsGlobalUnicast() {
				n.Interfaces[i.Name] = append(n.Interfaces[i.Name], subnet.IP.String())
			}
		}
	}
	return n
}
