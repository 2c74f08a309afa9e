package api

// ABI is a binary interface. It is also the index of its column in the tables of constants.
type ABI int32

// The interfaces.
const (
	Standard ABI = iota
	MPICH
	OpenMPI

	numABIs
)

// ABIs returns all the interfaces.
func ABIs() []ABI { return []ABI{Standard, MPICH, OpenMPI} }

func (a ABI) String() string { return [...]string{"standard", "mpich", "openmpi"}[a] }

// Version returns the version of MPI that an interface has. Open MPI's lacks constants of the later ones, and
// programs such as mpi4py decide by the version whether to pass them.
func (a ABI) Version() (version, subversion int) {
	if a == OpenMPI {
		return 3, 1
	}
	return 5, 0
}

// HandleSize returns the bytes of a handle of some kind.
func (a ABI) HandleSize(kind string) int {
	if a == MPICH && kind != "file" {
		return 4
	}
	return 8
}

// StatusLayout gives the offsets in an MPI_Status. Tag and error follow the source.
type StatusLayout struct {
	Size, Source int
	Hidden       int // of 64 bits that are ours: twice the message's bytes, and 1 if it was canceled
}

// Status returns the layout of an MPI_Status.
func (a ABI) Status() StatusLayout {
	return [...]StatusLayout{Standard: {32, 0, 12}, MPICH: {20, 8, 0}, OpenMPI: {24, 0, 16}}[a]
}
