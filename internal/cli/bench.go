package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/bench"
)

func benchCommand() *cobra.Command {
	return &cobra.Command{
		Use:                   "bench NAME [--json] [--min-size BYTES] [--max-size BYTES] [--iterations N]",
		Short:                 "Measure the Go MPI library; it is an MPI program",
		Long:                  "Measure the Go MPI library. The benchmarks are " + strings.Join(bench.Names(), ", ") + ".",
		Example:               "  muster run -n 2 muster bench latency",
		ValidArgs:             bench.Names(),
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name a benchmark: %s", strings.Join(bench.Names(), ", "))
			} else if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return cmd.Help()
			}
			err := bench.Run(args[0], args[1:], os.Stdout)
			if errors.Is(err, bench.ErrUsage) {
				return err
			}
			return internal(err)
		},
	}
}
