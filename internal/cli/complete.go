package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

// completeMpirun offers mpirun's flags, their values, and after --mca the settings.
func completeMpirun(_ *cobra.Command, args []string, word string) (offers []string, _ cobra.ShellCompDirective) {
	previous := ""
	if len(args) > 0 && strings.HasPrefix(args[len(args)-1], "-") {
		previous = strings.TrimLeft(args[len(args)-1], "-")
	}
	for _, group := range cmdline.Table() {
		for _, o := range group.Options {
			switch {
			case previous == "mca":
				offers = append(offers, strings.Fields(o.Settings)...)
			case strings.HasPrefix(word, "-") && o.Support == cmdline.Works:
				for _, name := range o.Names() {
					summary, _, _ := strings.Cut(strings.ReplaceAll(o.Help, "`", ""), ". ")
					offers = append(offers, name+"\t"+summary)
				}
			case slices.ContainsFunc(o.Names(), func(name string) bool { return strings.TrimLeft(name, "-") == previous }):
				offers = append(offers, strings.Fields(o.Choices)...)
			}
		}
	}
	if offers = slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, word) }); len(offers) > 0 {
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}
