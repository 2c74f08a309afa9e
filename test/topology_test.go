package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// TestTopologyEqualsLstopo also takes the XML files and unpacked sysfs snapshots in the folder that MUSTER_MACHINES names.
func TestTopologyEqualsLstopo(t *testing.T) {
	needCommand(t, "lstopo-no-graphics", "hwloc")
	ours, _ := filepath.Abs("testdata/machines")
	sources, _ := filepath.Glob(ours + "/*.xml")
	if more := os.Getenv("MUSTER_MACHINES"); more != "" {
		extra, _ := filepath.Glob(more + "/*")
		sources = append(sources, extra...)
	}
	s := newSandbox(t)
	for _, source := range append(sources, "", "pack:2 numa:2 l3:1 core:300 pu:2", "pack:2 [numa] core:2 pu:2(indexes=2*4:1*2)") {
		flag, input := "--topology "+words.Shell(source), "-i "+words.Shell(source)
		if info, err := os.Stat(source); err == nil && info.IsDir() {
			flag = "--sysroot " + words.Shell(source)
		} else if source == "" {
			flag, input = "", "--restrict binding"
		}
		var got map[string][]struct{ CPUs cpuset.Set }
		if err := json.Unmarshal([]byte(s.run("muster topo --json "+flag).succeeds().stdout), &got); err != nil {
			t.Fatal(err)
		}
		for key, level := range map[string]string{"packages": "package", "numa": "numa", "l3": "l3", "l2": "l2", "cores": "core"} {
			var want, have []cpuset.Set
			for line := range strings.Lines(s.run("lstopo-no-graphics --of console -c " + input + " --only " + level).exits(0).stdout) {
				if _, mask, ok := strings.Cut(line, " cpuset="); ok {
					cpus, _ := cpuset.ParseMask(strings.Fields(mask)[0])
					want = append(want, cpus)
				}
			}
			for _, o := range got[key] {
				have = append(have, o.CPUs)
			}
			if !slices.Equal(have, want) || key == "cores" && want == nil {
				t.Errorf("%s: %s are %v; lstopo has %v", source, key, have, want)
			}
		}
	}
}
