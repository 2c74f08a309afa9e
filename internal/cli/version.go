package cli

import (
	"fmt"
	"runtime/debug"
	"strings"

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

// versionLine is worded for the tools that search it for "Open MPI" and take its last word for the version.
func versionLine(name string, compat place.Compat) string {
	compatible := "4.1.4"
	if compat == place.V5 {
		compatible = "5.0.11"
	}
	return fmt.Sprintf("%s (muster %s), compatible with mpirun (Open MPI) %s", name, strings.Trim(version(), "()"), compatible)
}
