package cmdline

import (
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
