package cmdline

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWhatWins(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"user": "hwloc_base_binding_policy = numa\n", "site": "hwloc_base_bind_to_core = 1\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ env, args, want string }{
		{"", "", "bind=numa"},
		{"OMPI_MCA_hwloc_base_binding_policy=none", "", "bind=none"},
		{"OMPI_MCA_rmaps_base_bynode=1", "--mca rmaps_base_mapping_policy slot", "map=slot"},
		{"OMPI_MCA_rmaps_base_mapping_policy=core", "--npersocket 2", "map=ppr:2:package"},
		{"OMPI_MCA_rmaps_base_n_persocket=2", "--map-by core", "map=core"},
		{"OMPI_MCA_rmaps_base_n_persocket=2", "-N 3", "map=ppr:3:node"},
		{"OMPI_MCA_rmaps_base_no_oversubscribe=1", "--mca rmaps_base_oversubscribe 1", "oversubscribe=true"},
		{"MUSTER_STARTER=srun", "--mca plm rsh", "starter=ssh"},
		{"MUSTER_STARTER=srun OMPI_MCA_plm=rsh", "", "starter=srun"},

		{"", "--map-by sock:OVERSUB", "map=package"},
		{"", "--map-by sock:OVERSUB", "oversubscribe=true"},
		{"", "--map-by ppr:2:pack", "map=ppr:2:package"},
		{"", "--bind-to hwth:overload", "bind=hwthread:overload-allowed"},
	} {
		got, err := Parse(strings.Fields(c.args), Context{Environ: strings.Fields(c.env), ParameterFiles: []string{"user", "site"}, Planning: true})
		if err != nil {
			t.Errorf("%s %s: %v", c.env, c.args, err)
			continue
		}
		r := got.Placement
		state := fmt.Sprintf("map=%v bind=%v oversubscribe=%v starter=%s", r.Mapping, r.Binding, r.Oversubscribe, got.Launch.Starter)
		if !slices.Contains(strings.Fields(state), c.want) {
			t.Errorf("%s %s: got %s, want %s", c.env, c.args, state, c.want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for args, want := range map[string]string{
		"--map-by core --npersocket 2":      "both set the mapping",
		"--npersocket 1 -N 4":               "both set the number of ranks",
		"--map-by core:oversubscribe=false": `"oversubscribe=false" takes no value`,
		"--output tag=false":                `"tag=false" takes no value`,
		"--output t":                        "could be any of tag, tag-detailed, tag-fullname, timestamp",
		"--rtos exec-agent":                 "exec-agent needs a value",
		"-H -n 2":                           "-H needs a value, but -n follows",
		"-x --oversubscribe":                "-x needs a value",
		"--timeout 1:x":                     "needs a number of seconds",
	} {
		if _, err := Parse(strings.Fields(args+" ./a"), Context{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", args, err, want)
		}
	}
}

func TestValues(t *testing.T) {
	c, err := Parse(strings.Fields("--ssh-args -x --display bin,allo --timeout 1:01:01:01 ./a"), Context{})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(c.Launch.SSHArgs, []string{"-x"}) || !c.Show.Bindings || !c.Show.Allocation || c.Launch.Timeout != 25*time.Hour+61*time.Second {
		t.Errorf("got %+v and %+v", c.Launch, c.Show)
	}
}
