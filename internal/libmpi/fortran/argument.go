package fortran

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// This file has the rules that say what the table does not.

// argument returns how Fortran passes one of C's parameters, and whether any rule covers that.
func (r routine) argument(i int) (argument, bool) {
	p := r.Params[i]
	a := argument{name: p.Name, passing: asIs, mode: p.Mode, intent: true}
	if p.Array || strings.HasSuffix(p.Kind.C, "[]") {
		a.shape = "*"
	}
	if p.Mode == api.Freed || p.Mode == api.ByAddress && !r.is("Cancel") {
		a.mode = api.InOut
	}
	if p.Name == "indx" {
		a.name = "index"
	}
	for _, rule := range []func(*argument, int) bool{
		r.special, r.asHandle, r.asBuffer, r.asStatus, r.asText, r.asProcedure, r.asNumber,
	} {
		if rule(&a, i) {
			return a, true
		}
	}
	return a, false
}

// special knows parameters by their names.
func (r routine) special(a *argument, _ int) bool {
	old, width := r.is("Keyval_create", "Attr_put", "Attr_get"), address
	if old {
		width = integer
	}
	switch a.name {
	case "argc", "argv":
		if r.named("argc") < 0 {
			return false
		}
		a.passing = omitted
	case "attribute_val":
		a.passing, a.typ, a.detail = attributeIn, width, strconv.FormatBool(old)
		if r.has("flag") {
			a.passing, a.mode = attributeOut, api.Out
		}
	case "extra_state":
		a.passing, a.typ, a.detail, a.other = state, width, strconv.FormatBool(old), "MUSTER_COMM"
		if kind, _, _ := strings.Cut(r.Name[len("MPI_"):], "_"); kind == "Type" || kind == "Win" {
			a.other = kindInC(kind)
		}
	case "buffer_addr":
		a.passing, a.typ = detached, pointer
	case "baseptr":
		a.typ = pointer
	case "logical_true", "logical_false":
		if a.typ = logical; r.has("flag") {
			a.mode = api.Out
		}
	case "weights", "sourceweights", "destweights":
		a.passing, a.typ, a.shape, a.intent = weights, integer, "*", !r.is("Dist_graph_neighbors")
	case "array_of_errcodes":
		a.passing, a.typ, a.intent = errcodes, integer, false
	case "ranges":
		a.typ, a.shape = integer, "3,*"
	case "buflen", "pset_len":
		a.passing, a.typ = textRoom, integer
	default:
		return false
	}
	return true
}

func kindInC(kind string) string { return "MUSTER_" + strings.ToUpper(kind) }

func (r routine) asHandle(a *argument, i int) bool {
	p, kinds := r.Params[i], api.HandleKinds()
	at := slices.IndexFunc(kinds, func(k api.Kind) bool { return k.C == p.Kind.C })
	if at < 0 {
		return false
	}
	a.typ, a.of, a.detail = handle, p.Kind.C, kindInC(kinds[at].Name)
	length := i
	if p.Array {
		if length = r.named(p.Length, "max_datatypes"); p.Name == "array_of_info" {
			length = r.named("count")
		}
	}
	a.other = strconv.Itoa(length)
	switch {
	case length < 0 && (p.Name == "sendtypes" || p.Name == "recvtypes"):
		a.passing, a.other = peerTypes, strconv.Itoa(r.ofKind("comm"))
		if a.detail = "MUSTER_" + strings.ToUpper(p.Name); strings.Contains(r.Name, "eighbor_") {
			a.detail += " | MUSTER_NEIGHBORS"
		}
	case length < 0:
		return false
	case r.is("Op_create"):
		a.passing = newOp
	case strings.HasSuffix(r.Name, "_create_errhandler") || r.is("Errhandler_create"):
		a.passing = newHandler
	case p.Mode == api.In && !p.Array:
		a.passing = handleValue
	case p.Mode == api.In || p.Mode == api.ByAddress:
		a.passing = handlesIn
	case p.Mode == api.Out:
		a.passing = handlesOut
	default:
		a.passing = handlesBoth
	}
	return true
}

// asBuffer also says what may be done about an array section with gaps; see calls/sections.c.
func (r routine) asBuffer(a *argument, i int) bool {
	p := r.Params[i]
	if p.Kind.Class != "BUFFER" && !r.is("Free_mem") {
		return false
	}
	a.passing, a.typ, a.intent = buffer, choice, p.Kind.Name == "data" && !r.is("Get_address")
	split := strings.HasSuffix(r.base(), "_begin") || strings.HasSuffix(r.base(), "_end")
	kept := r.is("Win_create", "Win_attach", "Psend_init", "Precv_init") || strings.Contains(r.Name, "attach")
	a.later = r.has("request") || r.has("win") || split || kept
	collective := r.has("comm") && !r.has("tag") && r.named("buffer") < 0 // its count is not that of the buffer
	counted := i+2 < len(r.Params) && r.Params[i+1].Kind.Class == "COUNT" && r.Params[i+2].Kind.Name == "type"
	switch {
	case kept:
		a.detail = "MUSTER_WHOLE"
	case !r.has("type") || r.is("Fetch_and_op", "Compare_and_swap"):
		a.detail = "MUSTER_FIRST"
	case !a.later && (collective || !counted):
		a.detail = "MUSTER_COPIED"
	case !a.later:
		a.detail = "MUSTER_SIZED"
	case collective:
		a.detail = "MUSTER_STAGED"
	case !counted:
		return false
	default:
		a.detail = "MUSTER_TYPED"
	}
	a.other = strconv.FormatBool(p.Kind.Name == "buf")
	return true
}

func (r routine) asStatus(a *argument, i int) bool {
	switch k := r.Params[i].Kind; {
	case k.Name == "status":
		if a.passing, a.typ, a.intent = statuses, status, false; strings.HasPrefix(a.name, "array_") {
			a.shape = "*"
		}
	case k.Name == "filled":
		a.passing, a.typ = statuses, status
	case k.Name == "edited":
		a.passing, a.typ, a.mode = statuses, status, api.InOut
	case a.name == "f_status" || a.name == "f08_status":
		if a.passing, a.typ = statuses, rawStatus; a.name == "f08_status" {
			a.typ = newStatus
		}
		if i > 0 {
			a.mode = api.Out
		}
	default:
		return false
	}
	return true
}

func (r routine) asText(a *argument, i int) bool {
	switch p := r.Params[i]; {
	case p.Kind.Name == "string" && p.Mode == api.In, p.Kind.C == "const char *":
		a.passing = textIn
		a.detail = strconv.FormatBool(strings.HasSuffix(r.Name, "_set_name") || r.is("Add_error_string"))
	case p.Kind.C == "char *":
		a.passing, a.mode, a.shape = textOut, api.Out, ""
	case p.Name == "argv":
		a.passing = argv
	case p.Name == "array_of_commands":
		a.passing = commands
	case p.Name == "array_of_argv":
		a.passing, a.shape = argvs, "count,*"
	default:
		return false
	}
	a.typ = character
	return true
}

func (r routine) asProcedure(a *argument, i int) bool {
	name := strings.TrimSuffix(r.Params[i].Kind.C, " *")
	if _, known := callbacks()[name]; !known {
		return false
	}
	if a.typ, a.of, a.intent = procedure, name, false; r.named("extra_state") >= 0 {
		a.passing, a.detail = callback, "MUSTER_"+strings.ToUpper(callbacks()[name].role)
		if name == "MPI_Datarep_conversion_function" || name == "MPI_Datarep_conversion_function_c" {
			a.detail = "MUSTER_" + strings.ToUpper(a.name[:strings.IndexByte(a.name+"_", '_')])
		}
	}
	return true
}

func (r routine) asNumber(a *argument, i int) bool {
	p := r.Params[i]
	c := strings.TrimRight(strings.TrimPrefix(p.Kind.C, "const "), " *[]")
	a.typ = map[string]dataType{"int": integer, "MPI_Aint": address, "MPI_Offset": offset, "MPI_Count": count}[c]
	if p.Kind.Name == "flag" || p.Name == "periods" || p.Name == "remain_dims" {
		a.typ = logical
	}
	if c != p.Kind.C && !strings.HasPrefix(p.Kind.C, "const ") {
		a.mode = api.InOut // the method stores it, if at all
	}
	byValue := a.mode == api.In && a.shape == "" && c == p.Kind.C
	switch {
	case r.Hidden && a.typ == address:
		a.typ, a.passing = integer, oldOut
		if p.Array {
			a.passing, a.other = oldArray, strconv.Itoa(r.named(p.Length))
		} else if byValue {
			a.passing = oldValue
		}
	case p.Name == "indx" && p.Kind.Name == "index":
		a.passing = index
	case p.Name == "array_of_indices":
		a.passing, a.other = indices, strconv.Itoa(r.named("outcount"))
	case byValue && p.Kind.Name == "keyval":
		a.passing = keyval
	case byValue:
		a.passing = cmp.Or(map[string]passing{"int": value32}[c], value64)
	}
	return a.typ != ""
}
