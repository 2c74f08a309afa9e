package joblog

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func work(words ...string) Work { return Work{Command: words} }

func write(t *testing.T, path string, records ...Record) {
	t.Helper()
	l, err := Open(path, false)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range records {
		if err := l.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
}

func resume(t *testing.T, path string) *Log {
	t.Helper()
	l, err := Open(path, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func TestTheLastTryOfTheSameWorkCounts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	second, task := Work{Command: []string{"a"}, Repeat: 1}, Work{Command: []string{"t"}, Task: new(0)}
	write(t, path, Record{Work: work("a")}, Record{Work: second, Status: 1}, Record{Work: work("b"), Status: 1},
		Record{Work: work("c")})
	write(t, path, Record{Work: work("b")}, Record{Work: work("c"), Status: 9}, Record{Work: work("x y", "\xff\xfe")},
		Record{Work: task})
	l := resume(t, path)
	for _, w := range []Work{work("a"), work("b"), work("x y", "\xff\xfe"), task} {
		if !l.Succeeded(w) {
			t.Errorf("%+v has not succeeded", w)
		}
	}
	for _, w := range []Work{second, work("c"), work("x", "y", "\xff\xfe"), work("t"),
		{Command: []string{"t"}, Task: new(1)}} {
		if l.Succeeded(w) {
			t.Errorf("%+v has succeeded", w)
		}
	}
}

func TestALogReadsWhereverItWasCut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	write(t, path, Record{Work: work("a")}, Record{Work: work("é")})
	whole, _ := os.ReadFile(path)
	first := bytes.IndexByte(whole, '\n')
	for size := range len(whole) + 1 {
		for _, padding := range []string{"", "\x00\x00\x00"} {
			if err := os.WriteFile(path, append(whole[:size:size], padding...), 0o666); err != nil {
				t.Fatal(err)
			}
			write(t, path, Record{Work: work("new")})
			l := resume(t, path)
			if l.Succeeded(work("a")) != (size >= first) || l.Succeeded(work("é")) != (size >= len(whole)-1) ||
				!l.Succeeded(work("new")) {
				t.Fatalf("cut at %d, it knows %v", size, l.succeeded)
			}
			l.Close()
			mended, _ := os.ReadFile(path)
			for line := range bytes.Lines(mended) {
				if !json.Valid(line) {
					t.Fatalf("cut at %d, it has the line %q", size, line)
				}
			}
		}
	}
}

func TestALogThatAnEditorHasSavedReads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	text := "\ufeff{\"version\":1,\"command\":[\"a\"],\"status\":0}\r\n\r\n{ \"status\": 0, \"command\": [\"b\"], " +
		"\"version\": 1, \"end\": \"noon\" }\r" +
		"{\"version\":1,\"command\":[\"c\"]}\nnonsense\n"
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	if l := resume(t, path); !l.Succeeded(work("a")) || !l.Succeeded(work("b")) || l.Succeeded(work("c")) ||
		!slices.Equal(l.Unreadable, []int{5}) {
		t.Errorf("it knows %v, and not the lines %v", l.succeeded, l.Unreadable)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for text, want := range map[string]string{
		"#!/bin/sh\n": "not a job log", "\x7fELF\x00": "not a job log", "-n 2 ./a.out": "not a job log",
		"{\n \"a\": 1\n}":                "not a job log",
		`{"version":1,"name":"package"}`: "not a job log", `{"version":2,"command":"new"}` + "\n": "format 2",
	} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := Open(path, false)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%q gives %v, and is now %q", text, err, after)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte(`{"version":1,"command":["a"],"status":0}` + "\n" + `{"version":1,"comm`))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, text, 0o666); err != nil {
			t.Fatal(err)
		}
		l, err := Open(path, true)
		if after, _ := os.ReadFile(path); err != nil && !bytes.Equal(after, text) {
			t.Fatalf("a refused file is now %q", after)
		} else if err != nil {
			return
		}
		l.Close()
		if write(t, path, Record{Work: work("new")}); !resume(t, path).Succeeded(work("new")) {
			t.Error("a record that was added is not read")
		}
	})
}
