package output

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

func piece(rank int, text string) link.Frame {
	return link.Frame{Job: 1, Rank: rank, Data: []byte(text)}
}

func TestLinesStayWhole(t *testing.T) {
	last := link.Frame{Job: 1, Rank: 0, Last: true}
	for name, c := range map[string]struct {
		tag    cmdline.Tag
		frames []link.Frame
		want   string
	}{
		"others wait for the line's end": {cmdline.NoTag, []link.Frame{piece(0, "a"), piece(1, "x"), piece(1, "y\n"), piece(0, "b\n")}, "ab\nxy\n"},
		"one tag for two pieces":         {cmdline.JobTag, []link.Frame{piece(0, "a"), piece(0, "b\nc\n")}, "[1,0]<stdout>:ab\n[1,0]<stdout>:c\n"},
		"Hydra's tag":                    {cmdline.HydraTag, []link.Frame{piece(3, "a\n")}, "[3] a\n"},
		"5.0's rank tag":                 {cmdline.RankTag, []link.Frame{piece(3, "a\n")}, "[3]<stdout>: a\n"},
		"bytes stay exact":               {cmdline.NoTag, []link.Frame{piece(0, "a"), piece(1, "b"), last}, "ab"},
		"a tag starts a line":            {cmdline.JobTag, []link.Frame{piece(0, "a"), last, piece(1, "b\n")}, "[1,0]<stdout>:a\n[1,1]<stdout>:b\n"},
	} {
		var out bytes.Buffer
		w := New(&out, &out, cmdline.Output{Tag: c.tag})
		for _, f := range c.frames {
			w.Write(f)
		}
		if w.Flush(); out.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, out.String(), c.want)
		}
	}
}

func TestAPromptDoesNotSilenceOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		w := New(&out, &out, cmdline.Output{})
		w.Write(piece(0, "name? "))
		w.Write(piece(1, "working\n"))
		time.Sleep(patience)
		if synctest.Wait(); out.String() != "name? \nworking\n" {
			t.Errorf("got %q", out.String())
		}
	})
}
