package cmdline

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Pattern is Hydra's template for a line's prefix or a file's name.
type Pattern string

const patternFields = "`%r` is the rank, `%g` the job from 0, `%h` the host, `%p` the host's number, " +
	"and `%t` the seconds since the start."

// Speaker is the rank that some output comes from.
type Speaker struct {
	Job, Rank int
	Host      int
	HostName  string
	Start     time.Time // of its launch
}

func pattern(field func(*parser) *Pattern) func(*parser, []string) error {
	return func(p *parser, args []string) (err error) {
		*field(p) = Pattern(args[0])
		_, err = field(p).expand(Speaker{})
		return err
	}
}

func filePattern(field func(*parser) *Pattern) func(*parser, []string) error {
	return func(p *parser, args []string) error {
		if args[0] == "" {
			return errEmptyPath
		}
		return pattern(field)(p, args)
	}
}

// For fills the pattern in.
func (p Pattern) For(s Speaker) string {
	text, _ := p.expand(s) // the parser has refused bad patterns
	return text
}

func (p Pattern) expand(s Speaker) (string, error) {
	var b strings.Builder
	for rest := string(p); ; rest = rest[1:] {
		plain, after, found := strings.Cut(rest, "%")
		if b.WriteString(plain); !found {
			return b.String(), nil
		} else if rest = after; rest == "" {
			return "", errors.New("it ends in %; write %% for that character")
		}
		switch rest[0] {
		case '%':
			b.WriteByte('%')
		case 'r':
			b.WriteString(strconv.Itoa(s.Rank))
		case 'g':
			b.WriteString(strconv.Itoa(s.Job - 1))
		case 'p':
			b.WriteString(strconv.Itoa(s.Host))
		case 'h':
			b.WriteString(s.HostName)
		case 't':
			b.WriteString(strconv.Itoa(int(time.Since(s.Start).Seconds())))
		default:
			return "", fmt.Errorf("%%%.1s is unknown; use %%r, %%g, %%h, %%p, %%t or %%%%", rest)
		}
	}
}
