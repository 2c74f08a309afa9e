package topo

import (
	"fmt"
	"io/fs"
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
		Package: "[0,2,4,6][1,3,5,7]", NUMA: "[0,2,4,6][1,3,5,7]", Core: "[0,4][2,6][1,5][3,7]", Thread: "[0][4][2][6][1][5][3][7]",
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
			"proc/mounts":      "none /u cgroup2 rw 0 0\nnone /cs cgroup rw,cpuset 0 0\nnone /c cgroup rw,cpu,cpuacct 0 0",
			"proc/self/cgroup": "3:cpuset:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/",
			"cs/cpuset.cpus":   "2,6", "cs/cpuset.mems": "0-1", "c/cpu.cfs_quota_us": "150000", "c/cpu.cfs_period_us": "100000",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := interleaved(files)
			machine, err := root.Topology()
			wantLevels(t, machine, err, map[Level]string{Package: "[2,6][]", NUMA: "[2,6][]", Core: "[2,6]"})
			if got := root.Quota(); got != 1.5 {
				t.Errorf("quota %v, want 1.5", got)
			}
		})
	}
}

func TestMemoryWithoutCPUsJoinsItsNeighbour(t *testing.T) {
	machine, err := interleaved(map[string]string{nodeDir + "/node2/cpumap": "0", nodeDir + "/node2/distance": "13 23 10"}).Topology()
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
		files[pciDir+"/"+address] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../../../devices/pci0/" + address)}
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
	wantLevels(t, machine, err, map[Level]string{NUMA: "[0-1,4-5][2-3,6-7]", L3: "[0-1,4-5][2-3,6-7]", Core: "[0,4][1,5][2,6][3,7]"})
	machine, err = Synthetic("pack:2 core:1024 pu:2")
	wantLevels(t, machine, err, map[Level]string{Package: "[0-2047][2048-4095]", NUMA: "[0-4095]"})

	for description, want := range map[string]string{
		"pack:0": "count of 1", "rack:2": "unknown level", "core:2 pack:2": "largest down", "pack:999 core:999": "limit",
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
	if _, err := FromXML("<topology>" + strings.Repeat("<object>", 5000)); err == nil || !strings.Contains(err.Error(), "deeper") {
		t.Errorf("deep nesting: %v", err)
	}
}

func FuzzTopology(f *testing.F) {
	f.Add(format1)
	f.Add("pack:2 [numa] core:2 pu:2(indexes=2*4:1*2)")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (*Topology, error){FromXML, Synthetic} {
			if machine, err := parse(text); err == nil {
				if err := machine.Restrict(cpuset.Of(machine.CPUs().First())).Check(); err != nil {
					t.Error(err)
				}
			}
		}
	})
}
