// Package joblog keeps the record of which jobs and tasks have ended, and how: one
// line of JSON for each. docs/ensembles.md describes the format.
package joblog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// Version is that of the format. A new field does not change it.
const Version = 1

// Record is one line of a log.
type Record struct {
	Version int `json:"version"`
	Job     int `json:"job"`            // its place among an ensemble's, from 1
	Line    int `json:"line,omitempty"` // of the ensemble's file
	Work
	Hosts   []string  `json:"hosts"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Seconds float64   `json:"seconds"`
	Status  int       `json:"status"`
	Message string    `json:"message,omitempty"`
}

// Work is what a record is about. It does not depend on where a job stands in its file, so that may be edited.
type Work struct {
	Command []string `json:"command"`
	Repeat  int      `json:"repeat,omitempty"` // how many earlier jobs of the ensemble have the same command
	Task    *int     `json:"task,omitempty"`
	// The options that decide what it computes, or the ensemble's line that a task is of.
	With []string `json:"with,omitempty"`
}

// Key is equal for equal Work.
type Key [16]byte

// Key returns the work's key.
func (w Work) Key() Key {
	h := sha256.New()
	task := -1
	if w.Task != nil {
		task = *w.Task
	}
	fmt.Fprint(h, w.Repeat, task)
	for _, list := range [][]string{w.Command, w.With} {
		fmt.Fprint(h, "|")
		for _, word := range list {
			fmt.Fprintf(h, "%q", string([]rune(word))) // as JSON does, this replaces each byte that is not UTF-8
		}
	}
	return Key(h.Sum(nil))
}

// Log is an open log. It is safe for concurrent use, and a nil Log records nothing.
type Log struct {
	Unreadable []int // the numbers of the lines that were passed over when it was resumed

	succeeded map[Key]bool // nil unless it is resumed

	mu   sync.Mutex
	file *os.File
}

// Open opens a log for adding to, and makes it if it is not there. It never
// changes a file that is no log. With resume, the log knows what has succeeded.
func Open(path string, resume bool) (*Log, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	l := &Log{file: f}
	if resume {
		l.succeeded = map[Key]bool{}
	}
	info, err := f.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = l.read(path)
	} else if err == nil && resume {
		err = fmt.Errorf("%s is not a plain file, so --resume cannot read it", path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return l, nil
}

// maxRecord bounds a line. The kernel allows a command far less.
const maxRecord = 16 << 20

// entry is what is read of a record. The other fields may be as any tool has rewritten them.
type entry struct {
	Version float64
	Work
	Status *float64
}

// read takes in the records, and mends the file's end if a crash has cut that short.
func (l *Log) read(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxRecord)
	lines.Split(linesWithEnds)
	var offset int64
	for number, isLog := 1, false; lines.Scan(); number++ {
		// After a power cut, a file system may leave NULs for what it had not yet written.
		line := bytes.TrimRight(lines.Bytes(), "\x00")
		text := bytes.Trim(line, "\x00\ufeff \t\r\n")
		var e entry
		whole := json.Unmarshal(text, &e) == nil && e.Version > 0 && e.Command != nil
		const start = `{"version":`
		cut := !json.Valid(text) && bytes.HasPrefix(text, []byte(start[:min(len(text), len(start))]))
		switch {
		case e.Version > Version:
			return fmt.Errorf("%s:%d: the record has format %v, and this muster reads %d; use a newer one", path,
				number, e.Version, Version)
		case !whole && !cut && !isLog:
			return fmt.Errorf("%s is not a job log, and is left as it is; name a new file", path)
		case whole && l.succeeded != nil:
			l.succeeded[e.Key()] = e.Status != nil && *e.Status == 0 // the last try counts
		}
		isLog = isLog || whole
		if !bytes.ContainsAny(line, "\r\n") {
			return l.mend(offset, line, whole)
		} else if !whole && len(text) > 0 && l.succeeded != nil {
			l.Unreadable = append(l.Unreadable, number)
		}
		offset += int64(len(lines.Bytes()))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s has a line of over %d MiB, so it is not a job log; name a new file", path, maxRecord>>20)
	}
	return lines.Err()
}

// mend ends a last line that is a whole record, and drops one that is not.
func (l *Log) mend(offset int64, line []byte, whole bool) error {
	if !whole {
		return l.file.Truncate(offset)
	}
	err := l.file.Truncate(offset + int64(len(line)))
	if err == nil {
		_, err = l.file.WriteString("\n")
	}
	return err
}

// linesWithEnds is a bufio.SplitFunc for lines that end in LF, CRLF or CR.
func linesWithEnds(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case (end == 0 || end == len(data) && data[end-1] == '\r') && !atEOF, len(data) == 0:
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// Succeeded reports whether the last record of some work, when the log was resumed, had status 0.
func (l *Log) Succeeded(w Work) bool { return l != nil && len(l.succeeded) > 0 && l.succeeded[w.Key()] }

// Add writes a record, in one piece.
func (l *Log) Add(r Record) error {
	if l == nil {
		return nil
	}
	r.Version, r.Seconds = Version, r.End.Sub(r.Start).Round(time.Microsecond).Seconds()
	if r.Hosts == nil {
		r.Hosts = []string{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	out := json.NewEncoder(l.file)
	out.SetEscapeHTML(false)
	if err := out.Encode(r); err != nil {
		return fmt.Errorf("--joblog: %w", err)
	}
	return nil
}

// Close closes the file. A network file system may report a full disk only now.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	if err := l.file.Close(); err != nil {
		return fmt.Errorf("--joblog: %w", err)
	}
	return nil
}
