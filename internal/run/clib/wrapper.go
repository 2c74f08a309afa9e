package clib

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// Query is something that a wrapper prints instead of compiling.
type Query string

// The queries, by their names after --showme:.
const (
	NoQuery      Query = ""
	ShowAll      Query = "all"
	ShowCommand  Query = "command"
	ShowCompile  Query = "compile"
	ShowLink     Query = "link"
	ShowIncludes Query = "incdirs"
	ShowLibDirs  Query = "libdirs"
	ShowLibs     Query = "libs"
	ShowVersion  Query = "version"
	ShowHelp     Query = "help"
)

// queries returns what each prints.
func queries() map[Query]string {
	return map[Query]string{
		ShowCommand:  "the compiler",
		ShowCompile:  "the flags for compiling",
		ShowLink:     "the flags for linking",
		ShowIncludes: "the folder of mpi.h",
		ShowLibDirs:  "the folder of the libraries",
		ShowLibs:     "the libraries' names",
		ShowVersion:  "the versions of muster and of MPI",
		ShowHelp:     "this text",
	}
}

// Help describes a language's wrapper.
func (l *Language) Help() string {
	text := fmt.Sprintf("Compile and link %s for muster's MPI library, as %s does. The arguments go to the compiler,\n"+
		"which is %s unless %s names another. These print something instead:\n\n  %-18s%s\n",
		l.Name, l.Wrappers[0], l.compilers[0], l.variables[0], "-show, --showme", "the whole command")
	for _, query := range slices.Sorted(maps.Keys(queries())) {
		text += fmt.Sprintf("  %-18s%s\n", "--showme:"+query, queries()[query])
	}
	return strings.TrimSpace(text)
}

// Call is a call of a wrapper.
type Call struct {
	Query Query

	language *Language
	choice   string   // of a compiler, by MPICH's -cc=
	args     []string // for the compiler
	onlyInfo bool     // MPICH's -compile-info leaves out the flags for linking
}

// Parse takes the wrapper's own flags out of its arguments. They are those of both Open MPI's and MPICH's.
func (l *Language) Parse(args []string) (*Call, error) {
	c := &Call{language: l}
	for _, arg := range args {
		flag := arg
		if strings.HasPrefix(arg, "--") {
			flag = arg[1:]
		}
		switch name, value, _ := strings.Cut(strings.Replace(flag, "=", ":", 1), ":"); name {
		case "-showme":
			if c.Query = Query(value); value == "" {
				c.Query = ShowAll
			} else if queries()[c.Query] == "" {
				return nil, fmt.Errorf("%s is unknown; --showme:help lists what can be shown", words.Shell(arg))
			}
		case "-show", "-link-info", "-link_info":
			c.Query = ShowAll
		case "-compile-info", "-compile_info":
			c.Query, c.onlyInfo = ShowAll, true
		case "-cc", "-cxx", "-fc", "-f90", "-f77":
			c.choice = value
		default:
			c.args = append(c.args, arg)
		}
	}
	if c.Query == NoQuery && slices.Equal(args, []string{"--help"}) {
		c.Query = ShowHelp
	}
	for _, flag := range []string{"-static", "--static", "-static-pie"} {
		if c.links() && slices.Contains(c.args, flag) {
			return nil, fmt.Errorf("%s: muster's library is a shared one only; leave the flag out", flag)
		}
	}
	return c, nil
}

// Warning says what about the call will give wrong results, if anything. Programs that declare
// MPI's arguments with a kind do work with wide integers, so that is no error.
func (c *Call) Warning() string {
	for _, flag := range []string{"-fdefault-integer-8", "-finteger-4-integer-8", "-i8"} {
		if slices.Contains(c.args, flag) {
			return flag + ": MPI's integers and logicals have 4 bytes; declare all that the program passes to MPI with kind=4, " +
				"or their values will be wrong"
		}
	}
	return ""
}

// compiles reports whether the call names any file. Given a library and no file, as with -v, a compiler would link.
func (c *Call) compiles() bool {
	return c.Query != NoQuery || slices.ContainsFunc(c.args, func(arg string) bool {
		return arg == "-" || !strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "-l") ||
			strings.HasPrefix(arg, "-Wl,") && !slices.Contains([]string{"-Wl,-v", "-Wl,--version"}, arg)
	})
}

func (c *Call) links() bool {
	for i, arg := range c.args {
		isPassedOn := i > 0 && strings.HasPrefix(c.args[i-1], "-X") // as in -Xlinker -E
		if !isPassedOn && slices.Contains([]string{"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}, arg) {
			return false
		}
	}
	return c.compiles() && !c.onlyInfo
}

func (l *Language) linkFlags(t Tree) []string {
	// The newer kind of run path yields to LD_LIBRARY_PATH, which can then choose any library of the standard ABI.
	flags := []string{"-L" + t.Lib(), "-Wl,-rpath," + t.Lib(), "-Wl,--enable-new-dtags"}
	for _, name := range l.libraries {
		flags = append(flags, "-l"+name)
	}
	return flags
}

// Words returns the command to run or, for a query, what to print. It asks for the library only if it needs that.
func (c *Call) Words(library func() (Tree, error)) (command []string, err error) {
	if c.Query == ShowLibs {
		return c.language.libraries, nil
	}
	if c.Query == NoQuery || c.Query == ShowAll || c.Query == ShowCommand {
		if command, err = c.language.compiler(c.choice); err != nil || c.Query == ShowCommand {
			return command, err
		} else if !c.compiles() {
			return append(command, c.args...), nil
		}
	}
	t, err := library()
	if err != nil {
		return nil, err
	}
	switch c.Query {
	case ShowLibDirs:
		return []string{t.Lib()}, nil
	case ShowLink:
		return c.language.linkFlags(t), nil
	}
	flags, err := c.compileFlags(t)
	if err != nil || c.Query == ShowCompile {
		return flags, err
	} else if c.Query == ShowIncludes {
		return folders(flags), nil
	}
	// Ours comes first, since a folder of the user's may hold another MPI's mpi.h.
	if command = slices.Concat(command, flags, c.args); c.links() {
		command = append(command, c.language.linkFlags(t)...)
	}
	return command, nil
}

// folders returns those that some flags add to the search for headers.
func folders(flags []string) (dirs []string) {
	for _, flag := range flags {
		if dir, ok := strings.CutPrefix(flag, "-I"); ok {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Quote joins words for a shell. A path is quoted apart from its flag, and in double quotes, as CMake expects.
func Quote(command []string) string {
	quoted := make([]string, len(command))
	for i, word := range command {
		flag := ""
		for _, known := range []string{"-I", "-L", "-Wl,"} {
			if strings.HasPrefix(word, known) {
				flag = known
			}
		}
		if quoted[i] = words.Shell(word); quoted[i] != word && !strings.ContainsAny(word, "\"$`\\!") {
			quoted[i] = flag + `"` + word[len(flag):] + `"`
		}
	}
	return strings.Join(quoted, " ")
}
