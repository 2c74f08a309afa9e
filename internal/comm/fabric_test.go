package comm

import (
	"math/big"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/muster-mpi/muster/internal/wireup/fabrics"
)

// configOf takes Open MPI's settings as name=value. Those after "file:" are a parameter file's, and capitals a variable's.
func configOf(settings string) Config {
	env := map[string]string{}
	for item := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(item, "=")
		if inFile, ok := strings.CutPrefix(name, "file:"); ok {
			name = filePrefix + inFile
		} else if name != strings.ToUpper(name) {
			name = userPrefix + name
		}
		env[name] = value
	}
	return Config{Getenv: func(name string) string { return env[name] }}
}

func TestSettingsChooseTheFabric(t *testing.T) {
	const debian = "file:mtl=^ofi file:btl=^uct,openib,ofi file:pml=^ucx "
	usual := fabricWish{fabrics.WithAdapter, rdmaProviders()}
	for settings, want := range map[string]fabricWish{
		"":                                       usual,
		"MUSTER_FABRIC=Auto":                     usual,
		debian:                                   usual,
		"pml=ob1":                                usual,
		"btl=^openib":                            usual,
		"btl=self,vader,openib":                  usual,
		"pml=ucx btl=self,tcp":                   usual,
		"pml=cm mtl=psm2 btl=^ofi":               usual,
		"MUSTER_FABRIC=OFF":                      {},
		"pml=ob1 btl=self,vader,tcp":             {},
		"file:btl=self,vader,tcp":                {},
		debian + "btl=tcp,self":                  {},
		"mtl=^ofi":                               {},
		"btl=^ofi":                               {},
		"pml=^ucx btl=^openib":                   {},
		"MUSTER_FABRIC=verbs btl=tcp,self":       {fabrics.Required, []string{"verbs"}},
		debian + "mtl_ofi_provider_include=a,b":  {fabrics.Preferred, []string{"a", "b"}},
		"mtl_ofi_provider_exclude=efa,opx,psm2":  {fabrics.WithAdapter, []string{"cxi", "verbs"}},
		"MUSTER_FABRIC=off pml=cm mtl=ofi btl=^": {},
	} {
		if got := configOf(settings).fabricWish(); got.need != want.need || !slices.Equal(got.providers, want.providers) {
			t.Errorf("%q: got %v, want %v", settings, got, want)
		}
	}
}

func TestPinningStaysOnUnlessItIsTurnedOff(t *testing.T) {
	for value, want := range map[string]bool{"": true, "-1": true, "auto": true, "Yes": true, "0": false, "Disabled": false} {
		if on, set := configOf("opal_leave_pinned="+value).truth("mpi_leave_pinned", "opal_leave_pinned"); on != want || set != (value != "") {
			t.Errorf("%q gave %t, %t", value, on, set)
		}
	}
}

// hostWithAdapters has two sockets, with one adapter for InfiniBand on the first and two on the second. One for a faster
// Ethernet, and one that is down, are no match for those.
func hostWithAdapters() fstest.MapFS {
	root := fstest.MapFS{"dev/infiniband/uverbs0": {}}
	for _, a := range [][5]string{
		{"mlx5_0", "00000000,0000000f", "4: ACTIVE", "Ethernet", "400 Gb/sec (4X NDR)"},
		{"mlx5_1", "00000000,0000000f", "4: ACTIVE", "InfiniBand", "200 Gb/sec (4X HDR)"},
		{"mlx5_10", "0000000f,00000000", "4: ACTIVE", "InfiniBand", "200 Gb/sec (4X HDR)"},
		{"mlx5_2", "0000000f,00000000", "4: ACTIVE", "InfiniBand", "200 Gb/sec (4X HDR)"},
		{"mlx5_3", "00000000,0000000f", "1: DOWN", "InfiniBand", "400 Gb/sec (4X NDR)"},
	} {
		for i, file := range []string{"device/local_cpus", "ports/1/state", "ports/1/link_layer", "ports/1/rate"} {
			root["sys/class/infiniband/"+a[0]+"/"+file] = &fstest.MapFile{Data: []byte(a[i+1] + "\n")}
		}
	}
	return root
}

func TestARankTakesTheNearestAdapter(t *testing.T) {
	for _, c := range []struct {
		settings, planned string
		cpu, localRank    int
		want              string
	}{
		{cpu: 1, localRank: 1, want: "mlx5_1"},
		{cpu: 32, localRank: 4, want: "mlx5_10"},
		{cpu: 33, localRank: 5, want: "mlx5_2"},
		{cpu: 1, planned: "mlx5_2", want: "mlx5_2"},
		{cpu: 1, planned: "mlx5_3", want: "mlx5_1"},
		{cpu: 32, settings: "btl_openib_if_include=mlx5_1:1", want: "mlx5_1"},
		{cpu: 32, settings: "btl_openib_if_exclude=mlx5_10", want: "mlx5_2"},
		{cpu: 32, settings: "UCX_NET_DEVICES=mlx5_0:1", want: "mlx5_0"},
		{cpu: 1, settings: "UCX_NET_DEVICES=eth0", want: "mlx5_1"},
	} {
		adapters := configOf(c.settings).allowedAdapters(Adapters(hostWithAdapters()))
		sortAdapters(adapters, c.planned, new(big.Int).SetBit(new(big.Int), c.cpu, 1), c.localRank)
		if got := adapters[0]; got.Name != c.want || got.serves("mlx5_100") || !got.serves(c.want+"-rdm") {
			t.Errorf("%+v: got %v", c, adapters)
		}
	}
}

func TestOnlyAJobOfSeveralHostsWithADeviceTriesLibfabric(t *testing.T) {
	c := configOf("")
	c.Root = hostWithAdapters()
	if w := c.fabricWish(); !w.tries(true, c) || w.tries(false, c) {
		t.Error("want a try for several hosts, and none for one")
	}
	delete(c.Root.(fstest.MapFS), "dev/infiniband/uverbs0") // as in a container
	if c.fabricWish().tries(true, c) {
		t.Error("want no try without a device")
	}
}
