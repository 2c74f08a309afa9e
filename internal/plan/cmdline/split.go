package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// word is an option with its arguments, or (with no option) a program with its own.
type word struct {
	option   *Option
	spelling string
	args     []string
	program  int
}

func (w word) String() string { return words.Shell(append([]string{w.spelling}, w.args...)...) }

// dashes are what people get when they paste "--" from a web page or a mail.
const dashes = "-‐‑‒–—―−"

// split divides arguments into options and programs.
func (p *parser) split(args []string) (split []word, err error) {
	for program := 0; len(args) > 0; {
		name := strings.TrimLeft(args[0], dashes)
		if args[0] == "--" || name == args[0] {
			if args[0] == "--" {
				args = args[1:]
			}
			end := slices.Index(args, ":")
			if end == 0 || end == len(args)-1 {
				return nil, errors.New("a program is missing beside \":\", which separates programs")
			} else if end < 0 {
				return append(split, word{args: args, program: program}), nil
			}
			split = append(split, word{args: args[:end], program: program})
			args, program = args[end+1:], program+1
			continue
		}
		w := word{spelling: args[0], program: program}
		args = args[1:]
		if before, value, joined := strings.Cut(name, "="); joined && p.byName[before] != nil {
			name, w.spelling, w.args = before, strings.TrimSuffix(w.spelling, "="+value), []string{value}
		}
		if w.option = p.byName[name]; w.option == nil {
			return nil, p.unknownOption(w.spelling, name)
		}
		missing := w.option.arity() - len(w.args)
		if missing < 0 {
			return nil, fmt.Errorf("%s takes no value", w.spelling)
		} else if missing > len(args) {
			return nil, fmt.Errorf("%s needs a value: %[1]s %s", w.spelling, w.option.Value)
		}
		// Only a command's arguments can be meant to look like an option of ours.
		if w.option.arity() == 1 && missing == 1 && w.option.Value != "ARGS" && p.isOption(args[0]) {
			return nil, fmt.Errorf("%s needs a value, but %s follows; is a shell variable unset?", w.spelling, args[0])
		}
		w.args, args = append(w.args, args[:missing]...), args[missing:]
		split = append(split, w)
	}
	return split, nil
}

func (p *parser) isOption(arg string) bool {
	return strings.HasPrefix(arg, "-") && p.byName[strings.TrimLeft(arg, "-")] != nil
}

func (p *parser) unknownOption(spelling, name string) error {
	name, _, _ = strings.Cut(name, "=")
	var names, shown []string
	for _, o := range p.options {
		for _, n := range o.Names() {
			names, shown = append(names, strings.TrimLeft(n, "-")), append(shown, n)
		}
	}
	near := words.Nearest(name, names)
	if longer, err := abbreviationOf(name, strings.Join(names, " ")); err == nil && len(name) > 2 {
		near = longer
	}
	if near != "" {
		return fmt.Errorf("unknown option %s; did you mean %s?", spelling, shown[slices.Index(names, near)])
	}
	if bare := strings.TrimRight(name, "0123456789"); p.byName[bare] != nil && p.byName[bare].arity() == 1 {
		return fmt.Errorf("unknown option %s; did you mean -%s %s?", spelling, bare, name[len(bare):])
	}
	return fmt.Errorf("unknown option %s; --help lists the options", spelling)
}

// expandAppFile replaces --app by the programs in its file, one a line.
func (p *parser) expandAppFile(given []word) ([]word, error) {
	i := slices.IndexFunc(given, func(w word) bool { return w.option == p.byName["app"] })
	if i < 0 {
		return given, nil
	}
	path := given[i].args[0]
	if last := given[len(given)-1]; last.option == nil {
		return nil, fmt.Errorf("%s names the programs, so %q cannot follow; put it in the file", given[i], strings.Join(last.args, " "))
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--app: %w", err)
	}
	all, programs := slices.Clone(given), 0
	for _, line := range textfile.Lines(text) {
		args, err := splitQuoted(line.Text)
		var more []word
		if err == nil {
			more, err = p.split(args)
		}
		if err == nil && slices.ContainsFunc(more, func(w word) bool { return w.option == p.byName["app"] }) {
			err = errors.New("one --app file cannot name another")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, line.Number, err)
		}
		for _, w := range more {
			w.program = programs
			if all = append(all, w); w.option == nil {
				programs++
			}
		}
	}
	if programs == 0 {
		return nil, fmt.Errorf("%s names no program; write lines such as \"-n 2 ./a.out\"", path)
	}
	return all, nil
}

// splitQuoted splits a line into words as a shell would, but expands nothing.
func splitQuoted(line string) (args []string, err error) {
	var current []byte
	var quote byte
	started := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(line):
			i++
			current, started = append(current, line[i]), true
		case quote != 0:
			current = append(current, c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == '#' && !started:
			return args, nil
		case c != ' ' && c != '\t':
			current, started = append(current, c), true
		case started:
			args, current, started = append(args, string(current)), nil, false
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a closing %c is missing", quote)
	}
	if started {
		args = append(args, string(current))
	}
	return args, nil
}

// Rewrite returns the command line with more flags. They replace any that settle the same matters.
func (c *Command) Rewrite(flags ...string) []string {
	replaced := func(o *Option) bool {
		general := map[matter]string{theMapping: "--map-by", theBinding: "--bind-to"}[o.decides]
		return slices.ContainsFunc(flags, func(flag string) bool { return flag == general || slices.Contains(o.Names(), flag) })
	}
	var args []string
	pending := flags
	for _, w := range c.words {
		if w.option == nil {
			args, pending = append(args, pending...), nil
			if len(w.args) > 0 && strings.TrimLeft(w.args[0], dashes) != w.args[0] {
				args = append(args, "--")
			}
			args = append(append(args, w.args...), ":")
		} else if !replaced(w.option) {
			args = append(append(args, w.spelling), w.args...)
		}
	}
	if len(c.words) > 0 && c.words[len(c.words)-1].option == nil {
		args = args[:len(args)-1]
	}
	return append(args, pending...)
}
