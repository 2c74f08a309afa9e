package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

func docPages() []string {
	pages, _ := filepath.Glob("../docs/*.md")
	return append(pages, "../README.md", "../CONTRIBUTING.md")
}

// TestDocsShowWhatCommandsPrint runs each command of each console block.
func TestDocsShowWhatCommandsPrint(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```console\n(.*?)```")
	s := newSandbox(t)
	s.dir, s.env = "..", append(s.env, "MUSTER_BUSY=", "OMPI_MCA_rmaps_base_oversubscribe=", "OMPI_MCA_mca_base_param_files=/dev/null")
	for _, page := range docPages() {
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

// commandsInDocs lists the calls of muster in shell blocks and running text, but for
// batch scripts, a view that never ends, and those with a placeholder in capitals.
func commandsInDocs(t *testing.T) (commands []string) {
	blocks := regexp.MustCompile("(?s)```sh\n([^#].*?)```")
	inBlock, inText := regexp.MustCompile(`(?m)^(?:muster|mpirun) [^#\n]+`), regexp.MustCompile("`((?:muster|mpirun) [^` ]+ [^`]+)`")
	for _, page := range docPages() {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range blocks.FindAllSubmatch(text, -1) {
			commands = append(commands, inBlock.FindAllString(string(block[1]), -1)...)
		}
		for _, span := range inText.FindAllSubmatch(text, -1) {
			commands = append(commands, string(span[1]))
		}
	}
	return slices.DeleteFunc(commands, regexp.MustCompile(` [A-Z]{2,}\b|--watch|\\\|`).MatchString)
}

func TestDocsCommandsRun(t *testing.T) {
	commands := commandsInDocs(t)
	if len(commands) < 10 {
		t.Fatalf("found only %q", commands)
	}
	for _, command := range commands {
		t.Run(strings.TrimSpace(command), func(t *testing.T) {
			s := newSandbox(t)
			if regexp.MustCompile(`--libmpi|muster (cc|c\+\+|fort) |\.(c|cpp|f90)\b`).MatchString(command) {
				s = librarySandbox(t)
				s.run(`cp -r "$ROOT/examples" "$ROOT/examples/c/heat.c" .`).succeeds()
			}
			var hosts []string
			if strings.Contains(command, " -H ") && !strings.Contains(command, "--topology") {
				hosts = bed(t, "with-hosts", "3")
			}
			s.run(`mkdir cmd; for p in app cmd/app; do ln -s $(command -v hello) $p; done; ln -s /bin/true one-case`).succeeds()
			if strings.Contains(command, "./examples/") {
				s.dir, s.env = "..", append(s.env, "CGO_ENABLED=0")
			}
			if strings.Contains(command, " gdb ") {
				needCommand(t, "gdb", "gdb")
				command = "echo run | " + command
			}
			s.run(strings.ReplaceAll(command, "~/", "./"), hosts...).exits(0)
		})
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	links, headings := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	for _, page := range docPages() {
		text, _ := os.ReadFile(page)
		prose := regexp.MustCompile("(?s)```.*?```|`.*?`").ReplaceAllString(string(text), "")
		for _, link := range links.FindAllStringSubmatch(prose, -1) {
			path := page
			if link[1] != "" {
				path = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(path)
			target, _ := os.ReadFile(path)
			isTarget := func(heading []string) bool {
				return strings.ReplaceAll(strings.ToLower(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading[1], "")), " ", "-") == link[2]
			}
			if err != nil || link[2] != "" && !slices.ContainsFunc(headings.FindAllStringSubmatch(string(target), -1), isTarget) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

func TestDocsListEveryOption(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Options\n\n<!-- Generated from the option table in internal/plan/cmdline. -->\n\n" +
		"These are the options of `mpirun`, `mpiexec`, `muster run`, `muster plan` and `muster tune`. Each takes one dash or two, and `--name=value`\n" +
		"works too. A setting can be given with `--mca`, as an `OMPI_MCA_` or `PRTE_MCA_` variable, or in a parameter file.\n" +
		"`MUSTER_LEDGER` has no flag; see [sharing a node](placement.md#sharing-a-node).\n")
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
