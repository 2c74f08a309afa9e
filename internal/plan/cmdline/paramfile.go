package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/textfile"
)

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
	return append(files, filepath.Join(system, "openmpi-mca-params.conf"),
		filepath.Join(system, "prte-mca-params.conf"))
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
		if value = strings.TrimSpace(value); len(value) > 1 && value[0] == value[len(value)-1] &&
			strings.ContainsAny(value[:1], `"'`) {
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
	args, err := textfile.Split(line)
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
