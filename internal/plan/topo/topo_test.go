package topo

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

func level(t *Topology, l Level) string {
	var sets []string
	for _, o := range t.Levels[l] {
		sets = append(sets, "["+o.CPUs.String()+"]")
	}
	return strings.Join(sets, "")
}

func wantLevels(t *testing.T, machine *Topology, err error, want map[Level]string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for l, sets := range want {
		if got := level(machine, l); got != sets {
			t.Errorf("%v: got %s, want %s", l, got, sets)
		}
	}
}

// interleaved is two packages of two cores of two threads; even CPUs are on package 0.
func interleaved(extra map[string]string) Root {
	files := fstest.MapFS{}
	put := func(path, text string) { files[path] = &fstest.MapFile{Data: []byte(text + "\n")} }
	put(cpuDir+"/online", "0-7")
	for cpu := range 8 {
		dir := fmt.Sprintf("%s/cpu%d/topology/", cpuDir, cpu)
		put(dir+"physical_package_id", fmt.Sprint(cpu%2))
		put(dir+"core_id", fmt.Sprint(cpu%4/2))
		put(dir+"core_siblings", fmt.Sprintf("%x", 0x55<<(cpu%2)))
		put(dir+"thread_siblings", fmt.Sprintf("%x", 0x11<<(cpu%4)))
	}
	put(nodeDir+"/node0/cpumap", "55")
	put(nodeDir+"/node1/cpumap", "aa")
	for path, text := range extra {
		put(path, text)
	}
	return Root{files}
}

func TestSysfsOrdersByHardware(t *testing.T) {
	machine, err := interleaved(nil).Topology()
	wantLevels(t, machine, err, map[Level]string{
		Package: "[0,2,4,6][1,3,5,7]", NUMA: "[0,2,4,6][1,3,5,7]", Core: "[0,4][2,6][1,5][3,7]",
		Thread: "[0][4][2][6][1][5][3][7]",
	})
}

func TestCgroupLimits(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"v2, limited by a parent": {
			"proc/mounts": "none /cg cgroup2 rw 0 0", "proc/self/cgroup": "0::/job/step",
			"cg/job/cpuset.cpus.effective": "2,6", "cg/job/cpuset.mems.effective": "0-1",
			"cg/job/cpu.max": "150000 100000", "cg/job/step/cpu.max": "max 100000",
		},
		"v1, in a container": {
			"proc/mounts": "none /u cgroup2 rw 0 0\nnone /cs cgroup rw,cpuset 0 0\n" +
				"none /c cgroup rw,cpu,cpuacct 0 0",
			"proc/self/cgroup": "3:cpuset:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/",
			"cs/cpuset.cpus":   "2,6", "cs/cpuset.mems": "0-1", "c/cpu.cfs_quota_us": "150000",
			"c/cpu.cfs_period_us": "100000",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := interleaved(files)
			machine, quota, err := root.Survey()
			wantLevels(t, machine, err, map[Level]string{Package: "[2,6][]", NUMA: "[2,6][]", Core: "[2,6]"})
			if quota != 1.5 {
				t.Errorf("quota %v, want 1.5", quota)
			}
		})
	}
}

func TestMemoryWithoutCPUsJoinsItsNeighbour(t *testing.T) {
	machine, err := interleaved(map[string]string{nodeDir + "/node2/cpumap": "0",
		nodeDir + "/node2/distance": "13 23 10"}).Topology()
	wantLevels(t, machine, err, map[Level]string{NUMA: "[0,2,4,6][0,2,4,6][1,3,5,7]"})
}

func TestDevices(t *testing.T) {
	root := interleaved(nil)
	files := root.FS.(fstest.MapFS)
	for address, attributes := range map[string]map[string]string{
		"0000:01:00.0": {"class": "0x030000", "vendor": "0x1a03"},
		"0000:81:00.0": {"class": "0x030200", "vendor": "0x10de", "local_cpus": "aa"},
		"0000:82:00.0": {"class": "0x020700", "vendor": "0x15b3", "local_cpus": "aa", "infiniband/mlx5_0/x": ""},
	} {
		files[pciDir+"/"+address] = &fstest.MapFile{Mode: fs.ModeSymlink,
			Data: []byte("../../../devices/pci0/" + address)}
		for name, text := range attributes {
			files["sys/devices/pci0/"+address+"/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	var got []string
	for _, d := range root.Devices(cpuset.Range(0, 3)) {
		got = append(got, fmt.Sprint(d.Kind, " ", d.Name(), " ", d.CPUs, " ", d.Path[0]))
	}
	if want := "gpu 0000:81:00.0 1,3 pci0|rdma mlx5_0 1,3 pci0"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSysfsWithOnlyTheNewNames(t *testing.T) {
	root := interleaved(nil)
	files := root.FS.(fstest.MapFS)
	for path, file := range maps.Clone(files) {
		delete(files, path)
		files[strings.NewReplacer("core_siblings", "package_cpus", "thread_siblings", "core_cpus").Replace(path)] = file
	}
	machine, err := root.Topology()
	wantLevels(t, machine, err, map[Level]string{Package: "[0,2,4,6][1,3,5,7]", Core: "[0,4][2,6][1,5][3,7]"})
}

func TestGPUsAsTheirDriversCountThem(t *testing.T) {
	files := map[string]string{kfdDir + "/0/properties": "simd_count 0\nlocation_id 0"}
	for address, ids := range map[string][2]string{
		"0000:03:00.0": {"0x1002", "0x74a1"}, "0001:83:00.0": {"0x1002", "0x74a1"},
		"0000:10:00.0": {"0x8086", "0x0bd5"}, "0000:11:00.0": {"0x8086", "0x0bda"},
	} {
		dir := pciDir + "/" + address
		files[dir+"/class"], files[dir+"/vendor"], files[dir+"/device"] = "0x038000", ids[0], ids[1]
	}
	for node, at := range map[int][2]int{2: {1, 0x8300}, 9: {0, 0x300}, 10: {0, 0x301}, 11: {0, 2<<28 | 0x300}} {
		files[fmt.Sprintf("%s/%d/properties", kfdDir, node)] = fmt.Sprintf(
			"simd_count 4\ndomain %d\nlocation_id %d\ndrm_render_minor %d", at[0], at[1], 128+node)
	}
	var got []string
	for _, d := range interleaved(files).Devices(cpuset.Range(0, 7)) {
		got = append(got, fmt.Sprint(d.Address(), " ", d.Order, " ", d.Stacks, " ", d.File))
	}
	want := []string{
		"0000:03:00.0 10 0 /dev/dri/renderD137", "0000:03:00.0 11 0 /dev/dri/renderD138",
		"0000:03:00.0 12 0 /dev/dri/renderD139",
		"0000:10:00.0 0 2 ", "0000:11:00.0 0 0 ", "0001:83:00.0 3 0 /dev/dri/renderD130",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// withDevices has an adapter, a GPU of two stacks, and a device of memory or DMA, whose types are left open.
const withDevices = `<topology version="%s"><object type="Machine" cpuset="0x3">
<object type="PU" os_index="0" cpuset="0x1"/><object type="PU" os_index="1" cpuset="0x2"/>
<object type="Bridge" bridge_pci="0000:[01-03]">
<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0207 [15b3:1017]">
<object type="OSDev" name="ib0" osdev_type="%d"/><object type="OSDev" name="mlx5_0" osdev_type="%d"/></object>
<object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0380 [8086:1234]">
<object type="OSDev" name="ze0" osdev_type="%d"><info name="LevelZeroSubdevices" value="2"/></object></object>
<object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0502 [8086:0d93]">
<object type="OSDev" name="mem0" osdev_type="%d"/></object>
</object></object></topology>`

func TestXMLFormatsNumberDevicesDifferently(t *testing.T) {
	for _, text := range []string{fmt.Sprintf(withDevices, "2.0", 2, 3, 5, 4),
		fmt.Sprintf(withDevices, "3.0", 16, 48, 12, 3)} {
		machine, err := FromXML(text)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, d := range machine.DevicesInOrder() {
			got = append(got, fmt.Sprint(d.Kind, " ", d.Name(), " ", d.Stacks))
		}
		if want := []string{"gpu ze0 2", "rdma mlx5_0 0", "network ib0 0"}; !slices.Equal(got, want) {
			t.Errorf("%.25s: got %q, want %q", text, got, want)
		}
	}
	if _, err := FromXML(fmt.Sprintf(withDevices, "4.0", 1, 1, 1, 1)); err == nil ||
		!strings.Contains(err.Error(), "reads up to 3") {
		t.Errorf("format 4: %v", err)
	}
}

func TestJSONKeepsWhatPlacementNeeds(t *testing.T) {
	want, err := interleaved(map[string]string{
		nodeDir + "/node0/distance": "10 21", nodeDir + "/node1/distance": "21 10",
		"sys/devices/cpu_atom/cpus": "1,3,5,7",
	}).Topology()
	if err != nil {
		t.Fatal(err)
	}
	want.Devices = []Device{{
		Kind: GPU, Names: []string{"card0", "rsmi0"}, Vendor: AMD, Model: 0x740c, UUID: "GPU-1", Order: 3,
		Path: []string{"bridge", "0000:02:00.0"}, CPUs: cpuset.Of(1, 3),
	}, {Kind: GPU, Vendor: NVIDIA, Path: []string{"0000:03:00.0"}, CPUs: cpuset.Of(0)}}
	text, _ := json.Marshal(want.Document())
	if got, err := FromJSON(string(text)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v, %v\nwant %+v", text, got, err, want)
	}
	for text, want := range map[string]string{
		`{"ranks": []}`: `no "cores"`, `{"version": 2}`: "reads up to 1",
		`{"cores": [{"cpus": "x"}]}`:                                   "not a machine in JSON",
		`{"cores": [{"cpus": "0"}, {"cpus": "0"}]}`:                    "in more than one",
		`{"cores": [{"cpus": "0"}], "devices": [{"kind": "printer"}]}`: "none of gpu",
	} {
		if _, err := FromJSON(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", text, err, want)
		}
	}
}

func TestKindsIgnoreFavouredCores(t *testing.T) {
	if got := fmt.Sprint(kindsBySpeed(map[int]int{0: 5000, 1: 4900, 2: 3900, 3: 3900})); got != "[0-1 2-3]" {
		t.Errorf("got %s", got)
	}
	if got := kindsBySpeed(map[int]int{0: 5000, 1: 4800}); got != nil {
		t.Errorf("got %v for cores of one design", got)
	}
}

func TestSynthetic(t *testing.T) {
	machine, err := Synthetic("Package:2 [NUMANode(memory=1GB)] l3:1 core:2 pu:2(indexes=2*4:1*2)")
	wantLevels(t, machine, err,
		map[Level]string{NUMA: "[0-1,4-5][2-3,6-7]", L3: "[0-1,4-5][2-3,6-7]", Core: "[0,4][1,5][2,6][3,7]"})
	machine, err = Synthetic("pack:2 core:1024 pu:2")
	wantLevels(t, machine, err, map[Level]string{Package: "[0-2047][2048-4095]", NUMA: "[0-4095]"})

	for description, want := range map[string]string{
		"pack:0": "count of 1", "rack:2": "unknown level", "core:2 pack:2": "largest down",
		"pack:999 core:999":        "limit",
		"core:2 pu:1(indexes=1,1)": "2 different", "pack=2": "LEVEL:COUNT",
	} {
		if _, err := Synthetic(description); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", description, err, want)
		}
	}
}

const format1 = `<topology><object type="Machine" cpuset="0x7" allowed_cpuset="0x3">
<object type="NUMANode" os_index="0" cpuset="0x7"><object type="Socket" cpuset="0x7">
<object type="Cache" depth="1" cache_type="2" cpuset="0x1"/><object type="Cache" depth="3" cache_type="0" cpuset="0x7">
<object type="PU" os_index="0" cpuset="0x1"/><object type="PU" os_index="1" cpuset="0x2"/><object type="PU" os_index="2" cpuset="0x4"/>
</object></object></object></object></topology>`

func TestXML(t *testing.T) {
	machine, err := FromXML(format1)
	wantLevels(t, machine, err, map[Level]string{Package: "[0-1]", L3: "[0-1]", L1: "", Core: "[0][1]"})
	machine, err = Load("../../../test/testdata/machines/synth-2x14-split.xml")
	wantLevels(t, machine, err, map[Level]string{Package: "[0-6,14-20][7-13,21-27]"})
	if _, err := FromXML("<topology>" + strings.Repeat("<object>", 5000)); err == nil ||
		!strings.Contains(err.Error(), "deeper") {
		t.Errorf("deep nesting: %v", err)
	}
}

func FuzzTopology(f *testing.F) {
	f.Add(format1)
	f.Add(`{"numa": [{"cpus": "0-1"}], "cores": [{"cpus": "0"}, {"cpus": "1"}]}`)
	f.Add("pack:2 [numa] core:2 pu:2(indexes=2*4:1*2)")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (*Topology, error){FromXML, FromJSON, Synthetic} {
			if machine, err := parse(text); err == nil {
				if err := machine.Restrict(cpuset.Of(machine.CPUs().First())).Check(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
