package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// word is an option with its arguments, or (with no option) a program with its own.
type word struct {
	option   *Option
	spelling string
	args     []string
	program  int
	file     string // the line that it is on; "" for the command line
}

func (w word) String() string { return words.Shell(append([]string{w.spelling}, w.args...)...) }

// dashes are what people get when they paste "--" from a web page or a mail.
const dashes = "-‐‑‒–—―−"

// blame says which word, and which line of a file, an error is about.
func (w word) blame(err error) error {
	if w.file != "" {
		return fmt.Errorf("%s: %v: %w", w.file, w, err)
	}
	return fmt.Errorf("%v: %w", w, err)
}

// loneColon tells a user whose program's own argument was taken for the start of another program.
const loneColon = `a ":" starts another program; to pass it as an argument, write -- before the program`

// split divides arguments into options and programs.
func (p *parser) split(args []string) (split []word, err error) {
	for program := 0; len(args) > 0; {
		var more []word
		if args[0] != "--" && strings.TrimLeft(args[0], dashes) != args[0] {
			if more, args, err = p.cutOption(args); err != nil && program > 0 {
				return nil, fmt.Errorf("program %d: %w\n%s", program+1, err, loneColon)
			} else if err != nil {
				return nil, err
			}
			for _, w := range more {
				w.program = program
				split = append(split, w)
			}
			continue
		}
		verbatim := args[0] == "--"
		if verbatim {
			args = args[1:]
		}
		end := p.endOfProgram(args, verbatim)
		if end == 0 || end == len(args)-1 {
			return nil, fmt.Errorf("a program is missing beside \":\"\n%s", loneColon)
		} else if end < 0 {
			return append(split, word{args: args, program: program}), nil
		}
		split = append(split, word{args: args[:end], program: program})
		args, program = args[end+1:], program+1
	}
	return split, nil
}

// endOfProgram returns the index of the colon that ends a program's arguments, or -1.
// After --, a colon does so only if the options that follow it have the -n that a later program needs.
func (p *parser) endOfProgram(args []string, verbatim bool) int {
	isCount := func(w word) bool { return w.option == p.byName["n"] }
	for i, arg := range args {
		if arg != ":" {
			continue
		} else if !verbatim {
			return i
		}
		for rest := args[i+1:]; len(rest) > 0 && strings.TrimLeft(rest[0], dashes) != rest[0]; {
			var more []word // none, and no rest, if it is no option of ours
			if more, rest, _ = p.cutOption(rest); slices.ContainsFunc(more, isCount) {
				return i
			}
		}
	}
	return -1
}

// cutOption takes one option and its values off the arguments, or several letters such as -vq.
func (p *parser) cutOption(args []string) (cut []word, rest []string, err error) {
	w := word{spelling: args[0]}
	name, value, joined := strings.Cut(strings.TrimLeft(args[0], dashes), "=")
	if joined {
		w.spelling, w.args = strings.TrimSuffix(w.spelling, "="+value), []string{value}
	}
	if w.option = p.optionNamed(name, strings.HasPrefix(w.spelling, "--")); w.option == nil {
		if cut = p.letters(args[0]); cut == nil {
			return nil, nil, p.unknownOption(args[0], name)
		}
		return cut, args[1:], nil
	}
	args = args[1:]
	if w.option == p.byName["env"] || w.option == p.byName["genv"] { // NAME=VALUE is one word
		if !joined && len(args) > 0 {
			w.args, args = args[:1:1], args[1:]
		}
		if w.args != nil && strings.Contains(w.args[0], "=") {
			w.args = strings.SplitN(w.args[0], "=", 2)
		}
	}
	missing := w.option.arity() - len(w.args)
	if missing < 0 {
		return nil, nil, fmt.Errorf("%s takes no value", w.spelling)
	} else if missing > len(args) {
		return nil, nil, fmt.Errorf("%s needs a value: %[1]s %s", w.spelling, w.option.Value)
	}
	// Only a command's arguments can be meant to look like an option of ours.
	if w.option.arity() == 1 && missing == 1 && w.option.Value != "ARGS" && p.isOption(args[0]) {
		return nil, nil, fmt.Errorf("%s needs a value, but %s follows; is a shell variable unset?", w.spelling, args[0])
	}
	w.args = append(w.args, args[:missing]...)
	return []word{w}, args[missing:], nil
}

// optionNamed finds an option. As in Open MPI 5.0, the start of just one name will do after two dashes.
func (p *parser) optionNamed(name string, mayBeShort bool) (found *Option) {
	if o := p.byName[name]; o != nil || !mayBeShort || len(name) < 3 {
		return o
	}
	for full, o := range p.byName {
		if strings.HasPrefix(full, name) && found != nil && found != o {
			return nil
		} else if strings.HasPrefix(full, name) {
			found = o
		}
	}
	return found
}

// letters reads flags of one letter that share a dash, as Open MPI 4.1 does. It returns nil for anything else.
func (p *parser) letters(arg string) (flags []word) {
	for _, letter := range strings.TrimPrefix(arg, "-") {
		o := p.byName[string(letter)]
		if o == nil || o.arity() > 0 || o.Support != Works {
			return nil
		}
		flags = append(flags, word{option: o, spelling: "-" + string(letter)})
	}
	return flags
}

func (p *parser) isOption(arg string) bool {
	return strings.HasPrefix(arg, "-") && p.byName[strings.TrimLeft(arg, "-")] != nil
}

func (p *parser) unknownOption(spelling, name string) error {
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

// Rewrite returns the command line with more flags. They replace any that settle the same matters.
func (c *Command) Rewrite(flags ...string) []string {
	replaced := func(o *Option) bool {
		general := map[matter]string{theMapping: "--map-by", theBinding: "--bind-to"}[o.decides]
		return slices.ContainsFunc(flags,
			func(flag string) bool { return flag == general || slices.Contains(o.Names(), flag) })
	}
	return spell(slices.DeleteFunc(slices.Clone(c.words),
		func(w word) bool { return w.option != nil && replaced(w.option) }), flags)
}

// spell turns words back into arguments, with more flags before the first program.
func spell(all []word, flags []string) (args []string) {
	pending := flags
	for _, w := range all {
		if w.option == nil {
			args, pending = append(args, pending...), nil
			if len(w.args) > 0 && strings.TrimLeft(w.args[0], dashes) != w.args[0] || slices.Contains(w.args, ":") {
				args = append(args, "--")
			}
			args = append(append(args, w.args...), ":")
		} else {
			args = append(append(args, w.spelling), w.args...)
		}
	}
	if len(all) > 0 && all[len(all)-1].option == nil {
		args = args[:len(args)-1]
	}
	return append(args, pending...)
}
