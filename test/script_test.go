package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the command scripts in testdata/script. UPDATE=1 rewrites the output that they expect.
func TestScripts(t *testing.T) {
	machines, err := filepath.Abs("testdata/machines")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", binDir+":"+os.Getenv("PATH"))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("OPAL_PREFIX", env.WorkDir)
			env.Setenv("MACHINES", machines)
			env.Setenv("SMALL", "pack:2 [numa] core:4 pu:2(indexes=2*8:1*2)")
			env.Setenv("MUSTER_BUSY", "ignore")
			env.Setenv("MPIEXEC_TIMEOUT", "120")
			return nil
		},
	})
}
