package place

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/topo"
)

// The variables that tell a GPU runtime which devices to use, and how it numbers them.
const (
	cudaVariable      = "CUDA_VISIBLE_DEVICES"
	rocmVariable      = "ROCR_VISIBLE_DEVICES"
	hipVariable       = "HIP_VISIBLE_DEVICES" // picks among those that ROCm shows
	levelZeroVariable = "ZE_AFFINITY_MASK"

	cudaOrderVariable = "CUDA_DEVICE_ORDER"
	hierarchyVariable = "ZE_FLAT_DEVICE_HIERARCHY"
)

// GPUVariables names the lists of devices that Host.Visible should hold. Each host has its own.
func GPUVariables() []string {
	return []string{cudaVariable, rocmVariable, hipVariable, levelZeroVariable}
}

// GPUNumberingVariables names those that say how the lists count, which ranks get from the caller.
func GPUNumberingVariables() []string { return []string{cudaOrderVariable, hierarchyVariable} }

// gpu is a device as its runtime sees it: a card, or one stack of it.
type gpu struct {
	topo.Device
	id string
}

// visibleGPUs returns the GPUs that the host's ranks may use, within any inherited list.
func (h *Host) visibleGPUs() []gpu {
	cards := h.Topology.DevicesOf(topo.GPU)
	// Beside a discrete GPU, an integrated one is of no interest.
	for _, vendor := range []topo.Vendor{topo.NVIDIA, topo.AMD, topo.Intel, topo.UnknownVendor} {
		own := slices.DeleteFunc(slices.Clone(cards), func(d topo.Device) bool { return d.Vendor != vendor })
		slices.SortStableFunc(own, func(a, b topo.Device) int { return a.Order - b.Order })
		var gpus []gpu
		for _, d := range own {
			devices := 1
			if vendor == topo.Intel && h.hierarchy() != "COMPOSITE" {
				devices = max(d.Stacks, 1)
			}
			for range devices {
				gpus = append(gpus, gpu{d, strconv.Itoa(len(gpus))})
			}
		}
		if gpus == nil {
			continue
		}
		for _, variable := range h.listsOf(vendor) {
			if list, ok := h.Visible[variable]; ok {
				gpus = pick(gpus, list)
			}
		}
		return gpus
	}
	return nil
}

// hierarchy returns Level Zero's mode. Only COMPOSITE counts cards, and only there is 0.1 a card's stack.
func (h *Host) hierarchy() string {
	mode := "FLAT"
	if strings.Contains(h.Visible[levelZeroVariable], ".") {
		mode = "COMPOSITE"
	}
	return cmp.Or(strings.ToUpper(h.Visible[hierarchyVariable]), mode)
}

// listsOf returns the variables that narrow a vendor's devices, each within the one before.
func (h *Host) listsOf(vendor topo.Vendor) []string {
	switch vendor {
	case topo.AMD:
		// HIP falls back on CUDA's variable. Slurm sets that to the same list as ROCm's, which must not count twice.
		_, hasROCm := h.Visible[rocmVariable]
		if _, hasCUDA := h.Visible[cudaVariable]; hasCUDA && !hasROCm && h.Visible[hipVariable] == "" {
			return []string{cudaVariable}
		}
		return []string{rocmVariable, hipVariable}
	case topo.Intel:
		return []string{levelZeroVariable}
	default:
		return []string{cudaVariable}
	}
}

// pick applies a list of indexes or UUIDs. Like the runtimes, it stops at the first bad entry.
func pick(gpus []gpu, list string) (picked []gpu) {
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		index, stack, _ := strings.Cut(entry, ".")
		i, err := strconv.Atoi(index)
		if err != nil {
			i = slices.IndexFunc(gpus, func(g gpu) bool { return entry != "" && strings.HasPrefix(g.UUID, entry) })
		}
		if i < 0 || i >= len(gpus) {
			break
		}
		g := gpus[i]
		if err != nil || stack != "" {
			g.id = entry
		}
		picked = append(picked, g)
	}
	return picked
}

// inheritsCUDAOrder reports whether an inherited list has indexes in CUDA's own order, which is fastest first.
func (h *Host) inheritsCUDAOrder() bool {
	list := h.Visible[cudaVariable]
	return h.Visible[cudaOrderVariable] != "PCI_BUS_ID" && list != "" && !strings.HasPrefix(list, "GPU-")
}

// gpuEnv returns the NAME=VALUE entries that give a rank its GPUs.
func (h *Host) gpuEnv(vendor topo.Vendor, ids []string) []string {
	list := strings.Join(ids, ",")
	env := []string{"MUSTER_GPUS=" + list}
	switch vendor {
	case topo.AMD:
		// HIP reads both of these on top of ROCm's list, so an inherited value would hide our choice.
		all := "0"
		for i := 1; i < len(ids); i++ {
			all += "," + strconv.Itoa(i)
		}
		return append(env, rocmVariable+"="+list, hipVariable+"="+all, cudaVariable+"="+all)
	case topo.Intel:
		return append(env, levelZeroVariable+"="+list, "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1",
			hierarchyVariable+"="+h.hierarchy())
	}
	env = append(env, cudaVariable+"="+list)
	if !h.inheritsCUDAOrder() { // or the indexes could name another job's cards
		env = append(env, cudaOrderVariable+"=PCI_BUS_ID")
	}
	return env
}
