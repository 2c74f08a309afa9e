package pmi

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
)

func variables(pairs ...string) func(string) string {
	return func(name string) string {
		if i := slices.Index(pairs, name); i >= 0 {
			return pairs[i+1]
		}
		return ""
	}
}

func TestClientSpawnsAndPublishes(t *testing.T) {
	c := wireuptest.New("", 0)
	parent, err := join(connect(t, c, 0), 0, 1,
		variables("MUSTER_RANK", "0", "OMPI_COMM_WORLD_RANK", "0", "OMPI_UNIVERSE_SIZE", "7"))
	if err != nil {
		t.Fatal(err)
	}
	if port, err := parent.ParentPort(); port != "" || err != nil || parent.Universe() != 7 || parent.Program() != 0 {
		t.Errorf("got port %q, %v, universe %d and program %d", port, err, parent.Universe(), parent.Program())
	}
	spawn := func(args ...string) error {
		info := map[string]string{"wdir": "/a b", "host": "n0", "env": "A=b\nC=d"}
		return parent.Spawn([]wireup.Command{{Args: args, Ranks: 2, Info: info}}, "port")
	}
	if err := spawn("missing"); !errors.Is(err, wireup.ErrRefused) {
		t.Errorf("a missing program gave %v", err)
	}
	if err := spawn("a", "two\nlines"); err == nil || !strings.Contains(err.Error(), "line end") {
		t.Errorf("a line end gave %v", err)
	}
	must(t, spawn("a", " b=c", ""))
	want := `rank 0 spawns 2 of ["a" " b=c" ""] with [A=b C=d] in "/a b" on "n0"`
	if !slices.Contains(c.Events(), want) {
		t.Errorf("no %q in %q", want, c.Events())
	}
	child, err := join(connect(t, c.Job("test@2"), 0), 0, 1, variables("PMI_SPAWNED", "1"))
	if err != nil {
		t.Fatal(err)
	}
	if port, err := child.ParentPort(); port != "port" {
		t.Errorf("the parent's port is %q, %v", port, err)
	}

	for _, args := range [][]string{{"/no/such"}, {"a", ""}} { // the child has no sign of muster
		if err := child.Spawn([]wireup.Command{{Args: args, Ranks: 1}}, "port"); err == nil {
			t.Errorf("%q was left to a launcher that may be Hydra", args)
		}
	}

	must(t, parent.Publish("a service\n", "a port=1"))
	if port, err := child.Lookup("a service\n"); port != "a port=1" || parent.Publish("a service\n", "x") == nil {
		t.Errorf("got %q, %v; or it could be published twice", port, err)
	}
	must(t, parent.Unpublish("a service\n"))
	if _, err := child.Lookup("a service\n"); !errors.Is(err, wireup.ErrNotFound) {
		t.Errorf("after it was withdrawn: %v", err)
	}
}

// FuzzClient has the launcher say anything at all.
func FuzzClient(f *testing.F) {
	const greeting = "cmd=response_to_init rc=0\ncmd=maxes vallen_max=3\ncmd=my_kvsname kvsname=j\n"
	f.Add(greeting + "cmd=get_result value=(vector,(0,2,1))\ncmd=universe_size size=4\ncmd=appnum appnum=1\n" +
		"cmd=get_result value=YW\ncmd=get_result value=Jj.\ncmd=get_result value=p\ncmd=lookup_result port=%41\n" +
		"cmd=spawn_result rc=0\ncmd=put_result\ncmd=put_result\ncmd=barrier_out\ncmd=finalize_ack\n")
	f.Add(greeting + "cmd=get_result rc=-1\ncmd=universe_size size=-9\ncmd=appnum appnum=99999999999\n")
	f.Fuzz(func(t *testing.T, said string) {
		c, err := join(struct {
			io.ReadCloser
			io.Writer
		}{io.NopCloser(strings.NewReader(said)), io.Discard}, 0, 2, variables("PMI_SPAWNED", "1"))
		if err != nil {
			return
		}
		if hosts, universe, program := c.Hosts(), c.Universe(), c.Program(); hosts != nil && len(hosts) != 2 ||
			universe < 0 || program < -1 {
			t.Errorf("hosts %v, universe %d, program %d", hosts, universe, program)
		}
		_, _ = c.Get(1, "k")
		if port, err := c.ParentPort(); port == "" && err == nil {
			t.Error("a spawned job has no parent, and no error")
		}
		_, _ = c.Lookup("s")
		_ = errors.Join(c.Spawn([]wireup.Command{{Args: []string{"a"}}}, "p"), c.Put("k", []byte{1}))
		_ = errors.Join(c.Fence(), c.Close())
	})
}
