package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/probe"
)

type infoReport struct {
	Host     string        `json:"host"`
	Checks   []probe.Check `json:"checks"`
	Settings []setting     `json:"settings"`
	Hosts    []infoReport  `json:"hosts,omitempty"`
}

type setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

func infoCommand() *cobra.Command {
	var asJSON, onErrand bool
	var hosts string
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Try what this host supports, and show the scheduler and each setting with its source",
		Long:  "Try what this host supports, and show the scheduler and each setting with its source.\nWith -H, the status is 1 if those hosts are unreachable, unlike, or cut off from each other.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			report := thisHost(!onErrand)
			own := len(report.Checks)
			if hosts != "" {
				if err := report.addHosts(hosts); err != nil {
					return err
				}
			}
			if asJSON {
				err = json.NewEncoder(os.Stdout).Encode(report)
			} else {
				_, err = io.WriteString(os.Stdout, words.Printable(report.String()))
			}
			if err == nil && slices.ContainsFunc(report.Checks[own:], func(c probe.Check) bool { return !c.OK }) {
				return &link.Failure{Status: 1}
			}
			return internal(err)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVarP(&hosts, "host", "H", "", "also check the hosts of `LIST`: reachable, alike, and able to reach each other")
	cmd.Flags().BoolVar(&onErrand, "errand", false, "build nothing")
	_ = cmd.Flags().MarkHidden("errand") // it exists
	return cmd
}

func thisHost(mayBuild bool) infoReport {
	s := system()
	report := infoReport{Host: s.Hostname, Checks: append(probe.Host(s), fabricChecks(mayBuild)...), Settings: []setting{}}
	c, err := cmdline.Parse(nil, planningContext())
	if err != nil {
		report.Checks = append(report.Checks, probe.Failed("settings", err, "correct that setting; no job starts until then"))
		return report
	}
	for _, s := range slices.Backward(slices.Concat(c.Settings, c.Applied)) {
		if !slices.ContainsFunc(report.Settings, func(stronger setting) bool { return stronger.Name == s.Name }) {
			report.Settings = append(report.Settings, setting{s.Name, s.Value, s.Source})
		}
	}
	slices.SortFunc(report.Settings, func(a, b setting) int { return strings.Compare(a.Name, b.Name) })
	report.Settings = append(report.Settings, ownSettings(c)...)
	return report
}

// ownSettings lists those of muster's own variables that nothing has set, with what holds instead, and the ledger.
func ownSettings(c *cmdline.Command) (settings []setting) {
	defaults := map[string]string{
		"MUSTER_BUSY": string(c.Busy), "MUSTER_COMPAT": "default", "MUSTER_STARTER": "the scheduler's own, else ssh",
		"MUSTER_GRACE": c.Launch.Grace.String(), "MUSTER_HOST_TIMEOUT": c.Launch.HostTimeout.String(),
		"MUSTER_ABORT_ON_DEADLOCK": "0", "MPIEXEC_TIMEOUT": "none", "MUSTER_FABRIC": "auto",
	}
	for _, group := range cmdline.Table() {
		for _, o := range group.Options {
			if _, set := c.Applied.Lookup(strings.Fields(o.Settings + " " + o.Variable)...); !set && defaults[o.Variable] != "" {
				settings = append(settings, setting{o.Variable, defaults[o.Variable], "the defaults"})
			}
		}
	}
	if name := os.Getenv(ledger.Variable); name != "" {
		settings = append(settings, setting{ledger.Variable, name, "the environment"})
	}
	return settings
}

func (r infoReport) String() string {
	var out strings.Builder
	write := func(host string, c probe.Check) {
		verdict, fix := "ok", ""
		if !c.OK {
			verdict, fix = "NO", fmt.Sprintf("%31s%s\n", "-> ", c.Fix)
		}
		detail := strings.ReplaceAll(c.Detail, "\n", fmt.Sprintf("\n%31s", "")) // a failed job says several lines
		fmt.Fprintf(&out, "  %-4s %-23s %s%s\n%s", verdict, c.Name, host, detail, fix)
	}
	fmt.Fprintf(&out, "%s, muster %s\n", r.Host, version())
	for _, c := range r.Checks {
		write("", c)
	}
	for _, h := range r.Hosts {
		for _, c := range h.Checks {
			if !c.OK {
				write("on "+h.Host+": ", c)
			}
		}
	}
	fmt.Fprintf(&out, "\n%s\n", words.Count(len(r.Settings), "setting"))
	for _, s := range r.Settings {
		fmt.Fprintf(&out, "  %s = %s  (from %s)\n", s.Name, s.Value, s.Source)
	}
	return out.String()
}
