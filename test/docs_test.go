package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/agent"
)

// keepCurrent compares a file with what it should hold. UPDATE=1 rewrites it.
func keepCurrent(t *testing.T, path, want string) {
	t.Helper()
	got, _ := os.ReadFile(path)
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("%s is stale; run UPDATE=1 go test ./test -run Docs\n%s", path, diff)
	}
}

// TestDocsShowWhatCommandsPrint runs each command of each console block.
func TestDocsShowWhatCommandsPrint(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	blocks := regexp.MustCompile("(?s)```console\n(.*?)```")
	s := newSandbox(t)
	s.dir, s.env = "..", append(s.env, "MUSTER_BUSY=", "OMPI_MCA_rmaps_base_oversubscribe=", "OMPI_MCA_mca_base_param_files=/dev/null")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		keepCurrent(t, page, blocks.ReplaceAllStringFunc(string(text), func(block string) string {
			fresh := "```console\n"
			for line := range strings.Lines(block) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					fresh += line + s.run("exec 2>&1; "+command).stdout
				}
			}
			return fresh + "```"
		}))
	}
}

func TestDocsListEveryOption(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Options\n\n<!-- Generated from the option table in internal/plan/cmdline. -->\n\n" +
		"These are the options of `mpirun`, `mpiexec`, `muster run` and `muster plan`. Each takes one dash or two, and `--name=value`\n" +
		"works too. A setting can be given with `--mca`, as an `OMPI_MCA_` or `PRTE_MCA_` variable, or in a parameter file.\n")
	for _, group := range cmdline.Table() {
		fmt.Fprintf(&page, "\n## %s\n\n| Option | Meaning | Settings and variables |\n|---|---|---|\n", group.Title)
		for _, o := range group.Options {
			var names []string
			for _, name := range strings.Fields(o.Settings + " " + o.Variable) {
				names = append(names, "`"+name+"`")
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", o.Usage(), o.Description(), strings.Join(names, " "))
		}
	}
	keepCurrent(t, "../docs/options.md", page.String())
}

func TestDocsListTheHostVariables(t *testing.T) {
	const path = "../docs/hosts.md"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	list := "<!-- host variables -->\n`" + strings.Join(agent.HostVariables(), "` `") + "`\n<!-- end -->"
	keepCurrent(t, path, regexp.MustCompile(`(?s)<!-- host variables -->.*?<!-- end -->`).ReplaceAllLiteralString(string(text), list))
}
