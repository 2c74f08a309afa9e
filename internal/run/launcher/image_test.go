package launcher

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

func TestThePreloadedProgramIsTheOneThatWouldRun(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, file := range []string{"app", "sub/app", "decoy/app/folder", "root/bin/app", "own/app"} {
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(file, []byte(file), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	all := images{loaded: map[imageSource]*image{}}
	for args, want := range map[string]string{
		"./app": "app", "--wdir sub ./app": "sub/app", "--wdir root ./app": "app",
		"--path decoy:sub app": "sub/app", "-x PATH=sub app": "sub/app", "--prefix root app": "root/bin/app",
		"-x PATH=elsewhere app": "own/app",
	} {
		caller := cmdline.Context{Environ: []string{"PATH=own"}}
		c, err := cmdline.Parse(strings.Fields("--preload-binary "+args), caller)
		if err != nil {
			t.Fatal(err)
		}
		list, err := all.load(t.Context(), &plan.Job{Command: c, Context: caller}, nil)
		if err != nil {
			t.Errorf("%s: %v", args, err)
		} else if got := string(list[0].bytes); got != want || list[0].Name != "app" {
			t.Errorf("%s: sent %s as %s, want %s", args, got, list[0].Name, want)
		}
	}
}
