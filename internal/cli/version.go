package cli

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan/place"
)

// release is set by the linker for packages.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "(devel)"
}

// addVersionFlag stands in for cobra's flag, whose wording only a template can change. With package text/template in
// use, the linker must keep every exported method, and each launch would pay for the larger binary.
func addVersionFlag(root *cobra.Command) {
	wanted, help := root.Flags().BoolP("version", "v", false, "version for muster"), root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) { // muster without a command ends up here
		if !*wanted || root.Flags().Changed("help") {
			help(cmd, args)
			return
		}
		compat, _ := place.ParseCompat(os.Getenv("MUSTER_COMPAT")) // a launch reports a wrong value
		fmt.Println(versionLine("muster", compat))
	})
}

// versionAlone drops the words after the version flag, of which cobra would take the first for a command.
func versionAlone(args []string) []string {
	if len(args) > 1 && (args[0] == "-v" || args[0] == "--version") && !strings.HasPrefix(args[1], "-") {
		return args[:1]
	}
	return args
}

// versionLine is worded for the tools that search it for "Open MPI" and take its last word for the version.
func versionLine(name string, compat place.Compat) string {
	compatible := "4.1.4"
	if compat == place.V5 {
		compatible = "5.0.11"
	}
	return fmt.Sprintf("%s (muster %s), compatible with mpirun (Open MPI) %s", name, strings.Trim(version(), "()"), compatible)
}
