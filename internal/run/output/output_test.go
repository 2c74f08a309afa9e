package output

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

func frame(rank int, text string) link.Frame {
	return link.Frame{Job: 1, Rank: rank, Data: []byte(text)}
}

func TestLinesStayWhole(t *testing.T) {
	last := link.Frame{Job: 1, Rank: 0, Last: true}
	for name, c := range map[string]struct {
		tag    cmdline.Tag
		frames []link.Frame
		want   string
	}{
		"others wait for the line's end": {cmdline.NoTag,
			[]link.Frame{frame(0, "a"), frame(1, "x"), frame(1, "y\n"), frame(0, "b\n")}, "ab\nxy\n"},
		"one tag for two pieces": {cmdline.JobTag, []link.Frame{frame(0, "a"), frame(0, "b\nc\n")},
			"[1,0]<stdout>:ab\n[1,0]<stdout>:c\n"},
		"Hydra's tag":      {cmdline.HydraTag, []link.Frame{frame(3, "a\n")}, "[3] a\n"},
		"5.0's rank tag":   {cmdline.RankTag, []link.Frame{frame(3, "a\n")}, "[3]<stdout>: a\n"},
		"bytes stay exact": {cmdline.NoTag, []link.Frame{frame(0, "a"), frame(1, "b"), last}, "ab"},
		"a tag starts a line": {cmdline.JobTag, []link.Frame{frame(0, "a"), last, frame(1, "b\n")},
			"[1,0]<stdout>:a\n[1,1]<stdout>:b\n"},
	} {
		var out bytes.Buffer
		console := NewConsole(&out, &out)
		w := console.Writer(cmdline.Output{Tag: c.tag, Prefix: "[%r] "}, nil).From(0, "a")
		for _, f := range c.frames {
			w.Write(f)
		}
		if console.Flush(); out.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, out.String(), c.want)
		}
	}
}

func TestAPromptDoesNotSilenceOthers(t *testing.T) {
	for terminal, want := range map[bool]string{true: "name? \nworking\n", false: "name? working\n"} {
		synctest.Test(t, func(t *testing.T) {
			var out bytes.Buffer
			console := NewConsole(&out, &out)
			console.stdout.terminal = terminal
			w := console.Writer(cmdline.Output{}, nil).From(0, "a")
			w.Write(frame(0, "name? "))
			w.Write(frame(1, "working\n"))
			time.Sleep(patience)
			if synctest.Wait(); out.String() != want {
				t.Errorf("got %q, want %q", out.String(), want)
			}
		})
	}
}

func TestRunsDoNotTearEachOthersLines(t *testing.T) {
	var out bytes.Buffer
	console := NewConsole(&out, &out)
	first := console.Writer(cmdline.Output{}, nil).From(0, "a")
	second := console.Writer(cmdline.Output{Tag: cmdline.JobTag}, func(int) int { return 7 }).From(0, "a")
	first.Write(frame(0, "a"))
	second.Write(frame(0, "x\n"))
	first.Write(frame(0, "b\n"))
	if want := "ab\n[7,0]<stdout>:x\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestLinesStayWholeInASharedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	w := NewConsole(io.Discard, io.Discard).Writer(
		cmdline.Output{Tag: cmdline.HydraTag, Prefix: "%h.%r ", StdoutFile: cmdline.Pattern(path)}, nil)
	a, b := w.From(0, "a"), w.From(1, "b")
	a.Write(frame(0, "be"))
	b.Write(frame(1, "x\n"))
	a.Write(frame(0, "gun\nunfinished"))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); string(got) != "a.0 begun\na.0 unfinished\nb.1 x\n" {
		t.Errorf("got %q", got)
	}
}
