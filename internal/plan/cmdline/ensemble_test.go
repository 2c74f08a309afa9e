package cmdline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAMemberInheritsWhatItDoesNotGive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jobs")
	if err := os.WriteFile(path, []byte("a 1\nb 2\n-H c -n 3 --timeout 5 -x B=2 c : -n 1 d\n"+
		"-H c -n 3 --timeout 5 -x B=2 e : -n 1 f\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	outer, err := Parse(strings.Fields("-H a,b -n 2 -x A=1 --timeout 60 --joblog log --ensemble "+path), Context{})
	if err != nil {
		t.Fatal(err)
	}
	e, err := ReadEnsemble(outer, Context{})
	if err != nil {
		t.Fatal(err)
	}
	var commands []*Command
	for _, m := range e.Members {
		c, err := e.Command(m)
		if err != nil {
			t.Fatal(err)
		}
		commands = append(commands, c)
	}
	for i, want := range []struct {
		last, hosts    string
		ranks, exports int
		limit          time.Duration
	}{{"a 1", "a,b", 2, 1, 0}, {"b 2", "a,b", 2, 1, 0}, {"d", "c", 3, 2, 5 * time.Second}, {"f", "c", 3, 2,
		5 * time.Second}} {
		c := commands[i]
		if strings.Join(c.Programs[len(c.Programs)-1].Args, " ") != want.last ||
			c.Hosts.Programs[0].Names != want.hosts ||
			c.Programs[0].Ranks != want.ranks || len(c.Exports) != want.exports || c.Launch.Timeout != want.limit ||
			c.Many != (Many{}) {
			t.Errorf("line %d: got %+v", i+1, c)
		}
	}
}

func TestAnEnsembleMayComeFromAConfigurationFileAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"jobs": "-n 1 a\n", "config": "--ensemble jobs\n"} {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	ctx := Context{Environ: []string{"HYDRA_CONFIG_FILE=config"}}
	outer, err := Parse(nil, ctx)
	if err != nil {
		t.Fatal(err)
	}
	if e, err := ReadEnsemble(outer, ctx); err != nil || len(e.Members) != 1 {
		t.Errorf("got %+v, %v", e, err)
	}
}
