package cmdline

import (
	"cmp"
	"errors"
	"strings"
)

// FabricVariable carries --fabric to the ranks.
const FabricVariable = "MUSTER_FABRIC"

func fabricOption() Option {
	return Option{Spellings: "--fabric", Value: "WHICH", Choices: "auto off verbs efa cxi opx psm2", Variable: FabricVariable,
		Help: "How muster's library reaches other hosts. The default, `auto`, uses libfabric between hosts that have " +
			"an RDMA adapter, and otherwise TCP. `off` uses TCP. A provider of libfabric's, such as `verbs` or " +
			"`'tcp;ofi_rxm'`, is used or the job fails.",
		set: func(p *parser, args []string) error {
			value := strings.ToLower(strings.TrimSpace(args[0]))
			if value == "" || strings.Trim(value, "abcdefghijklmnopqrstuvwxyz0123456789_;") != "" {
				return errors.New("give auto, off, or one of the providers that `muster info` lists")
			}
			p.Exports = append(p.Exports, Export{Name: FabricVariable, Value: value, Assigned: true})
			return nil
		}}
}

// FabricNeed is how much use a program may have for libfabric.
type FabricNeed int

// The needs.
const (
	NoFabric        FabricNeed = iota
	FabricIfAdapter            // across hosts that have RDMA adapters
	FabricPreferred            // across any hosts
	FabricRequired
)

// Holds reports whether there is such a need in a job, which may have several hosts, and those adapters.
func (n FabricNeed) Holds(spread, adapters bool) bool {
	return n == FabricRequired || spread && (n == FabricPreferred || n == FabricIfAdapter && adapters)
}

// FabricNeed returns that of one program.
func (c *Command) FabricNeed(program *Program, ctx Context) FabricNeed {
	value, _ := c.exportedTo(program, FabricVariable, ctx)
	switch strings.ToLower(cmp.Or(value, "auto")) {
	case "off":
		return NoFabric
	case "auto":
		if _, named := c.Settings.Lookup(providerSettings("include")...); named {
			return FabricPreferred
		}
		return FabricIfAdapter
	}
	return FabricRequired
}

func providerSettings(which string) []string {
	return []string{"opal_common_ofi_provider_" + which, "mtl_ofi_provider_" + which, "btl_ofi_provider_" + which}
}

// fabricSettings are the parameters that muster's library reads for a fabric.
func fabricSettings() []string {
	return append(append(providerSettings("include"), providerSettings("exclude")...), "pml", "mtl",
		"btl_openib_if_include", "btl_openib_if_exclude", "mpi_leave_pinned", "opal_leave_pinned", "fabric_connect_timeout",
		"ompi_display_comm", "hook_comm_method_display")
}
