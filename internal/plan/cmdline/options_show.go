package cmdline

import (
	"errors"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
)

const displayNames = "map bindings allocation map-devel topo cpus"

func showOptions() []Option {
	return []Option{
		{Spellings: "--report-bindings", Settings: "hwloc_base_report_bindings",
			Help: "Print each rank's binding as the kernel reports it.",
			set:  toggle(func(p *parser) *bool { return &p.Show.Bindings })},
		{Spellings: "--explain", Settings: "rmaps_base_verbose",
			Help: "Say where the hosts and slots came from, and why each choice was made.",
			set:  toggle(func(p *parser) *bool { return &p.Show.Explain })},
		{Spellings: "--display-map", Settings: "rmaps_base_display_map",
			Help: "List each host's ranks before the launch.",
			set:  toggle(func(p *parser) *bool { return &p.Show.Map })},
		{Spellings: "--display-devel-map --display-diffable-map",
			Settings: "rmaps_base_display_devel_map rmaps_base_display_diffable_map",
			Help:     "The same, with the policies and local ranks.",
			set:      toggle(func(p *parser) *bool { return &p.Show.DevelMap })},
		{Spellings: "--display-allocation --display-devel-allocation",
			Settings: "ras_base_display_alloc orte_display_alloc ras_base_display_devel_alloc orte_display_devel_alloc",
			Help:     "List the hosts and their slots.",
			set:      toggle(func(p *parser) *bool { return &p.Show.Allocation })},
		{Spellings: "--display-topo", Help: "Show each host's topology.",
			set: toggle(func(p *parser) *bool { return &p.Show.Machine })},
		{Spellings: "--display", Value: "LIST", Choices: displayNames, scope: cumulative, set: setDisplay,
			Help: "Any of `map`, `bind`, `allocation`, `map-devel` and `topo`, separated by commas."},
		{Spellings: "--do-not-launch", Settings: "orte_do_not_launch", Help: "Show the map and start no rank.",
			set: toggle(func(p *parser) *bool { return &p.Show.DryRun })},
		{Spellings: "--json", scope: planOrTune, Help: "`muster plan` and `muster tune` only: print the result as JSON.",
			set: toggle(func(p *parser) *bool { return &p.Show.JSON })},
		{Spellings: "--svg", Value: "FILE",
			scope: planOnly, Help: "`muster plan` only: also draw the plan into a file.",
			set: text(func(p *parser) *string { return &p.Show.SVG })},
		{Spellings: "--diff", Value: "A,B", scope: planOnly, set: setDiff,
			Help: "`muster plan` only: show what moves from release A to B, and flags that would keep A's placement."},
		{Spellings: "--topology", Value: "T", scope: planOrTune,
			Help: "`muster plan` and `muster tune` only: a file from `muster topo --json` or hwloc's XML, " +
				"or a description such as `pack:2 core:8 pu:2`, that stands for every host.",
			set: text(func(p *parser) *string { return &p.Show.Topology })},
		{Spellings: "--help -h", Help: "List the options.", set: toggle(func(p *parser) *bool { return &p.Show.Help })},
		{Spellings: "--version -V", Help: "Print the version.",
			set: toggle(func(p *parser) *bool { return &p.Show.Version })},
	}
}

func setDisplay(p *parser, args []string) error {
	s := &p.Show
	fields := map[string]*bool{
		"map": &s.Map, "bindings": &s.Bindings, "allocation": &s.Allocation,
		"map-devel": &s.DevelMap, "topo": &s.Machine, "cpus": &s.Machine,
	}
	for item := range strings.SplitSeq(args[0], ",") {
		item, qualifier, _ := strings.Cut(item, ":")
		if qualifier != "" {
			return errors.New("there is one format; for a program to read, use `muster plan --json`")
		}
		item, _, _ = strings.Cut(item, "=")
		name, err := abbreviationOf(item, displayNames)
		if err != nil {
			return err
		}
		*fields[name] = true
	}
	return nil
}

func setDiff(p *parser, args []string) error {
	p.Show.Diff = nil
	for name := range strings.SplitSeq(args[0], ",") {
		release, err := place.ParseCompat(name)
		if err != nil {
			return err
		}
		p.Show.Diff = append(p.Show.Diff, release)
	}
	if len(p.Show.Diff) != 2 {
		return errors.New("needs two releases, as in --diff 4,5")
	}
	return nil
}
