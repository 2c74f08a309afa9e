package cmdline

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Profile is what the command line asks to know of where the time goes.
type Profile struct {
	Summary bool
	Files   []string // each ends in .json or .html
	Trace   string
}

// Wanted reports whether the ranks are to be profiled.
func (p Profile) Wanted() bool { return p.Summary || p.Files != nil || p.Trace != "" }

func profileOptions() []Option {
	return []Option{
		{Spellings: "--profile",
			Help: "When the job ends, say where its time went: each rank's CPU, memory and wait for a core, and on " +
				"muster's library the time in MPI by call and line, and which rank the others wait for.",
			set: toggle(func(p *parser) *bool { return &p.Profile.Summary })},
		{Spellings: "--profile-file", Value: "FILE", scope: cumulative,
			Help: "Write the whole profile, as JSON or as one page, by the ending `.json` or `.html`. Give it twice for both.",
			set: func(p *parser, args []string) error {
				if !slices.Contains(p.Profile.Files, args[0]) {
					p.Profile.Files = append(p.Profile.Files, args[0])
				}
				return checkEnding(args[0], ".json", ".html")
			}},
		{Spellings: "--trace", Value: "FILE",
			Help: "Write a timeline of the MPI calls for Perfetto, to a file that ends in `.json`.",
			set: func(p *parser, args []string) error {
				p.Profile.Trace = args[0]
				return checkEnding(args[0], ".json")
			}},
	}
}

// checkEnding keeps a flag whose value has been forgotten from overwriting the program.
func checkEnding(file string, endings ...string) error {
	if !slices.Contains(endings, strings.ToLower(path.Ext(file))) {
		return fmt.Errorf("the file to write must end in %s; has its name been left out?", strings.Join(endings, " or "))
	}
	return nil
}
