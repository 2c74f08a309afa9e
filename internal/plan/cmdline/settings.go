package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Setting is one MCA parameter.
type Setting struct {
	Name, Value string
	Source      string // for people: a flag, a variable, or a file and line
	Origin      Origin
	Prefix      string // of the variable that hands it to the ranks
}

// Origin ranks the places where a setting can come from, the weakest first.
type Origin int

// The origins.
const (
	FromFile Origin = iota
	FromEnvironment
	FromCommand
)

// Settings lists parameters, the weakest first.
type Settings []Setting

// Lookup returns the strongest setting under any of the names.
func (s Settings) Lookup(names ...string) (Setting, bool) {
	for _, setting := range slices.Backward(s) {
		if slices.Contains(names, setting.Name) {
			return setting, true
		}
	}
	return Setting{}, false
}

// LibrarySettings names the parameters that muster's own MPI library reads.
func LibrarySettings() []string {
	return []string{"btl", "btl_tcp_if_include", "btl_tcp_if_exclude", "btl_vader_single_copy_mechanism", "mpi_yield_when_idle"}
}

// StreamBuffering names the parameter that sets how Open MPI buffers output, in 4.1 and in 5.0.
func StreamBuffering() []string {
	return []string{"ess_base_stream_buffering", "ompi_stream_buffering"}
}

// ParameterFiles lists where Open MPI keeps settings, the strongest first.
func ParameterFiles(getenv func(string) string) (files []string) {
	if list := cmp.Or(getenv("OMPI_MCA_mca_base_param_files"), getenv("OMPI_MCA_mca_param_files")); list != "" {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ':' })
	}
	if home := getenv("HOME"); home != "" {
		files = []string{filepath.Join(home, ".openmpi/mca-params.conf"), filepath.Join(home, ".prte/mca-params.conf")}
	}
	system := "/etc/openmpi"
	if prefix := getenv("OPAL_PREFIX"); prefix != "" {
		system = filepath.Join(prefix, "etc")
	}
	return append(files, filepath.Join(system, "openmpi-mca-params.conf"), filepath.Join(system, "prte-mca-params.conf"))
}

// applySettings gathers the settings, then applies the strongest for each option.
func (p *parser) applySettings(all []word) error {
	for _, path := range slices.Backward(p.ParameterFiles) {
		if err := p.readParameters(path, FromFile); errors.Is(err, fs.ErrPermission) {
			p.warn("%v", err)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, prefix := range []string{"PRTE_MCA_", "OMPI_MCA_"} {
		for _, entry := range p.Environ {
			variable, value, _ := strings.Cut(entry, "=")
			if name, ok := strings.CutPrefix(variable, prefix); ok {
				p.Settings = append(p.Settings, Setting{name, value, variable, FromEnvironment, prefix})
			}
		}
	}
	for _, w := range all {
		if w.option == p.byName["tune"] {
			for path := range strings.SplitSeq(w.args[0], ",") {
				if err := p.readParameters(path, FromCommand); err != nil {
					return fmt.Errorf("%s: %w", w.spelling, err)
				}
			}
		}
	}
	for _, w := range all {
		if err := p.addSetting(w, w.spelling); err != nil {
			return err
		}
	}
	p.warnOfTypos()
	for _, o := range p.options {
		s, ok := p.Settings.Lookup(strings.Fields(o.Settings)...)
		if value := p.Getenv(o.Variable); o.Variable != "" && value != "" && s.Origin != FromCommand {
			s, ok = Setting{Name: o.Variable, Value: value, Source: "the environment"}, true
		}
		if !ok || s.Value == "" {
			continue
		}
		switch err := p.applySetting(o, s.Value); {
		case err == nil:
			p.Applied = append(p.Applied, s)
		case o.Support == Refused: // it may be a site's, which must not stop every job
			p.warn("%s (from %s) is ignored. %s", s.Name, s.Source, o.Help)
		default:
			return fmt.Errorf("%s=%s (from %s): %w", s.Name, words.Shell(s.Value), s.Source, err)
		}
	}
	return nil
}

func (p *parser) applySetting(o *Option, value string) error {
	if o.arity() > 0 {
		return p.apply(o, []string{value})
	}
	on, err := truth(value)
	if on {
		return p.apply(o, nil)
	}
	return err
}

// addSetting records a word if it is --mca or one of its kin.
func (p *parser) addSetting(w word, source string) error {
	prefix := map[*Option]string{p.byName["mca"]: "OMPI_MCA_", p.byName["prtemca"]: "PRTE_MCA_", p.byName["pmixmca"]: "PMIX_MCA_"}[w.option]
	if prefix == "" {
		return nil
	}
	if name, value, joined := strings.Cut(w.args[0], "="); joined {
		return fmt.Errorf("%s takes two words; write %s", w.spelling, words.Shell(w.spelling, name, value))
	} else if name == "" || name[0] == '-' {
		return fmt.Errorf("%v: a name and a value must follow", w)
	}
	p.Settings = append(p.Settings, Setting{w.args[0], w.args[1], source, FromCommand, prefix})
	return nil
}

// readParameters reads lines of "name = value", or of --mca and -x flags.
func (p *parser) readParameters(path string, origin Origin) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	for _, line := range textfile.Lines(text) {
		where := fmt.Sprintf("%s:%d", path, line.Number)
		if strings.HasPrefix(line.Text, "-") {
			if err := p.readFlagLine(line.Text, where, origin); err != nil {
				return fmt.Errorf("%s: %w", where, err)
			}
			continue
		}
		name, value, ok := strings.Cut(line.Text, "=")
		if name = strings.TrimSpace(name); !ok || len(strings.Fields(name)) != 1 {
			p.warn("%s: skipped %.60q; write name = value", where, line.Text)
			continue
		}
		if i := strings.Index(strings.ReplaceAll(value, "\t", " "), " #"); i >= 0 {
			value = value[:i]
		}
		if value = strings.TrimSpace(value); len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1 : len(value)-1]
		}
		if lower := strings.ToLower(name); slices.Contains(p.knownSettings(), lower) {
			name = lower
		}
		p.Settings = append(p.Settings, Setting{name, value, where, origin, "OMPI_MCA_"})
	}
	return nil
}

func (p *parser) readFlagLine(line, where string, origin Origin) error {
	args, err := splitQuoted(line)
	if err != nil {
		return err
	}
	flags, err := p.split(args)
	if err != nil {
		return err
	}
	for _, w := range flags {
		before := len(p.Settings)
		if w.option == p.byName["x"] {
			err = w.option.set(p, w.args)
		} else if err = p.addSetting(w, where); err == nil && len(p.Settings) == before {
			err = errors.New("only --mca and -x may stand here")
		} else if err == nil {
			p.Settings[before].Origin = origin
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) knownSettings() []string {
	known := LibrarySettings()
	for _, o := range p.options {
		known = append(known, strings.Fields(o.Settings)...)
	}
	return known
}

// warnOfTypos points out names that are nearly one of ours. All others belong to the MPI library.
func (p *parser) warnOfTypos() {
	if len(p.Settings) == 0 {
		return
	}
	known := p.knownSettings()
	// Open MPI's frameworks have short names that differ by a letter or two.
	frameworks := strings.Fields("bml btl coll ess io iof mpi mtl odls ompi oob opal orte osc plm pml pmix prte ras rmaps rml rtc smsc")
	for _, s := range p.Settings {
		framework, _, _ := strings.Cut(s.Name, "_")
		near := ""
		if len(s.Name) >= 8 && !slices.Contains(known, s.Name) {
			near = words.Nearest(s.Name, known)
		}
		if near != "" && (strings.HasPrefix(near, framework+"_") || !slices.Contains(frameworks, framework)) {
			p.warn("%s (from %s) is no setting that muster knows; did you mean %s?", s.Name, s.Source, near)
		}
	}
}
