package cmdline

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Member is one job of an ensemble: a line of its file.
type Member = textfile.Command

// Ensemble turns the members of an ensemble into commands. The options beside
// --ensemble hold for every member that does not give its own.
type Ensemble struct {
	Members []Member

	parser   *parser
	defaults []word
	parsed   map[string]*Command // by their options; the members of a sweep differ only after those
}

// ReadEnsemble reads the file that a command's --ensemble names.
func ReadEnsemble(c *Command, ctx Context) (*Ensemble, error) {
	if i := slices.IndexFunc(c.words, func(w word) bool { return w.option == nil && len(w.args) > 0 }); i >= 0 {
		return nil, fmt.Errorf("--ensemble names the programs, so %q cannot follow; put it in the file", c.words[i].args[0])
	}
	text, err := textfile.Read(c.Many.Ensemble)
	if err != nil {
		return nil, fmt.Errorf("--ensemble: %w", err)
	}
	e := &Ensemble{parser: newParser(ctx), parsed: map[string]*Command{}}
	for _, w := range c.words {
		if w.option != nil && !isOfLaunch(w) && !is(w, "--timeout") {
			e.defaults = append(e.defaults, w)
		}
	}
	if e.Members, err = textfile.Commands(text); err != nil {
		return nil, fmt.Errorf("%s:%w", c.Many.Ensemble, err)
	} else if len(e.Members) == 0 {
		return nil, fmt.Errorf("%s names no job; write lines such as \"-n 2 ./a.out\"", c.Many.Ensemble)
	}
	return e, nil
}

func is(w word, names ...string) bool {
	return slices.ContainsFunc(w.option.Names(), func(name string) bool { return slices.Contains(names, name) })
}

// isOfLaunch reports whether an option is about the ensemble as a whole, and about none of its jobs.
func isOfLaunch(w word) bool {
	return is(w, "--ensemble", "--joblog", "--resume", "--report-pid", "--profile", "--profile-file", "--trace")
}

// Command parses a member. The caller must change nothing in it.
func (e *Ensemble) Command(m Member) (*Command, error) {
	own, err := e.parser.split(m.Args)
	if err == nil {
		err = checkMember(own)
	}
	if err != nil {
		return nil, err
	}
	ownHosts := slices.ContainsFunc(own, func(w word) bool { return w.program == 0 && namesHosts(w) })
	var args []string
	for _, w := range e.defaults {
		replaced := w.option.scope != cumulative && slices.ContainsFunc(own, func(o word) bool {
			return o.program == 0 && o.option != nil && !isQualifier(o) && !isQualifier(w) &&
				o.option.Usage() == w.option.Usage()
		})
		if !replaced && (!ownHosts || !namesHosts(w)) {
			args = append(append(args, w.spelling), w.args...)
		}
	}
	var key strings.Builder
	for _, w := range own {
		if w.option != nil {
			key.WriteString(w.String())
		}
		fmt.Fprintln(&key, "", w.option == nil && len(w.args) > 0)
	}
	if e.parsed[key.String()] == nil {
		const remembered = 64
		if len(e.parsed) == remembered {
			clear(e.parsed)
		}
		c, err := Parse(append(args, m.Args...), e.parser.Context)
		if err == nil {
			c.IsMember, c.Hosts.Unplaced = true, false
			c.Launch.Stdin, e.parsed[key.String()] = StdinNone, c
		}
		return c, err
	}
	c := *e.parsed[key.String()]
	c.Programs, c.words = slices.Clone(c.Programs), slices.Clone(c.words)
	for i, w := range own {
		if w.option == nil {
			c.Programs[w.program].Args, c.words[len(c.words)-len(own)+i].args = w.args, w.args
		}
	}
	return &c, nil
}

func checkMember(own []word) error {
	if len(own) > 0 && own[0].option == nil && len(own[0].args) > 0 {
		name := path.Base(own[0].args[0])
		if name == "muster" && slices.Contains(own[0].args[1:min(2, len(own[0].args))], "run") {
			name = "muster run"
		}
		if slices.Contains([]string{"mpirun", "mpiexec", "muster run"}, name) {
			return fmt.Errorf("leave out %s: a line holds only its arguments", name)
		}
	}
	for _, w := range own {
		switch {
		case w.option == nil:
		case is(w, "--help", "--version"):
			return fmt.Errorf("%v starts no job; remove the line", w)
		case is(w, "--stdin") && !strings.EqualFold(w.args[0], "none"):
			return errors.New("--stdin: the jobs of an ensemble get no input; write sh -c './a.out <FILE'")
		case w.option.reach || isOfLaunch(w):
			return fmt.Errorf("%s holds for the whole ensemble; give it on the command line", words.Shell(w.spelling))
		}
	}
	return nil
}

// namesHosts reports whether a word is a host list of any kind, by trying it.
func namesHosts(w word) bool {
	if w.option == nil || w.option.scope != oneProgram {
		return false
	}
	var p parser
	p.Programs, p.Hosts.Programs, p.presets = make([]Program, 1), make([]alloc.List, 1), map[matter]Setting{}
	return w.option.set(&p, w.args) == nil && p.Hosts.Programs[0] != alloc.List{}
}
