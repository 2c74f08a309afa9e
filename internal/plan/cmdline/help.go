package cmdline

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

// Usage returns the option's spellings with its value, or for a mere setting how to give it.
func (o *Option) Usage() string {
	if o.Spellings == "" && o.Settings == "" {
		return strings.Fields(o.Variable)[0] + "=" + o.Value
	} else if o.Spellings == "" {
		return "--mca " + strings.Fields(o.Settings)[0] + " " + cmp.Or(o.Value, "1")
	}
	return strings.TrimSpace(strings.Join(o.Names(), ", ") + " " + o.Value)
}

// Description returns the help, led by what muster does about an option that it does not act on.
func (o *Option) Description() string {
	return [...]string{
		Works: "", NeedsNoAction: "Accepted; needs no action. ", Refused: "Refused. ",
	}[o.Support] + o.Help
}

// WriteHelp prints the options that do something, for a terminal of some width.
func WriteHelp(w io.Writer, command string, width int) error {
	var out strings.Builder
	fmt.Fprintf(&out, usage, command)
	out.WriteString("Each option takes one dash or two. `muster plan` with the same arguments shows where\n" +
		"the ranks would run. The levels are " +
		strings.Join(strings.Fields(levelNames), ", ") + ".\n")
	for _, group := range Table() {
		group.writeHelp(&out, width)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// WriteTuneHelp is WriteHelp for `muster tune`, and lists only what is its own.
func WriteTuneHelp(w io.Writer, width int) error {
	var out strings.Builder
	fmt.Fprintf(&out, usage+"%s\n", "muster tune", AboutTune)
	Group{tuneTitle, tuneOptions()}.writeHelp(&out, width)
	_, err := io.WriteString(w, out.String())
	return err
}

const usage = "Usage: %s [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...\n\n"

func (g Group) writeHelp(out *strings.Builder, width int) {
	const indent = "      "
	title := "\n" + g.Title + ":\n"
	for _, o := range g.Options {
		if o.Support != Works || o.Spellings == "" {
			continue
		}
		fmt.Fprintf(out, "%s  %s\n", title, o.Usage())
		title = ""
		line := indent
		for word := range strings.FieldsSeq(strings.ReplaceAll(o.Help, "`", "")) {
			if len(line)+len(word) > min(width, 100) {
				out.WriteString(strings.TrimRight(line, " ") + "\n")
				line = indent
			}
			line += word + " "
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
