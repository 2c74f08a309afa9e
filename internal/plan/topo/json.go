package topo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// jsonVersion is the format that a document without a version has, and the newest that is read.
const jsonVersion = 1

// Document is a machine as JSON, each level in logical order.
type Document struct {
	Version  int          `json:"version,omitempty"`
	Packages []jsonObject `json:"packages"`
	NUMA     []jsonObject `json:"numa"`
	L3       []jsonObject `json:"l3"`
	L2       []jsonObject `json:"l2"`
	L1       []jsonObject `json:"l1"`
	Cores    []jsonObject `json:"cores"`
	Devices  []jsonDevice `json:"devices"`
}

type jsonObject struct {
	OS        *int        `json:"os_index,omitempty"`
	CPUs      cpuset.Set  `json:"cpus"`
	Bytes     uint64      `json:"bytes,omitempty"`
	Kind      CoreKind    `json:"kind,omitempty"`
	Distances map[int]int `json:"distances,omitempty"`
}

type jsonDevice struct {
	Kind    string     `json:"kind"`
	Name    string     `json:"name"`
	Address string     `json:"pci"`
	CPUs    cpuset.Set `json:"cpus"`
	Aliases []string   `json:"aliases,omitempty"`
	Bridges []string   `json:"bridges,omitempty"`
	Vendor  string     `json:"vendor,omitempty"`
	Model   string     `json:"model,omitempty"`
	UUID    string     `json:"uuid,omitempty"`
	Stacks  int        `json:"stacks,omitempty"`
	Order   int        `json:"order,omitempty"`
}

func (d *Document) levels() map[Level]*[]jsonObject {
	return map[Level]*[]jsonObject{Package: &d.Packages, NUMA: &d.NUMA, L3: &d.L3, L2: &d.L2, L1: &d.L1, Core: &d.Cores}
}

// Document returns all that placement knows of the machine.
func (t *Topology) Document() *Document {
	doc := &Document{Devices: []jsonDevice{}}
	for l, objects := range doc.levels() {
		*objects = []jsonObject{}
		for _, o := range t.Levels[l] {
			object := jsonObject{CPUs: o.CPUs, Bytes: o.Bytes}
			if isCache := l >= L3 && l <= L1; o.OS >= 0 && !isCache { // only some sources number caches
				object.OS = &o.OS
			}
			if l == Core {
				object.Kind = t.KindOf(o.CPUs.First())
			} else if l == NUMA && len(t.Levels[NUMA]) > 1 {
				object.Distances = t.Distances[o.OS]
			}
			*objects = append(*objects, object)
		}
	}
	for _, d := range t.DevicesInOrder() {
		device := jsonDevice{
			Kind: d.Kind.String(), Name: d.Name(), Address: d.Address(), CPUs: d.CPUs,
			Aliases: d.Names[min(len(d.Names), 1):], Bridges: d.Path[:max(len(d.Path)-1, 0)],
			UUID: d.UUID, Stacks: d.Stacks, Order: d.Order,
		}
		if d.Kind == GPU && d.Vendor != NVIDIA {
			device.Vendor = fmt.Sprintf("%04x", uint16(d.Vendor))
		}
		if d.Kind == GPU && d.Model != 0 {
			device.Model = fmt.Sprintf("%04x", d.Model)
		}
		doc.Devices = append(doc.Devices, device)
	}
	return doc
}

// FromJSON reads what `muster topo --json` prints.
func FromJSON(text string) (*Topology, error) {
	var doc Document
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		return nil, fmt.Errorf("not a machine in JSON: %w", err)
	} else if doc.Version > jsonVersion {
		return nil, fmt.Errorf("its format is version %d, and this muster reads up to %d", doc.Version, jsonVersion)
	} else if len(doc.Cores) == 0 {
		return nil, errors.New(`it lists no "cores"`)
	}
	t := &Topology{Distances: map[int]map[int]int{}}
	for l, objects := range doc.levels() {
		for i, o := range *objects {
			object := Object{OS: -1, CPUs: o.CPUs, Bytes: o.Bytes}
			if o.OS != nil {
				object.OS = *o.OS
			} else if l == NUMA {
				object.OS = i
			}
			if t.Levels[l] = append(t.Levels[l], object); l == NUMA && o.Distances != nil {
				t.Distances[object.OS] = o.Distances
			}
		}
	}
	if err := t.addJSONCores(doc.Cores); err != nil {
		return nil, err
	}
	if err := t.finish(); err != nil {
		return nil, err
	}
	for _, d := range doc.Devices {
		device, err := d.device(t.CPUs())
		if err != nil {
			return nil, fmt.Errorf("the device %q: %w", d.Name, err)
		}
		t.Devices = append(t.Devices, device)
	}
	return t, nil
}

func (t *Topology) addJSONCores(cores []jsonObject) error {
	kinds := map[CoreKind]cpuset.Set{}
	for _, core := range cores {
		if !slices.Contains([]CoreKind{"", Performance, Efficiency}, core.Kind) {
			return fmt.Errorf("a core's kind is %q, which is neither %s nor %s", core.Kind, Performance, Efficiency)
		} else if len(t.Levels[Thread])+core.CPUs.Len() > MaxSyntheticCPUs {
			return fmt.Errorf("more than the limit of %d CPUs", MaxSyntheticCPUs)
		}
		kinds[core.Kind] = kinds[core.Kind].Union(core.CPUs)
		for cpu := range core.CPUs.All() {
			t.Levels[Thread] = append(t.Levels[Thread], Object{OS: cpu, CPUs: cpuset.Of(cpu)})
		}
	}
	if kinds[""].Empty() {
		t.Kinds = []cpuset.Set{kinds[Performance], kinds[Efficiency]}
	}
	return nil
}

func (d jsonDevice) device(usable cpuset.Set) (Device, error) {
	kind, known := map[string]DeviceKind{"gpu": GPU, "network": Network, "rdma": RDMA}[strings.ToLower(d.Kind)]
	if !known {
		return Device{}, fmt.Errorf("its kind is %q, which is none of gpu, rdma and network", d.Kind)
	}
	vendor, badVendor := strconv.ParseUint(cmp.Or(d.Vendor, "10de"), 16, 16)
	model, badModel := strconv.ParseUint(cmp.Or(d.Model, "0"), 16, 16)
	if badVendor != nil || badModel != nil || d.Stacks < 0 || d.Stacks > maxStacks {
		return Device{}, fmt.Errorf("its vendor and model must be PCI numbers such as 1002, "+
			"and its stacks at most %d", maxStacks)
	}
	device := Device{
		Kind: kind, Vendor: Vendor(vendor), Model: uint16(model), UUID: d.UUID, Stacks: d.Stacks, Order: d.Order,
		Path: append(d.Bridges, d.Address), CPUs: d.CPUs.Intersect(usable),
	}
	if d.Name != d.Address && d.Name != "" {
		device.Names = append([]string{d.Name}, d.Aliases...)
	}
	return device, nil
}
