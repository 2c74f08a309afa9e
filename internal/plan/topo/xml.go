package topo

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// MaxXMLDepth bounds the nesting of elements. Real machines stay below 30.
const MaxXMLDepth = 200

type xmlTopology struct {
	XMLName   xml.Name       `xml:"topology"`
	Version   string         `xml:"version,attr"`
	Root      xmlObject      `xml:"object"`
	Distances []xmlDistances `xml:"distances2"`
	Kinds     []xmlKind      `xml:"cpukind"`
}

type xmlObject struct {
	Type         string      `xml:"type,attr"`
	OS           *int        `xml:"os_index,attr"`
	CPUs         string      `xml:"cpuset,attr"`
	AllowedCPUs  string      `xml:"allowed_cpuset,attr"`
	OnlineCPUs   string      `xml:"online_cpuset,attr"`
	AllowedNodes string      `xml:"allowed_nodeset,attr"`
	Memory       uint64      `xml:"local_memory,attr"`
	CacheSize    uint64      `xml:"cache_size,attr"`
	CacheDepth   string      `xml:"depth,attr"`
	CacheType    string      `xml:"cache_type,attr"`
	Name         string      `xml:"name,attr"`
	PCIAddress   string      `xml:"pci_busid,attr"`
	PCIType      string      `xml:"pci_type,attr"`
	BridgeBuses  string      `xml:"bridge_pci,attr"`
	DeviceType   string      `xml:"osdev_type,attr"`
	Infos        xmlInfos    `xml:"info"`
	Children     []xmlObject `xml:"object"`
	Latencies    []struct {
		Value float64 `xml:"value,attr"`
	} `xml:"distances>latency"` // format 1
}

type xmlInfos []struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

func (infos xmlInfos) get(name string) string {
	for _, info := range infos {
		if info.Name == name {
			return info.Value
		}
	}
	return ""
}

type xmlDistances struct {
	Type    string   `xml:"type,attr"`
	Indexes []string `xml:"indexes"`
	Values  []string `xml:"u64values"`
}

type xmlKind struct {
	CPUs       string   `xml:"cpuset,attr"`
	Efficiency int      `xml:"forced_efficiency,attr"`
	Infos      xmlInfos `xml:"info"`
}

// shallow ends a token stream that nests too deeply.
type shallow struct {
	*xml.Decoder
	depth int
}

func (s *shallow) Token() (xml.Token, error) {
	token, err := s.Decoder.Token()
	switch token.(type) {
	case xml.StartElement:
		if s.depth++; s.depth > MaxXMLDepth {
			return nil, fmt.Errorf("elements nest deeper than the limit of %d", MaxXMLDepth)
		}
	case xml.EndElement:
		s.depth--
	}
	return token, err
}

// FromXML reads what lstopo writes, in format 1, 2 or 3.
func FromXML(text string) (*Topology, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// The text is decoded already, whatever its declaration says.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var doc xmlTopology
	if err := xml.NewTokenDecoder(&shallow{Decoder: decoder}).Decode(&doc); errors.Is(err, io.EOF) {
		return nil, errors.New("not an hwloc XML topology")
	} else if err != nil {
		return nil, fmt.Errorf("not an hwloc XML topology: %w", err)
	}
	if doc.major() > 3 {
		return nil, fmt.Errorf("its format is %.20s, and this muster reads up to 3", doc.Version)
	}
	t := &Topology{}
	if err := t.addXML(&doc, &doc.Root, cpuset.Set{}); err != nil {
		return nil, err
	}
	if err := t.finish(); err != nil {
		return nil, err
	}
	t.Distances = doc.distances(t)
	t.Kinds = doc.kinds()

	cpus := t.CPUs()
	for _, mask := range []string{doc.Root.AllowedCPUs, doc.Root.OnlineCPUs} {
		cpus = narrow(cpus, mask)
	}
	t = t.restrict(cpus, narrow(t.Nodes(), doc.Root.AllowedNodes))
	return t, t.Check()
}

// narrow applies a mask that may be absent, or hwloc's "0xf...f" for everything.
func narrow(s cpuset.Set, mask string) cpuset.Set {
	if allowed, err := cpuset.ParseMask(mask); err == nil && mask != "" {
		return s.Intersect(allowed)
	}
	return s
}

func (o *xmlObject) level() (Level, bool) {
	name := o.Type
	if name == "Cache" && o.CacheType != "2" { // format 1; type 2 holds instructions
		name = "L" + o.CacheDepth + "Cache"
	}
	l, ok := map[string]Level{
		"Package": Package, "Socket": Package, "NUMANode": NUMA,
		"L3Cache": L3, "L2Cache": L2, "L1Cache": L1, "Core": Core, "PU": Thread,
	}[name]
	return l, ok
}

func (t *Topology) addXML(doc *xmlTopology, o *xmlObject, near cpuset.Set) error {
	if o.CPUs != "" {
		var err error
		if near, err = cpuset.ParseMask(o.CPUs); err != nil {
			return err
		}
	}
	if l, ok := o.level(); ok {
		object := Object{OS: -1, CPUs: near, Bytes: o.Memory + o.CacheSize}
		if o.OS != nil {
			object.OS = *o.OS
		}
		t.Levels[l] = append(t.Levels[l], object)
	}
	// hwloc numbers an object's own memory after that of its children.
	for _, memoryPass := range []bool{false, true} {
		for i := range o.Children {
			child := &o.Children[i]
			isMemory := child.Type == "MemCache" || child.Type == "NUMANode" && len(child.Children) == 0
			switch {
			case isMemory != memoryPass:
			case child.Type == "Bridge" || child.Type == "PCIDev":
				t.Devices = append(t.Devices, doc.devices(child, near, nil)...)
			default:
				if err := t.addXML(doc, child, near); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// osDevice is what an OSDev is, as the bits that format 3 has for it.
type osDevice uint64

const (
	osGPU osDevice = 4 << iota
	osCoprocessor
	osNetwork
	osFabric
)

// kindOf decodes osdev_type, which before format 3 is a number for each kind.
func (doc *xmlTopology) kindOf(o *xmlObject) osDevice {
	if doc.major() < 3 {
		return map[string]osDevice{"1": osGPU, "2": osNetwork, "3": osFabric, "5": osCoprocessor}[o.DeviceType]
	}
	bits, _ := strconv.ParseUint(o.DeviceType, 10, 64)
	return osDevice(bits)
}

// major returns the format's number. Format 1 does not give it.
func (doc *xmlTopology) major() int {
	digits, _, _ := strings.Cut(doc.Version, ".")
	major, _ := strconv.Atoi(digits)
	return major
}

func (doc *xmlTopology) devices(o *xmlObject, near cpuset.Set, path []string) (devices []Device) {
	path = append(slices.Clone(path), cmp.Or(o.PCIAddress, o.BridgeBuses))
	device := Device{Path: path, CPUs: near}
	var class uint16
	// A device whose type is missing or odd is simply no GPU.
	_, _ = fmt.Sscanf(o.PCIType, "%x [%x:%x", &class, &device.Vendor, &device.Model)
	computes, stacks := false, 0
	for i := range o.Children {
		child := &o.Children[i]
		switch kind := doc.kindOf(child); {
		case child.Type != "OSDev":
			devices = append(devices, doc.devices(child, near, path)...)
		case kind&(osNetwork|osFabric) != 0:
			nic := Device{Kind: Network, Names: []string{child.Name}, Vendor: device.Vendor, Path: path, CPUs: near}
			if kind&osFabric != 0 {
				nic.Kind = RDMA
			}
			devices = append(devices, nic)
		case kind&(osGPU|osCoprocessor) != 0:
			device.Names = append(device.Names, child.Name)
			device.UUID = cmp.Or(device.UUID, child.Infos.get("NVIDIAUUID"))
			computes = computes || kind&osCoprocessor != 0 || strings.HasPrefix(child.Name, "rsmi")
			reported, _ := strconv.Atoi(child.Infos.get("LevelZeroSubdevices"))
			stacks = max(stacks, reported, len(child.Children))
		}
	}
	if o.Type == "PCIDev" && isGPU(class, device.Vendor, computes) {
		device.setStacks(stacks)
		devices = append(devices, device)
	}
	return devices
}

func (doc *xmlTopology) distances(t *Topology) map[int]map[int]int {
	var nodes, values []int
	for _, d := range doc.Distances {
		if d.Type == "NUMANode" && nodes == nil {
			nodes, values = integers(strings.Join(d.Indexes, " ")), integers(strings.Join(d.Values, " "))
		}
	}
	if nodes == nil {
		for _, node := range t.Levels[NUMA] {
			nodes = append(nodes, node.OS)
		}
		for _, latency := range doc.Root.Latencies {
			values = append(values, int(latency.Value*10)) // format 1 may scale them down to 1.0
		}
	}
	if len(values) != len(nodes)*len(nodes) {
		return nil
	}
	distances := map[int]map[int]int{}
	for i, from := range nodes {
		distances[from] = zip(nodes, values[i*len(nodes):])
	}
	return distances
}

func (doc *xmlTopology) kinds() []cpuset.Set {
	speeds := map[int]int{}
	for _, kind := range doc.Kinds {
		speed, _ := strconv.Atoi(cmp.Or(kind.Infos.get("LinuxCapacity"), kind.Infos.get("FrequencyMaxMHz")))
		if coreType := kind.Infos.get("CoreType"); coreType != "" {
			speed = map[string]int{"IntelAtom": 1, "IntelCore": 2}[coreType]
		}
		cpus, _ := cpuset.ParseMask(kind.CPUs) // a kind that cannot be read has no CPUs
		for cpu := range cpus.All() {
			speeds[cpu] = cmp.Or(speed, kind.Efficiency+1)
		}
	}
	return kindsBySpeed(speeds)
}
