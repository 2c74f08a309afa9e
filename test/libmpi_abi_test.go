package test

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// These tests compare our table, and the fronts that are made from it, with the peers' headers and libraries.

func TestBinaryInterfacesAreThePeers(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		peerSandbox(s, p)
		if p.isOpenMPI() {
			compareInterface(s, p.name, api.OpenMPI, "#include <mpi.h>\n#include <mpi-ext.h>\n")
			return
		}
		compareInterface(s, p.name, api.MPICH, "#include <mpi.h>\n")
		if p.prefix != "" {
			s.write("cc", "#!/bin/sh\nexec "+p.compiler+`_abi "$@" -Wl,-rpath,`+p.prefix+"/lib\n")
			compareInterface(s, "standard", api.Standard, "#include <mpi.h>\n")
		}
	})
}

// departures are the names in which we knowingly differ from a peer.
var departures = regexp.MustCompile("^(" + strings.Join([]string{
	// No program passes these to a library, but under another name, or gets them from ours.
	`\w+: (MPI_(CXX_COMPLEX|T_\w+_INVALID|COMBINER_\w+_INTEGER|ATTR_PREDEFINED_KEY_MAX)|ompi_mpi_ldblcplex)`,
	`standard: MPI_ABI(_VERSION|_SUBVERSION)?`,
	`mpich4: MPI_INTEGER16`, // it was built without that type
	`mpich4: MPIR_F08_\w+`,  // for its own Fortran library, which ours replaces
	// Later releases have given its number to another kind of split. The info tells which is meant.
	`mpich4: MPIX_COMM_TYPE_NEIGHBORHOOD`,
	// Extensions that we lack.
	`mpich.: QMPI_\w+`, `openmpi.: (OMPI_Affinity_str|MPI_FT)`,
}, "|") + ") ")

// compareInterface builds with ./cc, which is the peer's.
func compareInterface(s *sandbox, peerName string, abi api.ABI, includes string) {
	s.write("names.c", includes)
	header := s.run("./cc -E -P -dD names.c").succeeds().stdout
	differences := slices.Concat(compareValues(s, abi, includes, header), compareSymbols(s, header))
	for _, d := range differences {
		if d = peerName + ": " + d; !departures.MatchString(d) {
			s.Error(d)
		}
	}
}

// constantsOf returns the macros that are values, and the enumerators. It leaves out what Open MPI has turned into
// an assertion, and MPICH's list of its functions.
func constantsOf(header string) map[string]bool {
	header = regexp.MustCompile(`(?m)enum QMPI_\w+ \{[^}]*\}|^#define \w+ THIS_.*`).ReplaceAllString(header, "")
	names := map[string]bool{}
	constant := regexp.MustCompile(`(?m)(?:^#define |^\s+)(MPIX?_[A-Z\d_]+)(?: +[^\s"].*|,.*|)$`)
	for _, match := range constant.FindAllStringSubmatch(header, -1) {
		names[match[1]] = true
	}
	delete(names, "MPI_VERSION")
	delete(names, "MPI_SUBVERSION")
	return names
}

// compareValues builds a.out, which prints the constants and sizes in which the peer's header differs.
func compareValues(s *sandbox, abi api.ABI, includes, header string) (differences []string) {
	theirs := constantsOf(header)
	status := abi.Status()
	want := map[string]any{
		"sizeof(MPI_Status)": status.Size, "offsetof(MPI_Status,MPI_SOURCE)": status.Source,
		"offsetof(MPI_Status,MPI_TAG)": status.Source + 4, "offsetof(MPI_Status,MPI_ERROR)": status.Source + 8,
		"sizeof(MPI_Aint)": 8, "sizeof(MPI_Offset)": 8, "sizeof(MPI_Count)": 8,
	}
	for _, k := range api.HandleKinds() {
		if strings.Contains(header, k.C) {
			want["sizeof("+k.C+")"] = abi.HandleSize(k.Name)
		}
	}
	for _, c := range slices.Concat(abi.Handles(), abi.Constants()) {
		name := "MPI_" + c.Name
		if !theirs[name] {
			name = "MPIX_" + c.Name
		}
		switch {
		case !theirs[name] || c.Absent: // we may have more, since we serve several releases
			continue
		case c.Symbol != "":
			want[name] = "&" + c.Symbol
		case abi == api.MPICH:
			want[name] = int32(c.Value)
		default:
			want[name] = c.Value
		}
		delete(theirs, name)
	}
	for name := range theirs {
		if strings.HasPrefix(name, "MPI_") {
			differences = append(differences, name+" is not in our table")
		}
	}
	if len(want) < 200 {
		s.Fatalf("only %d values were found to compare", len(want))
	}
	program := includes + "#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n"
	for _, name := range slices.Sorted(maps.Keys(want)) {
		program += fmt.Sprintf(`if ((long)%s != (long)%v) printf("%[1]s is %%ld, not %[2]v\n", (long)%[1]s);`+"\n",
			name, want[name])
	}
	s.write("values.c", program+"int ready;\nreturn MPI_Initialized(&ready);\n}\n")
	printed := s.run("./cc -w values.c && ./a.out").succeeds().stdout
	return append(differences, strings.FieldsFunc(printed, func(c rune) bool { return c == '\n' })...)
}

// compareSymbols looks in our front for all that the header names and a.out's library defines.
func compareSymbols(s *sandbox, header string) (differences []string) {
	path := strings.TrimSpace(s.run(`ldd a.out | grep -Eo '/\S*/libmpi(ch|_abi)?\.so\S*'`).succeeds().stdout)
	theirs, ours := exported(s, path), exported(s, s.needLibrary()+"/lib/muster/"+filepath.Base(path))
	compared := 0
	words, macros := regexp.MustCompile(`\w+`).FindAllString(header, -1), constantsOf(header)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(words))) {
		their, defined := theirs[name]
		if !defined || macros[name] {
			continue
		}
		compared++
		switch our, found := ours[name]; {
		case !found:
			differences = append(differences, name+" is not exported")
		case elf.ST_TYPE(our.Info) != elf.ST_TYPE(their.Info):
			differences = append(differences, name+" is another kind of symbol")
		case elf.ST_TYPE(our.Info) == elf.STT_OBJECT && our.Size != their.Size: // executables hold copies of these
			differences = append(differences, fmt.Sprintf("%s has %d bytes, not %d", name, their.Size, our.Size))
		}
	}
	if compared < 800 {
		s.Errorf("only %d symbols of %s were found to compare", compared, path)
	}
	return differences
}

func exported(s *sandbox, path string) map[string]elf.Symbol {
	source, err := os.Open(path)
	if err != nil {
		s.Fatal(err)
	}
	defer source.Close()
	var symbols []elf.Symbol
	file, err := elf.NewFile(source)
	if err == nil {
		symbols, err = file.DynamicSymbols()
	}
	if err != nil {
		s.Fatal(err)
	}
	defined := map[string]elf.Symbol{}
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF {
			defined[symbol.Name] = symbol
		}
	}
	return defined
}
