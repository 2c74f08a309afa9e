// Package textfile reads the small text files that users write, however their
// editor saved them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds a file. A rankfile for a million ranks takes about 40 MiB.
const MaxSize = 256 << 20

// Read returns a file's text. A byte order mark selects UTF-8 or UTF-16.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", cannotRead(path, err)
	}
	defer f.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB; is it the right file?", path, MaxSize>>20)
	if info, err := f.Stat(); err == nil && info.Size() > MaxSize {
		return "", tooLarge
	}
	var text plainText
	decoded := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	switch _, err := io.CopyBuffer(&text, io.LimitReader(decoded, MaxSize+1), make([]byte, 4<<10)); {
	case errors.Is(err, errBinary):
		return "", fmt.Errorf("%s is not plain text; save it as UTF-8", path)
	case err != nil:
		return "", cannotRead(path, err)
	case text.Len() > MaxSize: // a pipe has no size
		return "", tooLarge
	}
	return text.String(), nil
}

var errBinary = errors.New("a NUL byte")

// plainText stops the reading of a binary file at its first piece.
type plainText struct{ strings.Builder }

func (t *plainText) Write(p []byte) (int, error) {
	if bytes.IndexByte(p, 0) >= 0 {
		return 0, errBinary
	}
	return t.Builder.Write(p)
}

func cannotRead(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// Line is a line of a file, without the space around it.
type Line struct {
	Number int // from 1
	Text   string
}

// Lines splits text at any kind of line end, trims each line, and drops those
// that are blank or start with "#".
func Lines(text string) (lines []Line) {
	for line := range uncommented(text) {
		if line.Text != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// uncommented yields the Lines, and the blank ones too.
func uncommented(text string) iter.Seq[Line] {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	return func(yield func(Line) bool) {
		number := 0
		for line := range strings.Lines(strings.ReplaceAll(text, "\ufeff", "")) {
			number++
			if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") && !yield(Line{number, line}) {
				return
			}
		}
	}
}

// Fields returns the line's words up to any "#", with "key = value" closed up to "key=value".
func (l Line) Fields() []string {
	text, _, _ := strings.Cut(l.Text, "#")
	var fields []string
	for _, word := range strings.Fields(text) {
		if last := len(fields) - 1; last >= 0 && (word[0] == '=' || strings.HasSuffix(fields[last], "=")) {
			fields[last] += word
		} else {
			fields = append(fields, word)
		}
	}
	return fields
}
