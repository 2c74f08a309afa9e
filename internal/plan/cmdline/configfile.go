package cmdline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

// expandFiles adds the words of the --app file, or of Hydra's configuration file.
func (p *parser) expandFiles(given []word) ([]word, error) {
	i := slices.IndexFunc(given, func(w word) bool { return w.option == p.byName["app"] })
	if i < 0 {
		return p.addHydraDefaults(given)
	}
	flag, path := given[i], given[i].args[0]
	if !strings.Contains(flag.spelling, "app") {
		all, err := p.addConfigFile(given, path)
		if err == nil && !hasProgram(all) && !p.Planning && !slices.ContainsFunc(all, p.needsNoProgram) {
			err = noProgramIn(path)
		}
		return all, err
	}
	if last := given[len(given)-1]; last.option == nil {
		return nil, fmt.Errorf("%s names the programs, so %q cannot follow; put it in the file",
			flag, strings.Join(last.args, " "))
	}
	more, err := p.readPrograms(path)
	if err == nil && !hasProgram(more) {
		err = noProgramIn(path)
	}
	return slices.Concat(given, more), err
}

func noProgramIn(path string) error {
	return fmt.Errorf("%s names no program; write lines such as \"-n 2 ./a.out\"", path)
}

func (p *parser) needsNoProgram(w word) bool {
	return w.option == p.byName["help"] || w.option == p.byName["version"] || w.option == p.byName["ensemble"]
}

func hasProgram(all []word) bool {
	return slices.ContainsFunc(all, func(w word) bool { return w.option == nil })
}

// addHydraDefaults reads the file that Hydra reads when no flag names one.
func (p *parser) addHydraDefaults(given []word) ([]word, error) {
	asksOnly := func(w word) bool { return w.option == p.byName["help"] || w.option == p.byName["version"] }
	path := p.Getenv("HYDRA_CONFIG_FILE")
	if p.OnlyReach || slices.ContainsFunc(given, asksOnly) || path == "" && p.Getenv("HOME") == "" {
		return given, nil
	}
	source := "HYDRA_CONFIG_FILE"
	if path == "" {
		source, path = "the home directory", filepath.Join(p.Getenv("HOME"), ".mpiexec.hydra.conf")
	}
	if _, err := os.Stat(path); err != nil {
		if source == "HYDRA_CONFIG_FILE" {
			p.warn("HYDRA_CONFIG_FILE is left aside: %v", err)
		}
		return given, nil
	}
	p.Applied = append(p.Applied,
		Setting{Name: "Hydra's configuration file", Value: path, Source: source, Origin: FromFile})
	return p.addConfigFile(given, path)
}

// addConfigFile reads a file of Hydra's, whose options are only defaults for those of the command line.
func (p *parser) addConfigFile(given []word, path string) ([]word, error) {
	more, err := p.readPrograms(path)
	if err != nil {
		return nil, err
	}
	more = slices.DeleteFunc(more, func(w word) bool {
		o := w.option
		return o != nil && o.scope != cumulative && (w.program == 0 || o.scope != oneProgram) &&
			slices.ContainsFunc(given, func(g word) bool { return g.option != nil && p.areRivals(g.option, o) })
	})
	switch {
	case !hasProgram(more):
		return slices.Concat(more, given), nil
	case hasProgram(given):
		return nil, fmt.Errorf("both the command line and %s name programs; keep them in one place", path)
	}
	return slices.Concat(given, more), nil
}

// readPrograms reads a file with a program's options and command on each line.
func (p *parser) readPrograms(path string) (all []word, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	lines, err := textfile.Commands(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	programs := 0
	for _, line := range lines {
		where := fmt.Sprintf("%s:%d", path, line.Line)
		more, err := p.splitLine(line.Args)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		for _, w := range more {
			w.program, w.file = programs, where
			if all = append(all, w); w.option == nil {
				programs++
			}
		}
	}
	return all, nil
}

func (p *parser) splitLine(args []string) ([]word, error) {
	if last := len(args) - 1; args[last] == ":" { // the line's end says the same
		args = args[:last]
	}
	all, err := p.split(args)
	if slices.ContainsFunc(all, func(w word) bool { return w.option == p.byName["app"] }) {
		err = errors.New("one --app file cannot name another")
	}
	return all, err
}
