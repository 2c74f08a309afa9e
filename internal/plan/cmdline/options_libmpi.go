package cmdline

// LibMPI says whose MPI library the programs run on.
type LibMPI string

// The values of --libmpi. The zero LibMPI is LibOwn too.
const (
	LibOwn    LibMPI = "own"
	LibMuster LibMPI = "muster"
)

func libMPIOption() Option {
	const choices = "muster own"
	return Option{Spellings: "--libmpi", Value: "WHOSE", Choices: choices, Variable: "MUSTER_LIBMPI",
		Help: "`muster` runs programs that were built for Open MPI, MPICH or the standard ABI on muster's MPI " +
			"library, unchanged. The default, `own`, leaves each on the library that it was built for.",
		set: func(p *parser, args []string) error {
			whose, err := oneOf(args[0], choices)
			p.Launch.LibMPI = LibMPI(whose)
			return err
		}}
}
