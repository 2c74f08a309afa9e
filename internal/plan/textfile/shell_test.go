package textfile

import (
	"reflect"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/words"
)

func TestWordsAreAShells(t *testing.T) {
	for line, want := range map[string][]string{
		`a  'b  c'	"d 'e'"`:       {"a", "b  c", "d 'e'"},
		`"a\n\"\$\\" '\n' \n\ x`:  {`a\n"$\`, `\n`, "n x"},
		`'' a""b 'it'\''s'`:       {"", "ab", "it's"},
		`$HOME *; $(x) >f|g&`:     {"$HOME", "*;", "$(x)", ">f|g&"},
		`a#b '#' # it's left out`: {"a#b", "#"},
		`a b\`:                    {"a", `b\`},
		"\xff é":                  {"\xff", "é"},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

func TestOnlyABareBackslashContinuesALine(t *testing.T) {
	for text, want := range map[string][]Command{
		"a \\\n  b\\\r\n c":   {{1, []string{"a", "b", "c"}}},
		"\na \\\n# b \\\nc":   {{2, []string{"a", "c"}}},
		"a 'b\\\n  c'":        {{1, []string{"a", "b c"}}},
		"a \\":                {{1, []string{"a"}}},
		"\\\n\n":              nil,
		"a \\\n\nb":           {{1, []string{"a"}}, {3, []string{"b"}}},
		"a\\\\\nb":            {{1, []string{`a\`}}, {2, []string{"b"}}},
		"a # was C:\\\nb\n\n": {{1, []string{"a"}}, {2, []string{"b"}}},
	} {
		if got, err := Commands(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
	if _, err := Commands("a\n\nb 'c"); err == nil || err.Error() != "3: a closing ' is missing" {
		t.Errorf("got %v", err)
	}
}

func FuzzCommands(f *testing.F) {
	f.Add(`-n 2 a 'b c' "d\"" \` + "\n e # f")
	f.Fuzz(func(t *testing.T, text string) {
		commands, _ := Commands(text)
		for _, c := range commands {
			if again, err := Split(words.Shell(c.Args...)); err != nil || !slices.Equal(again, c.Args) {
				t.Errorf("%q reads back as %q; %v", c.Args, again, err)
			}
		}
	})
}
