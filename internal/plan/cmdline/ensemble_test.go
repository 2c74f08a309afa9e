package cmdline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

func TestAMembersWordsAreAShells(t *testing.T) {
	for line, want := range map[string][]string{
		`a  'b  c'	"d 'e'"`:       {"a", "b  c", "d 'e'"},
		`"a\n\"\$\\" '\n' \n\ x`:  {`a\n"$\`, `\n`, "n x"},
		`'' a""b 'it'\''s'`:       {"", "ab", "it's"},
		`$HOME *; $(x) >f|g&`:     {"$HOME", "*;", "$(x)", ">f|g&"},
		`a#b '#' # it's left out`: {"a#b", "#"},
		"a \\\n  b\\\n c":         {"a", "b", "c"},
		"\xff é":                  {"\xff", "é"},
	} {
		members, err := splitMembers(textfile.Lines(line))
		if err != nil || len(members) != 1 || !slices.Equal(members[0].Args, want) {
			t.Errorf("%s: got %#v, %v", line, members, err)
		}
	}
	if _, err := splitMembers(textfile.Lines("a\n\nb 'c")); err == nil || err.Error() != "3: a closing ' is missing" {
		t.Errorf("got %v", err)
	}
}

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

func FuzzMembers(f *testing.F) {
	f.Add(`-n 2 a 'b c' "d\"" \` + "\n e # f")
	f.Fuzz(func(t *testing.T, text string) {
		members, err := splitMembers(textfile.Lines(text))
		for _, m := range members {
			var quoted []string
			for _, arg := range m.Args {
				quoted = append(quoted, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
			}
			again, _ := splitMembers([]textfile.Line{{Text: strings.Join(quoted, " ")}})
			if err != nil || !slices.Equal(again[0].Args, m.Args) {
				t.Errorf("%q reads back as %q; %v", m.Args, again[0].Args, err)
			}
		}
	})
}
