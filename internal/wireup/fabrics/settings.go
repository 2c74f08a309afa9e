package fabrics

import "slices"

// IncludeSettings names Open MPI's parameters that list the providers to use.
func IncludeSettings() []string { return providerSettings("include") }

// ExcludeSettings names those that list the providers not to use.
func ExcludeSettings() []string { return providerSettings("exclude") }

func providerSettings(which string) []string {
	return []string{"opal_common_ofi_provider_" + which, "mtl_ofi_provider_" + which, "btl_ofi_provider_" + which}
}

// Settings names all parameters that muster's library reads for a fabric.
func Settings() []string {
	return slices.Concat(IncludeSettings(), ExcludeSettings(), []string{
		"pml", "mtl", "btl_openib_if_include", "btl_openib_if_exclude", "mpi_leave_pinned", "opal_leave_pinned",
		"fabric_connect_timeout",
	})
}
