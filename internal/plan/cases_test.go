package plan_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// answer is a release's: hosts and CPUs by rank, or a refusal.
type answer struct {
	Ranks [][2]string
	Error string
}

// recorded is a line of the case files; their README describes it.
type recorded struct {
	ID, Topology, Why string
	Args              []string
	Files, Env        map[string]string
	Default           *answer
	V14               *answer `json:"v1.4"`
	V16               *answer `json:"v1.6"`
	V18               *answer `json:"v1.8"`
	V4, V5            *answer
}

// expected returns the answers by the value of --compat. An empty answer is any placement.
func (c recorded) expected() map[string]*answer {
	modes := map[string]*answer{"default": c.Default, "1.4": c.V14, "1.6": c.V16, "1.8": c.V18, "4": c.V4, "5": c.V5}
	args := strings.ToLower(strings.Join(c.Args, " "))
	switch {
	case c.Why != "" || regexp.MustCompile(`cpu-set|cpus-per-|paffinity_alone`).MatchString(args):
	case c.V4 != nil && c.V4.Ranks != nil:
		modes["default"] = c.V4
	case c.V5 != nil && c.V5.Ranks != nil:
		modes["default"] = &answer{}
	case c.V4 != nil && c.V5 != nil && !strings.Contains(args, "pe="):
		modes["default"] = c.V4
	}
	return modes
}

// read resolves a command line on a machine called n0.
func read(env []string, args ...string) (*plan.Job, error) {
	ctx := cmdline.Context{Environ: env, Planning: true}
	return plan.Read([]string{"mpirun"}, args, ctx, alloc.System{Getenv: ctx.Getenv, Hostname: "n0"}.Resolve)
}

func placeOn(m plan.Machine, env []string, args ...string) (*place.Plan, error) {
	job, err := read(env, args...)
	if err != nil {
		return nil, err
	}
	return job.Place(slices.Repeat([]plan.Machine{m}, len(job.Allocation.Hosts)))
}

func ranksOf(p *place.Plan) (ranks [][2]string) {
	for _, r := range p.Ranks {
		ranks = append(ranks, [2]string{p.Hosts[r.Host].Name, r.CPUs.String()})
	}
	return ranks
}

func TestRecordedPlacements(t *testing.T) {
	data, err := filepath.Abs("../../test/testdata")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	machines := map[string]*topo.Topology{}
	checked := 0
	for _, file := range []string{"cases.jsonl", "stories.jsonl"} {
		text, err := os.ReadFile(filepath.Join(data, "placement", file))
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			var c recorded
			if err := json.Unmarshal([]byte(line), &c); err != nil {
				t.Fatal(err)
			}
			if machines[c.Topology] == nil {
				if machines[c.Topology], err = topo.Load(filepath.Join(data, "machines", c.Topology)); err != nil {
					t.Fatal(err)
				}
			}
			checked += c.check(t, machines[c.Topology])
		}
	}
	if checked < 1000 {
		t.Errorf("only %d answers were checked", checked)
	}
}

func (c recorded) check(t *testing.T, machine *topo.Topology) (checked int) {
	for name, text := range c.Files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var env []string
	for name, value := range c.Env {
		env = append(env, name+"="+value)
	}
	for mode, want := range c.expected() {
		if want == nil {
			continue
		}
		checked++
		name := fmt.Sprintf("%s --compat %s %s", c.ID, mode, strings.Join(c.Args, " "))
		p, err := placeOn(plan.Machine{Topology: machine}, env, slices.Concat([]string{"--compat", mode}, c.Args)...)
		switch {
		case want.Error != "" && err == nil:
			t.Errorf("%s: placed, want a refusal: %s", name, want.Error)
		case want.Error == "" && err != nil:
			t.Errorf("%s: %v", name, err)
		case want.Ranks != nil && !slices.Equal(ranksOf(p), want.Ranks):
			t.Errorf("%s:\n got %v\nwant %v", name, ranksOf(p), want.Ranks)
		}
	}
	return checked
}
