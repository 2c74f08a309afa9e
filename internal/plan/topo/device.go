package topo

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// DeviceKind says what a device is for.
type DeviceKind int

// The kinds of device that matter to placement.
const (
	GPU     DeviceKind = iota
	Network            // an IP interface
	RDMA               // an InfiniBand, RoCE or similar adapter
)

func (k DeviceKind) String() string { return [...]string{"gpu", "network", "rdma"}[k] }

// Vendor is a PCI vendor number.
type Vendor uint16

// The makers of GPUs.
const (
	UnknownVendor Vendor = 0
	NVIDIA        Vendor = 0x10de
	AMD           Vendor = 0x1002
	Intel         Vendor = 0x8086
)

// Device is a GPU or a network adapter.
type Device struct {
	Kind   DeviceKind
	Names  []string // such as "mlx5_0" or "cuda0"; a GPU may have none
	Vendor Vendor
	Model  uint16     // the PCI device number
	Stacks int        // the parts of an Intel GPU that can be devices of their own; 0 if it has none
	Order  int        // ROCm counts AMD GPUs in the order of these; 0 if unknown
	UUID   string     // of a GPU, if known
	Path   []string   // PCI addresses from the host bridge down to the device itself
	CPUs   cpuset.Set // the usable CPUs near it
	File   string     // the file that a user of a GPU opens, if known
}

// Address returns the device's PCI address.
func (d Device) Address() string {
	if len(d.Path) == 0 {
		return ""
	}
	return d.Path[len(d.Path)-1]
}

// Name returns the device's first name, or else its address.
func (d Device) Name() string {
	if len(d.Names) > 0 {
		return d.Names[0]
	}
	return d.Address()
}

// DevicesOf returns the devices of one kind, in PCI order.
func (t *Topology) DevicesOf(kind DeviceKind) []Device {
	devices := slices.DeleteFunc(slices.Clone(t.Devices), func(d Device) bool { return d.Kind != kind })
	slices.SortStableFunc(devices, func(a, b Device) int { return cmp.Compare(a.Address(), b.Address()) })
	return devices
}

// DevicesInOrder returns the GPUs, then the RDMA adapters, then the network interfaces.
func (t *Topology) DevicesInOrder() []Device {
	return slices.Concat(t.DevicesOf(GPU), t.DevicesOf(RDMA), t.DevicesOf(Network))
}

// maxStacks bounds what a file may claim. Today's cards have up to two.
const maxStacks = 16

// setStacks takes the count that a driver reports, or else that of the model.
func (d *Device) setStacks(reported int) {
	twoStacks := []uint16{0x0b69, 0x0bd4, 0x0bd5, 0x0bd6, 0x0bd7, 0x0bd8} // Max 1350, 1450 and 1550
	switch {
	case d.Vendor != Intel:
	case reported > 1:
		d.Stacks = min(reported, maxStacks)
	case reported == 0 && slices.Contains(twoStacks, d.Model):
		d.Stacks = 2
	}
}

// isGPU tells a compute device from the display chip of a management
// controller, which most servers have too. computes says that a compute driver holds it.
func isGPU(class uint16, vendor Vendor, computes bool) bool {
	const vga, accelerator = 0x0300, 0x1200
	if class>>8 != 0x03 && class != accelerator {
		return false
	}
	switch vendor {
	case NVIDIA, UnknownVendor:
		return true
	case AMD, Intel:
		return class != vga || computes
	}
	return computes
}
