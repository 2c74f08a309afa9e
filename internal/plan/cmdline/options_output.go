package cmdline

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

const (
	outputNames      = "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout directory file xml " + outputQualifiers
	outputQualifiers = "copy nocopy nojobid raw"
)

var errEmptyPath = errors.New("the path is empty; is a shell variable unset?")

func outputOptions() []Option {
	return []Option{
		{Spellings: "--stdin", Value: "RANK", Choices: "none all", Help: "Who gets standard input: a rank (0 by default), `all` or `none`.",
			set: func(p *parser, args []string) (err error) {
				if special, ok := map[string]int{"none": StdinNone, "all": StdinAll}[strings.ToLower(args[0])]; ok {
					p.Launch.Stdin = special
				} else if p.Launch.Stdin, err = strconv.Atoi(args[0]); err != nil || p.Launch.Stdin < 0 {
					return errors.New("needs a rank, all or none")
				}
				return nil
			}},
		{Spellings: "--tag-output", Settings: "orte_tag_output", Help: "Start each line with `[JOB,RANK]<stdout>:` or `<stderr>:`.",
			set: setTag(JobTag)},
		{Spellings: "--prepend-rank -l", Help: "Start each line with `[RANK] `, as Hydra does.",
			set: means(setPrefix, "[%r] ")},
		{Spellings: "--timestamp-output", Settings: "orte_timestamp_output", Help: "Start each line with the time.",
			set: toggle(func(p *parser) *bool { return &p.Output.Timestamp })},
		{Spellings: "--merge-stderr-to-stdout", Settings: "iof_base_redirect_app_stderr_to_stdout", Help: "Send the ranks' standard error to standard output.",
			set: toggle(func(p *parser) *bool { return &p.Output.Merge })},
		{Spellings: "--output-filename --output-directory", Value: "DIR", Settings: "orte_output_filename",
			Help: "Also write each rank's output to `DIR/1/rank.N/stdout` and `stderr`. `DIR:nocopy` writes only there.",
			set:  setOutputDir},
		{Spellings: "--output", Value: "LIST", Choices: outputNames, scope: cumulative, set: setOutput,
			Help: "Any of `tag`, `rank` (a tag without the job), `timestamp`, `merge-stderr-to-stdout`, `directory=DIR` and `file=PREFIX`, separated by commas; `:nocopy` may follow the last two."},
		{Spellings: "--quiet -q", Settings: "orte_execute_quiet prte_execute_quiet", Help: "Print no warnings and no progress. Failures are still reported.",
			set: toggle(func(p *parser) *bool { return &p.Output.Quiet })},
		{Spellings: "--report-pid", Value: "FILE", Help: "Write the launcher's process id to a file, or with `-` or `+` to standard output or error.",
			set: text(func(p *parser) *string { return &p.Launch.ReportPID })},
		{Spellings: "--output-proctable", Settings: "orte_output_debugger_proctable", Help: "List each rank's host and process id as it starts.",
			set: toggle(func(p *parser) *bool { return &p.Show.Processes })},
	}
}

func setTag(tag Tag) func(*parser, []string) error {
	return func(p *parser, _ []string) error {
		p.Output.Tag = tag
		return nil
	}
}

func setPrefix(p *parser, args []string) error {
	if p.Output.Tag = HydraTag; args[0] == "" {
		p.Output.Tag = NoTag
	}
	return pattern(func(p *parser) *Pattern { return &p.Output.Prefix })(p, args)
}

// setOutputDir takes 4.1's DIR[:QUALIFIER,...], where DIR may hold commas and colons itself.
func setOutputDir(p *parser, args []string) error {
	dir := args[0]
	for {
		i := strings.LastIndexByte(dir, ':')
		qualifiers := strings.Split(strings.ToLower(dir[i+1:]), ",")
		if i < 0 || slices.ContainsFunc(qualifiers, func(q string) bool { return !slices.Contains(strings.Fields(outputQualifiers), q) }) {
			return p.directOutput("directory", dir)
		}
		dir = dir[:i]
		if err := setOutput(p, []string{strings.Join(qualifiers, ",")}); err != nil {
			return err
		}
	}
}

func setOutput(p *parser, args []string) error {
	for item := range strings.FieldsFuncSeq(args[0], func(r rune) bool { return r == ',' || r == ':' }) {
		key, value, assigned := strings.Cut(item, "=")
		name, err := abbreviationOf(key, outputNames)
		if err != nil {
			return err
		}
		if assigned && name != "file" && name != "directory" {
			return takesNoValue(item)
		}
		if err := p.directOutput(name, value); err != nil {
			return err
		}
	}
	return nil
}

// directOutput obeys one of outputNames.
func (p *parser) directOutput(name, path string) error {
	o := &p.Output
	if path == "" && (name == "file" || name == "directory") {
		return errEmptyPath
	}
	switch name {
	case "xml":
		return errors.New(strings.TrimSuffix(noXML, "."))
	case "file":
		o.File = path
	case "directory":
		o.Dir = path
	case "copy", "nocopy":
		o.OnlyFiles = name == "nocopy"
	case "nojobid":
		o.NoJobID = true
	case "timestamp":
		o.Timestamp = true
	case "merge-stderr-to-stdout":
		o.Merge = true
	case "rank":
		o.Tag = RankTag
	case "tag-detailed", "tag-fullname":
		p.warn("--output %s gives plain tags; --output-proctable lists each rank's host and process id", name)
		fallthrough
	case "tag":
		o.Tag = JobTag
	case "raw": // the start of a line is shown at once anyway
	}
	return nil
}
