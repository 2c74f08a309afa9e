package textfile

import (
	"fmt"
	"strings"
)

// Split divides a line into words as a POSIX shell does, but expands nothing.
func Split(line string) ([]string, error) {
	var s splitter
	if s.scan(line) {
		s.add('\\')
	}
	return s.take()
}

// Command is the words of a line, and of those that continue it.
type Command struct {
	Line int // the first, from 1
	Args []string
}

// Commands splits each line of a file's text. One that ends in a backslash goes on after a space, past any lines of
// comment but not past a blank one. An error starts with the number of its line.
func Commands(text string) (commands []Command, err error) {
	var s splitter
	first := 0
	for line := range uncommented(text + "\n\n") { // a blank line ends the last command
		if first == 0 {
			first = line.Number
		}
		if s.scan(line.Text) {
			s.scan(" ")
			continue
		}
		args, err := s.take()
		if err != nil {
			return nil, fmt.Errorf("%d: %w", first, err)
		} else if args != nil {
			commands = append(commands, Command{first, args})
		}
		first = 0
	}
	return commands, nil
}

// splitter gathers the words of one command.
type splitter struct {
	args    []string
	word    []byte
	started bool // there is a word, if only an empty one
	quote   byte // the one that is open
}

// scan reports whether the text ends in a backslash that is neither escaped nor part of a comment. It leaves that out.
func (s *splitter) scan(text string) (continued bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 == len(text):
			return true
		case c == '\\' && (s.quote == 0 || s.quote == '"' && strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
			s.add(text[i])
		case s.quote != 0 && c == s.quote:
			s.quote = 0
		case s.quote != 0:
			s.add(c)
		case c == '\'' || c == '"':
			s.quote, s.started = c, true
		case c == '#' && !s.started:
			return false
		case c == ' ' || c == '\t':
			s.endWord()
		default:
			s.add(c)
		}
	}
	return false
}

func (s *splitter) add(c byte) { s.word, s.started = append(s.word, c), true }

func (s *splitter) endWord() {
	if s.started {
		s.args, s.word, s.started = append(s.args, string(s.word)), s.word[:0], false
	}
}

// take ends the command.
func (s *splitter) take() (args []string, err error) {
	if s.quote != 0 {
		return nil, fmt.Errorf("a closing %c is missing", s.quote)
	}
	s.endWord()
	args, s.args = s.args, nil
	return args, nil
}
