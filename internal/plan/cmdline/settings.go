package cmdline

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// Setting is one MCA parameter.
type Setting struct {
	Name, Value string
	Source      string // for people: a flag, a variable, or a file and line
	Origin      Origin
	Prefix      string // of the variable that hands it to the ranks
}

// String says what is set, and where.
func (s Setting) String() string { return fmt.Sprintf("%s = %s, from %s", s.Name, s.Value, s.Source) }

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
func (c Context) LibrarySettings() []string {
	return slices.Concat(c.FabricSettings, strings.Fields(`
		ompi_display_comm hook_comm_method_display btl btl_tcp_if_include btl_tcp_if_exclude
		btl_vader_single_copy_mechanism btl_sm_single_copy_mechanism smsc mpi_yield_when_idle mpi_connect_timeout
		mpi_initial_errhandler mpi_check_buffered_sends mpi_check_poll_limit`))
}

// StreamBuffering names the parameter that sets how Open MPI buffers output, in 4.1 and in 5.0.
func StreamBuffering() []string {
	return []string{"ess_base_stream_buffering", "ompi_stream_buffering"}
}

// gatherSettings reads parameter files, variables and flags into Settings.
func (p *parser) gatherSettings(all []word) error {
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
	p.warnOfBadSeconds()
	return nil
}

// chosen is the setting that counts for an option.
type chosen struct {
	Setting
	option   *Option
	strength int
}

// chooseSettings returns the strongest setting of each option, the weakest of them first:
// several options may settle one matter, and the last to be applied stands.
func (p *parser) chooseSettings() (all []chosen) {
	for _, o := range p.options {
		s, _ := p.Settings.Lookup(strings.Fields(o.Settings)...)
		for name := range strings.FieldsSeq(o.Variable) {
			value := p.Getenv(name)
			if value != "" && s.Origin != FromCommand && o.Support == Works && o.scope != readEarly {
				s = Setting{Name: name, Value: value, Source: "the environment", Origin: FromEnvironment}
			}
		}
		if s.Value == "" || o.isHarmless(s.Value) || p.OnlyReach && !o.reach {
			continue
		}
		strength := len(p.Settings) + int(s.Origin)
		if s.Origin == FromFile { // files have an order among themselves
			strength = slices.Index(p.Settings, s)
		} else if strings.HasPrefix(s.Name, "HYDRA_") { // a site may set these for another MPI
			strength = len(p.Settings)
		}
		all = append(all, chosen{s, o, strength})
	}
	slices.SortStableFunc(all, func(a, b chosen) int { return a.strength - b.strength })
	return all
}

func (p *parser) applySettings() error {
	for _, s := range p.chooseSettings() {
		o := s.option
		p.strength = s.strength
		before, starter := p.decision(o.decides), p.Launch.Starter
		switch err := p.applySetting(o, s.Value); {
		case err == nil:
			if p.decision(o.decides) != before {
				p.presets[o.decides] = s.Setting
			}
			if p.Launch.Starter != starter {
				p.starterSource = s.String()
			}
			p.Hosts.HydraHostfile = p.Hosts.HydraHostfile || s.Name == "HYDRA_HOST_FILE"
			p.Applied = append(p.Applied, s.Setting)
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
	prefix := map[*Option]string{p.byName["mca"]: "OMPI_MCA_", p.byName["prtemca"]: "PRTE_MCA_",
		p.byName["pmixmca"]: "PMIX_MCA_"}[w.option]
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

func (p *parser) knownSettings() []string {
	if p.known == nil {
		p.known = p.LibrarySettings()
		for _, o := range p.options {
			p.known = slices.AppendSeq(p.known, strings.FieldsSeq(o.Settings))
		}
	}
	return p.known
}

// warnOfTypos points out names that are nearly one of ours. All others belong to the MPI library.
func (p *parser) warnOfTypos() {
	if len(p.Settings) == 0 {
		return
	}
	known := p.knownSettings()
	// Open MPI's frameworks have short names that differ by a letter or two.
	frameworks := strings.Fields("bml btl coll ess io iof mpi mtl odls ompi oob opal orte osc plm pml pmix prte " +
		"ras rmaps rml rtc smsc")
	for _, s := range p.Settings {
		if len(s.Name) < 8 || slices.Contains(known, s.Name) {
			continue
		}
		name := strings.ReplaceAll(strings.ToLower(s.Name), "-", "_")
		framework, _, _ := strings.Cut(name, "_")
		near := words.Nearest(name, known)
		longer := slices.IndexFunc(known, func(k string) bool { return strings.HasSuffix(k, "_"+name) })
		if near == "" && longer >= 0 {
			near = known[longer] // the framework is left out
		}
		if near != "" && (strings.HasPrefix(near, framework+"_") || !slices.Contains(frameworks, framework)) {
			p.warn("%s (from %s) is no setting that muster knows; did you mean %s?", s.Name, s.Source, near)
		}
	}
}

// warnOfBadSeconds points out the times that our library would pass over for its default.
func (p *parser) warnOfBadSeconds() {
	for _, name := range []string{"mpi_connect_timeout", "mpi_check_poll_limit"} {
		s, _ := p.Settings.Lookup(name)
		if _, err := strconv.ParseUint(strings.TrimSpace(s.Value), 10, 31); err != nil && s.Value != "" {
			p.warn("%s=%s (from %s) is ignored: it needs a whole number of seconds", name, words.Shell(s.Value), s.Source)
		}
	}
}

// Presets returns the settings that decide the mapping or the binding from outside the command line.
func (c *Command) Presets() (presets Settings) {
	for _, m := range slices.Sorted(maps.Keys(c.presets)) {
		if s := c.presets[m]; s.Origin != FromCommand {
			presets = append(presets, s)
		}
	}
	return presets
}
