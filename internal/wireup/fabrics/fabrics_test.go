package fabrics

import (
	"testing"
	"testing/fstest"
)

func TestWhenAFabricIsTried(t *testing.T) {
	for _, c := range []struct {
		choice        string
		named, spread bool
		files         []string
		want          bool
	}{
		{"", false, true, []string{"dev/infiniband/uverbs0"}, true},
		{" Auto", false, true, []string{"sys/class/cxi/cxi0", "dev/cxi0"}, true},
		{"", false, true, []string{"sys/class/infiniband/mlx5_0", "sys/class/cxi/cxi0"}, false}, // as in a container
		{"", false, false, []string{"dev/infiniband/uverbs0"}, false},
		{"", true, true, nil, true},
		{"", true, false, nil, false},
		{"OFF", true, true, []string{"dev/infiniband/uverbs0"}, false},
		{"verbs", false, false, nil, true},
	} {
		root := fstest.MapFS{}
		for _, name := range c.files {
			root[name] = new(fstest.MapFile)
		}
		if got := NeedOf(c.choice, c.named).Holds(c.spread, func() bool { return HasAdapter(root) }); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
