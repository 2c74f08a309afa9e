package cmdline

import (
	"errors"
	"strconv"
	"strings"
)

const outputNames = "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout merge directory dir file copy nocopy nojobid raw"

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
		{Spellings: "--tag-output --prepend-rank -l", Settings: "orte_tag_output", Help: "Start each line with `[JOB,RANK]<stdout>:` or `<stderr>:`.",
			set: toggle(func(p *parser) *bool { return &p.Output.Tag })},
		{Spellings: "--timestamp-output", Settings: "orte_timestamp_output", Help: "Start each line with the time.",
			set: toggle(func(p *parser) *bool { return &p.Output.Timestamp })},
		{Spellings: "--merge-stderr-to-stdout", Settings: "iof_base_redirect_app_stderr_to_stdout", Help: "Send the ranks' standard error to standard output.",
			set: toggle(func(p *parser) *bool { return &p.Output.Merge })},
		{Spellings: "--output-filename --output-directory", Value: "DIR", Settings: "orte_output_filename",
			Help: "Also write each rank's output to `DIR/1/rank.N/stdout` and `stderr`. `DIR:nocopy` writes only there.",
			set:  func(p *parser, args []string) error { return setOutput(p, []string{"directory=" + args[0]}) }},
		{Spellings: "--output", Value: "LIST", Choices: outputNames, scope: cumulative, set: setOutput,
			Help: "Any of `tag`, `timestamp`, `merge-stderr-to-stdout`, `directory=DIR` and `file=PREFIX`, separated by commas; `:nocopy` may follow the last two."},
		{Spellings: "--quiet -q", Settings: "orte_execute_quiet prte_execute_quiet", Help: "Print no warnings and no progress. Failures are still reported.",
			set: toggle(func(p *parser) *bool { return &p.Output.Quiet })},
		{Spellings: "--report-pid", Value: "FILE", Help: "Write the launcher's process id to a file, or with `-` or `+` to standard output or error.",
			set: text(func(p *parser) *string { return &p.Launch.ReportPID })},
		{Spellings: "--output-proctable", Help: "List each rank's host and process id as it starts.",
			set: toggle(func(p *parser) *bool { return &p.Show.Processes })},
	}
}

func setOutput(p *parser, args []string) error {
	o := &p.Output
	var path *string // a path may hold commas and colons itself, so it takes what is not a keyword
	for rest, separator := args[0], ""; rest != ""; {
		end := strings.IndexAny(rest+",", ",:")
		item := rest[:end]
		key, value, _ := strings.Cut(item, "=")
		name, err := oneOf(key, outputNames)
		switch {
		case err != nil && path != nil:
			*path += separator + item
		case strings.EqualFold(key, "xml"):
			return errors.New("there is no XML output; --output directory=DIR keeps the ranks' output apart")
		case err != nil:
			return err
		case value == "" && (name == "file" || strings.HasPrefix(name, "dir")):
			return errors.New("the path is empty; is a shell variable unset?")
		case name == "file":
			path, o.File = &o.File, value
		case strings.HasPrefix(name, "dir"):
			path, o.Dir = &o.Dir, value
		case name == "copy" || name == "nocopy":
			o.OnlyFiles = name == "nocopy"
		case name == "nojobid":
			o.NoJobID = true
		case name == "timestamp":
			o.Timestamp = true
		case strings.HasPrefix(name, "merge"):
			o.Merge = true
		case name != "raw": // which needs no action: the start of a line is shown at once anyway
			o.Tag = true
		}
		separator, rest = rest[end:min(end+1, len(rest))], rest[min(end+1, len(rest)):]
	}
	return nil
}
