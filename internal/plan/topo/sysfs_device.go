package topo

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

const (
	pciDir    = "sys/bus/pci/devices"
	nvidiaDir = "proc/driver/nvidia/gpus"
	kfdDir    = "sys/class/kfd/kfd/topology/nodes"
)

// Devices lists the GPUs and network adapters, with their nearby CPUs among usable.
func (r Root) Devices(usable cpuset.Set) []Device {
	var devices []Device
	for _, address := range r.names(pciDir) {
		dir := pciDir + "/" + address
		code, _ := strconv.ParseUint(r.text(dir+"/class"), 0, 32)
		class := uint16(code >> 8)
		if base := class >> 8; base != 0x02 && base != 0x03 && base != 0x0c && base != 0x12 {
			continue // neither network, display, serial bus (InfiniBand) nor accelerator
		}
		vendor, _ := strconv.ParseUint(r.text(dir+"/vendor"), 0, 16)
		model, _ := strconv.ParseUint(r.text(dir+"/device"), 0, 16)
		d := Device{
			Vendor: Vendor(vendor),
			Model:  uint16(model),
			Path:   r.pciPath(address),
			CPUs:   cmp.Or(r.mask(dir+"/local_cpus"), usable).Intersect(usable),
		}
		driver, _ := fs.ReadLink(r.FS, dir+"/driver")
		if isGPU(class, d.Vendor, slices.Contains([]string{"amdgpu", "xe"}, path.Base(driver))) {
			devices = append(devices, r.partitions(r.describeGPU(d, dir))...)
			continue
		}
		for _, kind := range []DeviceKind{Network, RDMA} {
			sub := map[DeviceKind]string{Network: "/net", RDMA: "/infiniband"}[kind]
			for _, name := range r.names(dir + sub) {
				d.Kind, d.Names = kind, []string{name}
				devices = append(devices, d)
			}
		}
	}
	return devices
}

func (r Root) pciPath(address string) []string {
	target, _ := fs.ReadLink(r.FS, pciDir+"/"+address)
	if _, below, ok := strings.Cut(target, "/devices/"); ok {
		return strings.Split(below, "/")
	}
	return []string{address}
}

func (r Root) describeGPU(d Device, dir string) Device {
	for _, name := range r.names(dir + "/drm") {
		if strings.HasPrefix(name, "renderD") {
			d.File = "/dev/dri/" + name
		}
	}
	d.setStacks(r.numbered(dir, "tile").Len())
	if id := r.text(dir + "/unique_id"); id != "" {
		d.UUID = "GPU-" + id
	}
	if info := r.text(nvidiaDir + "/" + d.Address() + "/information"); info != "" {
		d.UUID = field(info, "GPU UUID")
		d.File = "/dev/nvidia" + field(info, "Device Minor")
	} else if d.Vendor == NVIDIA && len(r.names(nvidiaDir)) > 0 {
		d.File = "/" + nvidiaDir + "/" + d.Address() // absent: a container hides the GPUs that it was not given
	}
	return d
}

// partitions returns the devices that ROCm makes of a GPU. It counts the nodes of the
// compute driver, which come in no PCI order, and are several for a partitioned card.
func (r Root) partitions(card Device) (devices []Device) {
	if card.Vendor != AMD {
		return []Device{card}
	}
	for node := range r.numbered(kfdDir, "").All() {
		property := map[string]int{}
		for line := range strings.Lines(r.text(fmt.Sprintf("%s/%d/properties", kfdDir, node))) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			property[name], _ = strconv.Atoi(value)
		}
		// The last three bits are the PCI function. A partition's number is in those, or above the bus.
		at := property["location_id"]
		slot := fmt.Sprintf("%04x:%02x:%02x.", property["domain"], at>>8&0xff, at>>3&0x1f)
		if property["simd_count"] > 0 && strings.HasPrefix(card.Address(), slot) {
			d := card
			d.Order, d.File = node+1, "/dev/dri/renderD"+strconv.Itoa(property["drm_render_minor"])
			devices = append(devices, d)
		}
	}
	if devices == nil {
		return []Device{card}
	}
	return devices
}
