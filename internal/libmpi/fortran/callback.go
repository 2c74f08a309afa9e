package fortran

import "strings"

// signature is that of a procedure of the program's that MPI calls.
type signature struct {
	role       string // the function in calls/callbacks.c that stands between, if there is a state to pass
	parameters string // "name:type", where a buffer is a C pointer
}

// callbacks returns them by the names of their interfaces, which are those of their types in C.
func callbacks() map[string]signature {
	const last = " extra_state:address ierror:integer"
	const conversion = "userbuf:buffer datatype:MPI_Datatype count:N filebuf:buffer position:offset" + last
	const reduction = "invec:buffer inoutvec:buffer len:N datatype:MPI_Datatype"
	all := map[string]signature{
		"MPI_User_function":                 {"", strings.Replace(reduction, ":N", ":integer", 1)},
		"MPI_User_function_c":               {"", strings.Replace(reduction, ":N", ":count", 1)},
		"MPI_Datarep_conversion_function":   {"", strings.Replace(conversion, ":N", ":integer", 1)},
		"MPI_Datarep_conversion_function_c": {"", strings.Replace(conversion, ":N", ":count", 1)},

		"MPI_Datarep_extent_function":  {"extent", "datatype:MPI_Datatype extent:address" + last},
		"MPI_Grequest_query_function":  {"query", "extra_state:address status:MPI_Status ierror:integer"},
		"MPI_Grequest_free_function":   {"free", "extra_state:address ierror:integer"},
		"MPI_Grequest_cancel_function": {"cancel", "extra_state:address complete:logical ierror:integer"},
		"MPI_Copy_function":            {role: "copy"}, // mpi_f08 lacks these two
		"MPI_Delete_function":          {role: "delete"},
	}
	for kind, names := range map[string][3]string{
		"Comm": {"MPI_Comm", "oldcomm", "comm"}, "Type": {"MPI_Datatype", "oldtype", "datatype"},
		"Win": {"MPI_Win", "oldwin", "win"},
	} {
		key := ":" + names[0] + " " + strings.ToLower(kind) + "_keyval:integer "
		all["MPI_"+kind+"_copy_attr_function"] = signature{"copy", names[1] + key +
			"extra_state:address attribute_val_in:address attribute_val_out:address flag:logical ierror:integer"}
		all["MPI_"+kind+"_delete_attr_function"] = signature{"delete", names[2] + key +
			"attribute_val:address extra_state:address ierror:integer"}
	}
	for _, kind := range []string{"Comm", "File", "Session", "Win"} {
		parameters := strings.ToLower(kind) + ":MPI_" + kind + " error_code:integer"
		all["MPI_"+kind+"_errhandler_function"] = signature{"", parameters}
	}
	return all
}

// predefinedCallback is a procedure that a program may pass in place of its own.
type predefinedCallback struct {
	name, signature string
	code            string // its function in calls/procedures.h
}

func predefinedCallbacks() []predefinedCallback {
	all := []predefinedCallback{
		{"MPI_DUP_FN", "MPI_Copy_function", "old_dup"},
		{"MPI_NULL_COPY_FN", "MPI_Copy_function", "null_copy"},
		{"MPI_NULL_DELETE_FN", "MPI_Delete_function", "null_delete"},
		{"MPI_CONVERSION_FN_NULL", "MPI_Datarep_conversion_function", "null_conversion"},
		{"MPI_CONVERSION_FN_NULL_C", "MPI_Datarep_conversion_function_c", "null_conversion"},
	}
	for _, kind := range []string{"MPI_Comm", "MPI_Type", "MPI_Win"} {
		upper := strings.ToUpper(kind)
		all = append(all, predefinedCallback{upper + "_DUP_FN", kind + "_copy_attr_function", "dup"},
			predefinedCallback{upper + "_NULL_COPY_FN", kind + "_copy_attr_function", "null_copy"},
			predefinedCallback{upper + "_NULL_DELETE_FN", kind + "_delete_attr_function", "null_delete"})
	}
	return all
}
